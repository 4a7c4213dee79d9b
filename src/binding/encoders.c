/* The encoders of tokenizers. lua/tycho/text/tokenizer describes one, and wraps it. */
#include "binding/binding.h"
#include "text/encoder.h"
#include "text/unicode.h"

#include <malloc.h>

static void release_encoder(object *self) { ty_encoder_free(self->pointer); }

const object_kind encoder_kind = {"encoder", "a tokenizer's encoder", release_encoder};

static ty_slice slice_at(call *c, int index) {
  ty_slice text;
  text.bytes = bytes_at(c, index, &text.length);
  return text;
}

/* ---- Building. The fields that are read stay on the stack, which keeps their strings alive. ---- */

static int field(call *c, int table, const char *name) {
  if (!lua_istable(c->L, table)) refuse_value(c, table, "a table");
  luaL_checkstack(c->L, LUA_MINSTACK, NULL);
  lua_pushstring(c->L, name);
  lua_rawget(c->L, table);
  return lua_gettop(c->L);
}

static bool flag_field(call *c, int table, const char *name) { return lua_toboolean(c->L, field(c, table, name)); }

static ty_slice text_field(call *c, int table, const char *name) {
  int index = field(c, table, name);
  return is_given(c, index) ? slice_at(c, index) : (ty_slice){"", 0};
}

static int choice_field(call *c, int table, const char *name, const char *const *choices) {
  int index = field(c, table, name);
  return is_given(c, index) ? choice_at(c, index, choices) : 0;
}

#define CHOICE_FIELD(c, table, name, ...) choice_field(c, table, name, (const char *const[]){__VA_ARGS__, NULL})

/* Drops what lies above `top`, and pushes the entry there. */
static int entry_above(call *c, int top, int list, int64_t position) {
  lua_settop(c->L, top);
  lua_rawgeti(c->L, list, position);
  return top + 1;
}

static ty_status add_tokens_by_name(call *c, ty_encoder *encoder, int ids) {
  lua_State *L = c->L;
  for (lua_pushnil(L); lua_next(L, ids); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || !lua_isinteger(L, -1)) refuse(c, "the vocabulary must map tokens to ids");
    TRY(ty_encoder_add_token(encoder, slice_at(c, -2), lua_tointeger(L, -1), 0));
  }
  return TY_OK;
}

/* Either `ids` by token, or a list of `tokens` that may have `scores`. */
static ty_status add_vocabulary(call *c, ty_encoder *encoder, int model) {
  lua_State *L = c->L;
  bool is_decimal = flag_field(c, model, "has_decimal_scores");
  int ids = field(c, model, "ids"), tokens = field(c, model, "tokens"), scores = field(c, model, "scores");
  if (lua_istable(L, ids)) return add_tokens_by_name(c, encoder, ids);
  for (int64_t id = 0, count = list_length(c, tokens); id < count; id++, lua_settop(L, scores)) {
    bool has_score = lua_istable(L, scores);
    if (has_score && lua_rawgeti(L, scores, id + 1) != LUA_TNUMBER) refuse(c, "token %lld has no score", (long long)id);
    double score = has_score ? lua_tonumber(L, -1) : 0;
    if (lua_rawgeti(L, tokens, id + 1) != LUA_TSTRING) refuse(c, "token %lld is not a string", (long long)id);
    TRY(ty_encoder_add_token(encoder, slice_at(c, -1), id, is_decimal ? ty_decimal_score(score) : score));
  }
  return TY_OK;
}

/* A merge is "a b" or {"a", "b"}. */
static bool read_merge(call *c, int merge, ty_slice parts[2]) {
  if (lua_type(c->L, merge) == LUA_TSTRING) {
    ty_slice text = slice_at(c, merge);
    const char *space = memchr(text.bytes, ' ', text.length);
    if (!space) return false;
    parts[0] = ty_subslice(text, 0, (size_t)(space - text.bytes));
    parts[1] = ty_subslice(text, parts[0].length + 1, text.length);
    return true;
  }
  if (!lua_istable(c->L, merge) || lua_rawlen(c->L, merge) != 2) return false;
  for (int i = 0; i < 2; i++) {
    if (lua_rawgeti(c->L, merge, i + 1) != LUA_TSTRING) return false;
    parts[i] = slice_at(c, -1);
  }
  return true;
}

static ty_status add_merges(call *c, ty_encoder *encoder, int merges) {
  for (int64_t i = 1, count = list_length(c, merges); i <= count; i++) {
    ty_slice parts[2];
    if (!read_merge(c, entry_above(c, merges, merges, i), parts))
      refuse(c, "merge %lld is not a pair of tokens", (long long)i);
    TRY(ty_encoder_add_merge(encoder, parts[0], parts[1]));
  }
  return TY_OK;
}

static ty_status add_model(call *c, ty_encoder *encoder, int model) {
  TRY(add_vocabulary(c, encoder, model));
  ty_model_settings settings = {
      .kind = CHOICE_FIELD(c, model, "kind", "BPE", "WordPiece", "Unigram"),
      .unknown = integer_or(c, field(c, model, "unknown"), TY_NO_ID),
      .fuse_unknown = flag_field(c, model, "fuse_unknown"),
      .byte_fallback = flag_field(c, model, "byte_fallback"),
      .ignore_merges = flag_field(c, model, "ignore_merges"),
      .longest_word = integer_or(c, field(c, model, "longest_word"), INT64_MAX),
  };
  TRY(ty_encoder_set_model(encoder, settings, text_field(c, model, "prefix")));
  if (settings.kind != TY_BPE) return TY_OK;
  int merges = field(c, model, "merges");
  return is_given(c, merges) ? add_merges(c, encoder, merges) : ty_encoder_merge_by_scores(encoder);
}

/* Each token gets the field `matched`: its text as the steps before leave it. */
static ty_status add_added_tokens(call *c, ty_encoder *encoder, int tokens) {
  for (int64_t i = 1, count = list_length(c, tokens); i <= count; i++) {
    int token = entry_above(c, tokens, tokens, i);
    unsigned traits = TY_CONTROL * flag_field(c, token, "is_control") | TY_LSTRIP * flag_field(c, token, "lstrip") |
                      TY_RSTRIP * flag_field(c, token, "rstrip") | TY_SINGLE_WORD * flag_field(c, token, "single_word");
    int64_t id = integer_at(c, field(c, token, "id"));
    ty_slice matched;
    TRY(ty_encoder_add_added_token(encoder, text_field(c, token, "content"), id, traits, &matched));
    lua_pushlstring(c->L, matched.bytes, matched.length);
    lua_setfield(c->L, token, "matched");
  }
  return TY_OK;
}

static ty_status add_step(call *c, ty_encoder *encoder, int step) {
  ty_step_settings settings = {
      .kind = CHOICE_FIELD(c, step, "kind", "added_tokens", "split", "replace", "surround", "prepend", "strip",
                           "lowercase", "normal_form", "charsmap", "byte_level"),
      .behavior = CHOICE_FIELD(c, step, "behavior", "Isolated", "Removed", "Contiguous", "MergedWithPrevious",
                               "MergedWithNext"),
      .invert = flag_field(c, step, "invert"),
      .unless_present = flag_field(c, step, "unless_present"),
      .only_first = flag_field(c, step, "only_first"),
      .left = flag_field(c, step, "left"),
      .right = flag_field(c, step, "right"),
      .compose = flag_field(c, step, "compose"),
      .compatibly = flag_field(c, step, "compatibly"),
  };
  ty_pattern_kind kind = CHOICE_FIELD(c, step, "by", "string", "class", "regex");
  TRY(ty_encoder_add_step(encoder, settings, kind, text_field(c, step, "pattern"), text_field(c, step, "text")));
  return settings.kind == TY_ADDED_TOKENS ? add_added_tokens(c, encoder, field(c, step, "tokens")) : TY_OK;
}

static ty_status new_encoder(call *c) {
  enum { MODEL = 1, STEPS };
  ty_encoder *encoder;
  TRY(ty_encoder_new(&encoder));
  c->made->pointer = encoder;
  TRY(add_model(c, encoder, MODEL));
  for (int64_t i = 1, count = list_length(c, STEPS); i <= count; i++)
    TRY(add_step(c, encoder, entry_above(c, c->top + 1, STEPS, i)));
  return ty_encoder_finish(encoder);
}

/* A parsed vocabulary is many small blocks, which malloc would keep after they are freed. */
static ty_status trim_heap(call *c) {
  (void)c;
  malloc_trim(0);
  return TY_OK;
}

/* ---- Using one ---- */

/* `ranges` lists the first and the last byte of each, in order. */
static const char *push_plain_bytes(call *c, int ranges, size_t length) {
  char *plain = memset(lua_newuserdatauv(c->L, length, 0), 0, length);
  for (int64_t i = 1, count = list_length(c, ranges), done = 0; i <= count; i += 2) {
    int64_t first = integer_in(c, ranges, i), last = integer_in(c, ranges, i + 1);
    if (first <= done || last < first - 1 || last > (int64_t)length)
      refuse(c, "the range %lld to %lld is out of order, or outside the text", (long long)first, (long long)last);
    memset(plain + first - 1, 1, (size_t)(last - first + 1));
    done = last;
  }
  return plain;
}

static ty_status encode(call *c) {
  enum { ENCODER = 1, TEXT, PLAIN_RANGES };
  ty_slice text = slice_at(c, TEXT);
  const char *plain = is_given(c, PLAIN_RANGES) ? push_plain_bytes(c, PLAIN_RANGES, text.length) : NULL;
  /* Filling a table runs no finalizer, which could use the encoder again. Making one may. */
  lua_newtable(c->L);
  ty_encoder *encoder = object_at(c, ENCODER, &encoder_kind);
  const int32_t *ids = NULL;
  size_t count = 0;
  ty_status status = ty_encode_text(encoder, text, plain, &ids, &count);
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(c->L, ids[i]);
    lua_rawseti(c->L, -2, (lua_Integer)i + 1);
  }
  ty_encoder_rest(encoder);
  if (plain) lua_remove(c->L, -2);
  return status;
}

static ty_status token_to_id(call *c) {
  int32_t id = ty_encoder_id(object_at(c, 1, &encoder_kind), slice_at(c, 2));
  if (id != TY_NO_ID) lua_pushinteger(c->L, id);
  return TY_OK;
}

static ty_status id_to_token(call *c) {
  ty_slice token = ty_encoder_token(object_at(c, 1, &encoder_kind), integer_at(c, 2));
  if (token.bytes) lua_pushlstring(c->L, token.bytes, token.length);
  return TY_OK;
}

/* For the strings of chat templates. */
static ty_status describe_character(call *c) {
  int32_t code = (int32_t)integer_at(c, 1), cases[3];
  const char *category;
  TRY(ty_describe_char(code, &category, cases));
  lua_pushstring(c->L, category);
  for (int i = 0; i < TY_COUNT_OF(cases); i++) lua_pushinteger(c->L, cases[i]);
  return TY_OK;
}

const function_row encoder_functions[] = {
    {"new_encoder", new_encoder, "model steps", NULL, &encoder_kind, .flags = ANY_TABLES},
    {"trim_heap", trim_heap, ""},
    {"encode", encode, "encoder text plain?", .flags = ANY_TABLES},
    {"token_to_id", token_to_id, "encoder token"},
    {"id_to_token", id_to_token, "encoder id"},
    {"describe_character", describe_character, "code"},
    {NULL},
};
