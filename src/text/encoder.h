/* An encoder turns text into ids. The text passes through steps, which rewrite it or cut it into pieces, and a model
 * then gives the ids of each piece. lua/tycho/text/tokenizer builds one from a publisher's files. This is what the
 * binding sees of it.
 *
 * An encoder serves one thread at a time. */
#pragma once

#include "text/lexicon.h"
#include "text/pattern.h"

enum { TY_MOST_TOKENS = 1 << 22, TY_MOST_STEPS = 64 };

typedef struct ty_encoder ty_encoder;

typedef enum {
  TY_ADDED_TOKENS, /* takes out the added tokens that were given to this step */
  TY_SPLIT,        /* cuts at the pattern */
  TY_REPLACE,      /* puts `text` for the pattern */
  TY_SURROUND,     /* puts `text` on both sides of the pattern */
  TY_PREPEND,
  TY_STRIP,
  TY_LOWERCASE,
  TY_NORMAL_FORM,
  TY_CHARSMAP,  /* SentencePiece's table of replacements, which is `text` */
  TY_BYTE_LEVEL /* spells each byte as a visible character, as GPT-2 does */
} ty_step_kind;

/* What becomes of the matches of a split. */
typedef enum { TY_ISOLATED, TY_REMOVED, TY_CONTIGUOUS, TY_MERGED_WITH_PREVIOUS, TY_MERGED_WITH_NEXT } ty_split_behavior;

typedef struct {
  ty_step_kind kind;
  ty_split_behavior behavior;
  bool invert;                     /* TY_SPLIT: what does not match counts as the matches */
  bool unless_present, only_first; /* TY_PREPEND: the second is for the piece that starts the whole text */
  bool left, right;                /* TY_STRIP */
  bool compose, compatibly;        /* TY_NORMAL_FORM */
} ty_step_settings;

typedef enum { TY_BPE, TY_WORDPIECE, TY_UNIGRAM } ty_model_kind;

typedef struct {
  ty_model_kind kind;
  int64_t unknown; /* the id for what the vocabulary cannot spell, or TY_NO_ID */
  bool fuse_unknown, byte_fallback;
  bool ignore_merges;   /* TY_BPE: a piece that is in the vocabulary is taken whole */
  int64_t longest_word; /* TY_WORDPIECE: in characters */
} ty_model_settings;

/* The traits of a token. Plain text never gives a control token. */
enum { TY_CONTROL = 1, TY_LSTRIP = 2, TY_RSTRIP = 4, TY_SINGLE_WORD = 8 };

#pragma GCC visibility push(default)

ty_status ty_encoder_new(ty_encoder **encoder);
void ty_encoder_free(ty_encoder *encoder);

/* ---- Building, in this order. After a failure the encoder can only be freed. ---- */

ty_status ty_encoder_add_token(ty_encoder *encoder, ty_slice token, int64_t id, double score);
/* A score of tokenizer.json as the `tokenizers` package reads it: its digits over a power of ten, which rounds twice.
 * The last bit decides between equal sums, such as those of "-" "--" and "--" "-". */
double ty_decimal_score(double score);
/* Ends the vocabulary. `prefix` marks the tokens of WordPiece that continue a word. */
ty_status ty_encoder_set_model(ty_encoder *encoder, ty_model_settings settings, ty_slice prefix);
/* The earlier a merge is added, the sooner it applies. */
ty_status ty_encoder_add_merge(ty_encoder *encoder, ty_slice left, ty_slice right);
/* SentencePiece merges any two tokens that spell a third, in the order of that one's score. */
ty_status ty_encoder_merge_by_scores(ty_encoder *encoder);
ty_status ty_encoder_add_step(ty_encoder *encoder, ty_step_settings settings, ty_pattern_kind kind, ty_slice pattern,
                              ty_slice text);
/* For the last step. The text passes through the steps before, and `*matched` is good until the next call. */
ty_status ty_encoder_add_added_token(ty_encoder *encoder, ty_slice text, int64_t id, unsigned traits,
                                     ty_slice *matched);
ty_status ty_encoder_finish(ty_encoder *encoder);

/* ---- Using it ---- */

/* `plain` is NULL, or has a byte for each of the text's, which is 1 for a user's text. The ids are good until the next
 * call. */
ty_status ty_encode_text(ty_encoder *encoder, ty_slice text, const char *plain, const int32_t **ids, size_t *count);
/* Gives back the memory that a long text needed, the ids included. */
void ty_encoder_rest(ty_encoder *encoder);
/* These two know the model's vocabulary, but no added token. The bytes are NULL for an id that it lacks. */
int32_t ty_encoder_id(const ty_encoder *encoder, ty_slice token);
ty_slice ty_encoder_token(const ty_encoder *encoder, int64_t id);

#pragma GCC visibility pop
