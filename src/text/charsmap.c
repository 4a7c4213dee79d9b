/* SentencePiece's precompiled normaliser. It holds the size of a trie, the trie as a double array of 32-bit units, and
 * then the replacements, each ending in a zero byte. */
#include "text/parts.h"

enum { UNIT_BYTES = 4 };

typedef struct {
  ty_slice units, replacements;
} charsmap;

/* Zero past the end, which is a unit that leads nowhere. */
static uint32_t unit_at(ty_slice units, size_t index) {
  uint32_t unit = 0;
  if (index < units.length / UNIT_BYTES) memcpy(&unit, units.bytes + index * UNIT_BYTES, UNIT_BYTES);
  return unit;
}

static uint32_t label_of(uint32_t unit) { return unit & 0x800000ff; }
static bool has_leaf(uint32_t unit) { return unit & 0x100; }
static uint32_t offset_of(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }
static uint32_t value_of(uint32_t unit) { return unit & 0x7fffffff; }

static charsmap parts_of(ty_slice bytes) {
  size_t middle = UNIT_BYTES + (size_t)unit_at(bytes, 0);
  return (charsmap){ty_subslice(bytes, UNIT_BYTES, middle), ty_subslice(bytes, middle, bytes.length)};
}

ty_status ty_check_charsmap(ty_slice bytes) {
  if (bytes.length <= UNIT_BYTES + (size_t)unit_at(bytes, 0) || bytes.bytes[bytes.length - 1] != '\0')
    return TY_REFUSE("the precompiled_charsmap is cut off");
  ty_slice replacements = parts_of(bytes).replacements;
  return ty_valid_utf8(replacements) == replacements.length ? TY_OK
                                                            : TY_REFUSE("the precompiled_charsmap is not UTF-8");
}

/* That of the shortest key that the text starts with. The bytes are NULL if there is none. */
static ty_slice replacement_for(const charsmap *map, ty_slice text) {
  uint32_t node = offset_of(unit_at(map->units, 0));
  for (size_t i = 0; i < text.length && text.bytes[i] != '\0'; i++) {
    uint8_t byte = (uint8_t)text.bytes[i];
    uint32_t unit = unit_at(map->units, node ^ byte);
    if (label_of(unit) != byte) break;
    node ^= byte ^ offset_of(unit);
    if (!has_leaf(unit)) continue;
    size_t start = value_of(unit_at(map->units, node));
    if (start >= map->replacements.length || ty_is_continuation(map->replacements.bytes[start])) break;
    return (ty_slice){map->replacements.bytes + start, strlen(map->replacements.bytes + start)};
  }
  return (ty_slice){NULL};
}

static size_t grapheme_end(ty_slice text, size_t start) {
  int32_t state = 0, last = ty_next_char(text, &start);
  for (size_t end = start; start < text.length; start = end) {
    int32_t code = ty_next_char(text, &end);
    if (ty_is_grapheme_break(last, code, &state)) break;
    last = code;
  }
  return start;
}

/* As in the `tokenizers` package, a short grapheme is looked up whole, and any other by its characters. */
ty_status ty_apply_charsmap(ty_rewriter *rewriter) {
  enum { LONGEST_WHOLE = 5 };
  charsmap map = parts_of(ty_slice_of(&rewriter->step->text));
  ty_slice text = rewriter->source.text;
  for (size_t start = 0, end = 0, grapheme = 0; start < text.length; start = end) {
    ty_slice replacement = {NULL};
    if (start == grapheme) {
      end = grapheme = grapheme_end(text, start);
      if (end - start <= LONGEST_WHOLE) replacement = replacement_for(&map, ty_subslice(text, start, end));
    }
    if (!replacement.bytes) {
      end = ty_char_end(text, start);
      replacement = replacement_for(&map, ty_subslice(text, start, end));
    }
    if (replacement.bytes) TY_TRY(ty_substitute(rewriter, start, end, replacement));
  }
  return TY_OK;
}
