/* Strings with ids: a hash table that also finds all the strings that a text starts with. */
#pragma once

#include "text/array.h"

enum { TY_NO_ID = -1, TY_LONGEST_TOKEN = 4096 };

typedef struct {
  uint32_t start, length;
  int32_t id;
} ty_entry;

typedef struct {
  ty_array bytes, entries;
  ty_array slots;    /* each holds the number of an entry, from 1 */
  ty_array prefixes; /* a bit for the hash of each start of each string, so that a search can stop early */
} ty_lexicon;

/* Add all strings, then index them, and only then search. Of equal strings the last one counts. */
ty_status ty_lexicon_add(ty_lexicon *lexicon, ty_slice text, int32_t id);
ty_status ty_lexicon_index(ty_lexicon *lexicon);
int32_t ty_lexicon_find(const ty_lexicon *lexicon, ty_slice text);
void ty_lexicon_free(ty_lexicon *lexicon);

static inline ty_slice ty_entry_text(const ty_lexicon *lexicon, const ty_entry *entry) {
  return ty_subslice(ty_slice_of(&lexicon->bytes), entry->start, entry->start + entry->length);
}

/* Set `text`, and leave the rest zero. */
typedef struct {
  ty_slice text;
  size_t length; /* of the string found */
  int32_t id;
  uint64_t hash;
} ty_prefix_search;

/* Moves on to the next longer string that the text starts with, if there is one. */
bool ty_next_prefix(const ty_lexicon *lexicon, ty_prefix_search *search);
