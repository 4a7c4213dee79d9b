/* The steps that change text. A piece that a step leaves as it is costs no copy. */
#include "text/parts.h"

static const ty_slice NOTHING = {"", 0};

static ty_status write_text(ty_step *step, ty_slice text) {
  if (text.length > step->allowance) return TY_REFUSE("the tokenizer's replacements make the text far too long");
  step->allowance -= text.length;
  return ty_array_append(&step->output, text.bytes, text.length);
}

static ty_status keep_until(ty_rewriter *rewriter, size_t end) {
  ty_piece kept = ty_subpiece(rewriter->source, rewriter->done, end);
  if (kept.first_bytes > 0) rewriter->first_bytes = rewriter->step->output.size + kept.first_bytes;
  TY_TRY(write_text(rewriter->step, kept.text));
  return kept.plain ? ty_array_append(&rewriter->step->plain, kept.plain, kept.text.length) : TY_OK;
}

ty_status ty_substitute(ty_rewriter *rewriter, size_t start, size_t end, ty_slice replacement) {
  ty_step *step = rewriter->step;
  TY_TRY(keep_until(rewriter, start));
  TY_TRY(write_text(step, replacement));
  if (start < rewriter->source.first_bytes) {
    /* What else was replaced with the first character is its marks, which keep their length or join it. */
    int64_t marks = ty_max(0, (int64_t)end - (int64_t)rewriter->source.first_bytes);
    rewriter->first_bytes = step->output.size - (size_t)ty_min(marks, ty_max(0, (int64_t)replacement.length - 1));
  }
  rewriter->done = end;
  rewriter->has_changed = true;
  if (!rewriter->source.plain) return TY_OK;
  TY_TRY(ty_array_resize(&step->plain, step->output.size));
  memset((char *)step->plain.data + step->plain.size - replacement.length, ty_has_plain(rewriter->source, start, end),
         replacement.length);
  return TY_OK;
}

static ty_status replace(ty_rewriter *rewriter) {
  ty_step *step = rewriter->step;
  ty_slice text = ty_slice_of(&step->text);
  ty_search search;
  TY_TRY(ty_search_first(&step->pattern, rewriter->source.text, &search));
  while (search.found) {
    bool surrounds = step->settings.kind == TY_SURROUND;
    if (surrounds) TY_TRY(ty_substitute(rewriter, search.start, search.start, text));
    TY_TRY(ty_substitute(rewriter, surrounds ? search.end : search.start, search.end, text));
    TY_TRY(ty_search_next(&search));
  }
  return TY_OK;
}

static ty_status prepend(ty_rewriter *rewriter) {
  const ty_step_settings *settings = &rewriter->step->settings;
  ty_slice text = ty_slice_of(&rewriter->step->text);
  if (settings->only_first && rewriter->source.first_bytes == 0) return TY_OK;
  if (settings->unless_present && ty_starts_with(rewriter->source.text, text)) return TY_OK;
  return ty_substitute(rewriter, 0, 0, text);
}

static ty_status strip(ty_rewriter *rewriter) {
  ty_slice text = rewriter->source.text;
  size_t start = rewriter->step->settings.left ? ty_skip_space(text, 0) : 0;
  size_t end = rewriter->step->settings.right ? ty_skip_space_back(text, text.length, start) : text.length;
  TY_TRY(ty_substitute(rewriter, 0, start, NOTHING));
  return ty_substitute(rewriter, end, text.length, NOTHING);
}

static ty_status lowercase(ty_rewriter *rewriter) {
  ty_slice text = rewriter->source.text;
  for (size_t start = 0, end = 0; start < text.length; start = end) {
    int32_t code = ty_next_char(text, &end), lower[2];
    if (code < 0x80 && (code < 'A' || code > 'Z')) continue;
    int count = ty_lowercase(code, lower);
    if (lower[0] == code) continue;
    char bytes[8];
    size_t length = 0;
    for (int i = 0; i < count; i++) length += ty_write_char(lower[i], bytes + length).length;
    TY_TRY(ty_substitute(rewriter, start, end, (ty_slice){bytes, length}));
  }
  return TY_OK;
}

/* A byte is itself if it is visible in Latin-1. The others take the characters from U+0100 on, in order. */
static int32_t spelling_of(uint8_t byte) {
  if (byte <= ' ') return 0x100 + byte;
  if (byte >= 0x7f && byte <= 0xa0) return 0x121 + byte - 0x7f;
  return byte == 0xad ? 0x143 : byte;
}

static ty_status spell_bytes(ty_rewriter *rewriter) {
  ty_slice text = rewriter->source.text;
  for (size_t start = 0, end; start < text.length; start = end) {
    end = ty_char_end(text, start);
    if (text.bytes[start] > ' ' && text.bytes[start] <= '~') continue;
    char bytes[8];
    size_t length = 0;
    for (size_t at = start; at < end; at++)
      length += ty_write_char(spelling_of((uint8_t)text.bytes[at]), bytes + length).length;
    TY_TRY(ty_substitute(rewriter, start, end, (ty_slice){bytes, length}));
  }
  return TY_OK;
}

static ty_status find_changes(ty_rewriter *rewriter) {
  switch (rewriter->step->settings.kind) {
  case TY_REPLACE:
  case TY_SURROUND: return replace(rewriter);
  case TY_PREPEND: return prepend(rewriter);
  case TY_STRIP: return strip(rewriter);
  case TY_LOWERCASE: return lowercase(rewriter);
  case TY_NORMAL_FORM: return ty_normalize_unicode(rewriter);
  case TY_CHARSMAP: return ty_apply_charsmap(rewriter);
  case TY_BYTE_LEVEL: return spell_bytes(rewriter);
  default: return TY_OK;
  }
}

ty_status ty_rewrite(ty_step *step, ty_piece *piece) {
  ty_rewriter rewriter = {step, *piece};
  step->output.size = step->plain.size = 0;
  if (piece->text.length > 0) TY_TRY(find_changes(&rewriter));
  if (!rewriter.has_changed) return TY_OK;
  TY_TRY(keep_until(&rewriter, piece->text.length));
  *piece = (ty_piece){ty_slice_of(&step->output), piece->plain ? step->plain.data : NULL, rewriter.first_bytes};
  return TY_OK;
}
