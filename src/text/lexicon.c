#include "text/lexicon.h"

#include "text/unicode.h"

/* The address differs from run to run, so a file cannot choose strings that collide. */
static uint64_t extend_hash(uint64_t hash, char byte) {
  hash = (hash + (uint8_t)byte + (uintptr_t)&extend_hash) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

static uint64_t hash_of(ty_slice text) {
  uint64_t hash = 0;
  for (size_t i = 0; i < text.length; i++) hash = extend_hash(hash, text.bytes[i]);
  return hash;
}

static const ty_entry *entry_in(const ty_lexicon *lexicon, const uint32_t *slot) {
  return (const ty_entry *)lexicon->entries.data + *slot - 1;
}

/* The slot that holds the text, or else the empty one where it belongs. */
static uint32_t *slot_for(const ty_lexicon *lexicon, ty_slice text, uint64_t hash) {
  for (size_t mask = TY_LENGTH(lexicon->slots, uint32_t) - 1;; hash++) {
    uint32_t *slot = (uint32_t *)lexicon->slots.data + (hash & mask);
    if (!*slot) return slot;
    const ty_entry *entry = entry_in(lexicon, slot);
    if (entry->length == text.length && ty_starts_with(ty_entry_text(lexicon, entry), text)) return slot;
  }
}

static int32_t find_hashed(const ty_lexicon *lexicon, ty_slice text, uint64_t hash) {
  const uint32_t *slot = slot_for(lexicon, text, hash);
  return *slot ? entry_in(lexicon, slot)->id : TY_NO_ID;
}

static uint8_t *prefix_byte(const ty_lexicon *lexicon, uint64_t hash) {
  return (uint8_t *)lexicon->prefixes.data + (hash >> 3 & (lexicon->prefixes.size - 1));
}

static bool ends_a_char(ty_slice text, size_t at) { return at == text.length || !ty_is_continuation(text.bytes[at]); }

ty_status ty_lexicon_add(ty_lexicon *lexicon, ty_slice text, int32_t id) {
  if (ty_valid_utf8(text) < text.length) return TY_REFUSE("token %d is not UTF-8", id);
  if (text.length > TY_LONGEST_TOKEN)
    return TY_REFUSE("token %d has %zu bytes, and the limit is %d", id, text.length, TY_LONGEST_TOKEN);
  if (lexicon->bytes.size > INT32_MAX) return TY_REFUSE("the tokens take more than 2 GiB");
  TY_TRY(TY_PUSH(&lexicon->entries, ty_entry, (uint32_t)lexicon->bytes.size, (uint32_t)text.length, id));
  return ty_array_append(&lexicon->bytes, text.bytes, text.length);
}

static size_t power_of_two_from(size_t least) {
  size_t power = 256;
  while (power < least) power *= 2;
  return power;
}

ty_status ty_lexicon_index(ty_lexicon *lexicon) {
  size_t count = TY_LENGTH(lexicon->entries, ty_entry);
  TY_TRY(ty_array_zeros(&lexicon->slots, power_of_two_from(2 * count) * sizeof(uint32_t)));
  TY_TRY(ty_array_zeros(&lexicon->prefixes, power_of_two_from(lexicon->bytes.size / 4)));
  for (size_t i = 0; i < count; i++) {
    ty_slice text = ty_entry_text(lexicon, (const ty_entry *)lexicon->entries.data + i);
    uint64_t hash = 0;
    for (size_t at = 0; at < text.length;) {
      hash = extend_hash(hash, text.bytes[at++]);
      if (ends_a_char(text, at)) *prefix_byte(lexicon, hash) |= 1 << (hash & 7);
    }
    *slot_for(lexicon, text, hash) = (uint32_t)i + 1;
  }
  return TY_OK;
}

int32_t ty_lexicon_find(const ty_lexicon *lexicon, ty_slice text) { return find_hashed(lexicon, text, hash_of(text)); }

bool ty_next_prefix(const ty_lexicon *lexicon, ty_prefix_search *search) {
  ty_slice text = search->text;
  uint64_t hash = search->hash;
  for (size_t at = search->length; at < text.length && at < TY_LONGEST_TOKEN;) {
    hash = extend_hash(hash, text.bytes[at++]);
    if (!ends_a_char(text, at)) continue;
    if (!(*prefix_byte(lexicon, hash) >> (hash & 7) & 1)) break;
    int32_t id = find_hashed(lexicon, ty_subslice(text, 0, at), hash);
    if (id == TY_NO_ID) continue;
    *search = (ty_prefix_search){text, at, id, hash};
    return true;
  }
  return false;
}

void ty_lexicon_free(ty_lexicon *lexicon) {
  ty_array_free(&lexicon->bytes);
  ty_array_free(&lexicon->entries);
  ty_array_free(&lexicon->slots);
  ty_array_free(&lexicon->prefixes);
}
