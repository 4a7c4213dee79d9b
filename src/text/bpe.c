/* Byte-pair encoding. A word starts as one symbol for each character. The two neighbours whose merge has the lowest
 * rank are merged, the leftmost first, until no merge applies. */
#include "text/parts.h"

/* ---- The table of merges ---- */

typedef struct {
  int32_t left, right, merged;
  uint32_t rank; /* from 1, and 0 in an empty slot */
} merge;

static merge *slot_for(const ty_array *merges, int32_t left, int32_t right) {
  /* The address differs from run to run, so a file cannot choose pairs that collide. */
  uint64_t hash = (((uint64_t)left << 32 | (uint32_t)right) ^ (uintptr_t)merges->data) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32;
  for (size_t mask = TY_LENGTH(*merges, merge) - 1;; hash++) {
    merge *slot = (merge *)merges->data + (hash & mask);
    if (slot->rank == 0 || (slot->left == left && slot->right == right)) return slot;
  }
}

static ty_status double_table(ty_array *merges) {
  ty_array larger = {NULL};
  TY_TRY(ty_array_zeros(&larger, merges->size > 0 ? 2 * merges->size : 64 * sizeof(merge)));
  for (size_t i = 0; i < TY_LENGTH(*merges, merge); i++) {
    const merge *old = (const merge *)merges->data + i;
    if (old->rank > 0) *slot_for(&larger, old->left, old->right) = *old;
  }
  ty_array_free(merges);
  *merges = larger;
  return TY_OK;
}

static ty_status add_merge(ty_encoder *encoder, merge added) {
  if (++encoder->merge_count > TY_MOST_TOKENS) return TY_REFUSE("it has more than %d merges", TY_MOST_TOKENS);
  if (4 * encoder->merge_count > 3 * TY_LENGTH(encoder->merges, merge)) TY_TRY(double_table(&encoder->merges));
  *slot_for(&encoder->merges, added.left, added.right) = added;
  return TY_OK;
}

ty_status ty_encoder_add_merge(ty_encoder *encoder, ty_slice left, ty_slice right) {
  ty_array *both = &encoder->scratch[0];
  both->size = 0;
  TY_TRY(ty_array_append(both, left.bytes, left.length));
  TY_TRY(ty_array_append(both, right.bytes, right.length));
  ty_slice tokens[] = {left, right, ty_slice_of(both)};
  int32_t ids[3];
  for (int i = 0; i < 3; i++) {
    ids[i] = ty_encoder_id(encoder, tokens[i]);
    if (ids[i] == TY_NO_ID)
      return TY_REFUSE("merge %zu needs the token '%.*s', which the vocabulary lacks", encoder->merge_count + 1,
                       TY_EXCERPT(tokens[i]));
  }
  return add_merge(encoder, (merge){ids[0], ids[1], ids[2], (uint32_t)encoder->merge_count + 1});
}

/* The bits of a float32, as a number that falls as the float rises. */
static uint32_t rank_of_score(double score) {
  union {
    float real;
    uint32_t bits;
  } value = {(float)score + 0.0F};
  return value.bits >> 31 ? value.bits : INT32_MAX - value.bits;
}

ty_status ty_encoder_merge_by_scores(ty_encoder *encoder) {
  for (int32_t id = 0; (size_t)id < TY_LENGTH(encoder->scores, double); id++) {
    ty_slice token = ty_encoder_token(encoder, id);
    uint32_t rank = rank_of_score(ty_score_of(encoder, id));
    for (ty_prefix_search left = {token}; ty_next_prefix(&encoder->vocabulary, &left) && left.length < token.length;) {
      int32_t right = ty_encoder_id(encoder, ty_subslice(token, left.length, token.length));
      if (right != TY_NO_ID) TY_TRY(add_merge(encoder, (merge){left.id, right, id, rank}));
    }
  }
  return TY_OK;
}

/* ---- Merging within a window of symbols ---- */

enum { SYMBOLS, LINKS, HEAP, STARTS };

typedef struct {
  int32_t id, before, after;
  const merge *next_merge; /* with the symbol after it, or NULL */
} link;

typedef struct {
  const ty_encoder *encoder;
  bool is_plain;
  link *links;
  int32_t length;
  uint64_t *heap; /* a rank above a position. Those that are out of date are skipped when they come up. */
  size_t queued;
} window;

static void enqueue(window *self, uint64_t key) {
  size_t at = self->queued++;
  for (; at > 0 && self->heap[(at - 1) / 2] > key; at = (at - 1) / 2) self->heap[at] = self->heap[(at - 1) / 2];
  self->heap[at] = key;
}

static uint64_t dequeue(window *self) {
  uint64_t *heap = self->heap, first = heap[0], key = heap[--self->queued];
  size_t at = 0;
  for (size_t child = 1; child < self->queued; at = child, child = 2 * at + 1) {
    child += heap[child + 1] < heap[child];
    if (heap[child] >= key) break;
    heap[at] = heap[child];
  }
  heap[at] = key;
  return first;
}

static void find_merge(window *self, int32_t at) {
  link *left = &self->links[at];
  left->next_merge = NULL;
  if (left->after == self->length || self->encoder->merge_count == 0) return;
  const merge *found = slot_for(&self->encoder->merges, left->id, self->links[left->after].id);
  if (found->rank == 0 || !ty_may_give(self->encoder, found->merged, self->is_plain)) return;
  left->next_merge = found;
  enqueue(self, (uint64_t)found->rank << 32 | (uint32_t)at);
}

static void merge_all(window *self) {
  for (int32_t at = 0; at < self->length; at++) find_merge(self, at);
  while (self->queued > 0) {
    uint64_t key = dequeue(self);
    int32_t at = (int32_t)(key & INT32_MAX);
    link *left = &self->links[at];
    if (!left->next_merge || left->next_merge->rank != key >> 32) continue;
    link *right = &self->links[left->after];
    *left = (link){left->next_merge->merged, left->before, right->after};
    right->next_merge = NULL;
    if (left->after < self->length) self->links[left->after].before = at;
    if (left->before >= 0) find_merge(self, left->before);
    find_merge(self, at);
  }
}

static ty_status merge_window(ty_encoder *encoder, size_t start, size_t end, window *self) {
  ty_array *scratch = encoder->scratch;
  TY_TRY(ty_array_resize(&scratch[LINKS], (end - start) * sizeof(link)));
  TY_TRY(ty_array_resize(&scratch[HEAP], 2 * (end - start) * sizeof(uint64_t)));
  *self = (window){encoder, self->is_plain, scratch[LINKS].data, (int32_t)(end - start), scratch[HEAP].data};
  const int32_t *symbols = (const int32_t *)scratch[SYMBOLS].data + start;
  for (int32_t at = 0; at < self->length; at++) self->links[at] = (link){symbols[at], at - 1, at + 1};
  merge_all(self);
  return TY_OK;
}

/* ---- Words ---- */

/* A window at a time, so that the heap stays small and the time linear. Tokens are the encoding of a word exactly if
 * each two neighbours are the encoding of their own symbols. So a window starts a few tokens back, and if its first
 * token is the one that was there, the tokens before that stand. Otherwise it starts further back. */
static ty_status merge_symbols(ty_encoder *encoder, bool is_plain) {
  enum { NEW_SYMBOLS = 256, TOKENS_BACK = 4 };
  ty_array *ids = &encoder->ids, *starts = &encoder->scratch[STARTS]; /* the first symbol of each token so far */
  size_t length = TY_LENGTH(encoder->scratch[SYMBOLS], int32_t), earlier_ids = TY_LENGTH(*ids, int32_t);
  if (length > INT32_MAX) return TY_REFUSE("a word has more than %d characters", INT32_MAX);
  starts->size = 0;
  for (size_t done = 0, back = TOKENS_BACK; done < length;) {
    size_t count = TY_LENGTH(*starts, uint32_t), kept = count > back ? count - back : 0;
    size_t start = kept > 0 ? ((const uint32_t *)starts->data)[kept] : 0;
    size_t end = (size_t)ty_min((int64_t)length, (int64_t)(done + NEW_SYMBOLS + 4 * (done - start)));
    window merged = {.is_plain = is_plain};
    TY_TRY(merge_window(encoder, start, end, &merged));
    if (kept > 0 && start + (size_t)merged.links[0].after != ((const uint32_t *)starts->data)[kept + 1]) {
      back *= 2;
      continue;
    }
    starts->size = kept * sizeof(uint32_t);
    ids->size = (earlier_ids + kept) * sizeof(int32_t);
    for (int32_t at = 0; at < merged.length; at = merged.links[at].after) {
      TY_TRY(ty_give(encoder, merged.links[at].id));
      TY_TRY(TY_PUSH(starts, uint32_t, (uint32_t)start + (uint32_t)at));
    }
    done = end;
    back = TOKENS_BACK;
  }
  return TY_OK;
}

/* Without an unknown token, a character that the vocabulary cannot spell is dropped, as in the `tokenizers` package. */
static ty_status find_symbols(ty_encoder *encoder, ty_slice word, bool is_plain) {
  ty_array *symbols = &encoder->scratch[SYMBOLS];
  bool was_unknown = false;
  symbols->size = 0;
  for (size_t start = 0, end = 0; start < word.length; start = end) {
    int32_t code = ty_next_char(word, &end);
    ty_slice text = ty_subslice(word, start, end);
    int32_t id = code < TY_COMMON_CHARS ? encoder->char_ids[code] : ty_encoder_id(encoder, text);
    bool is_unknown = false;
    if (ty_may_give(encoder, id, is_plain)) {
      TY_TRY(TY_PUSH(symbols, int32_t, id));
    } else if (ty_has_byte_tokens(encoder, text, is_plain)) {
      for (size_t i = 0; i < text.length; i++)
        TY_TRY(TY_PUSH(symbols, int32_t, encoder->byte_ids[(uint8_t)text.bytes[i]]));
    } else if (encoder->model.unknown != TY_NO_ID) {
      is_unknown = true;
      if (!was_unknown || !encoder->model.fuse_unknown) TY_TRY(TY_PUSH(symbols, int32_t, encoder->model.unknown));
    }
    was_unknown = is_unknown;
  }
  return TY_OK;
}

ty_status ty_encode_bpe(ty_encoder *encoder, ty_slice word, bool is_plain) {
  int32_t whole = encoder->model.ignore_merges ? ty_encoder_id(encoder, word) : TY_NO_ID;
  if (ty_may_give(encoder, whole, is_plain)) return ty_give(encoder, whole);
  TY_TRY(find_symbols(encoder, word, is_plain));
  return merge_symbols(encoder, is_plain);
}
