/* A libFuzzer target for one format, which EXTENSION names. What loads must also save, and then load the same. */
#include "io/contents.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef EXTENSION
#define EXTENSION "npy"
#endif

/* Above what the largest input can unpack to, as a string tensor too. */
enum { MEMORY_LIMIT = 64 << 20, MOST_SAVED = 1 << 20 };

static ty_arena *arena;

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "%s (the last error: %s)\n", what, ty_error_message());
  abort();
}

static bool same_elements(const ty_tensor *a, const ty_tensor *b) {
  int64_t count = ty_tensor_numel(a);
  size_t size = ty_dtype_size(ty_tensor_dtype(a));
  if (ty_tensor_dtype(a) != TY_STRING) return count == 0 || !memcmp(ty_tensor_data(a), ty_tensor_data(b), count * size);
  for (int64_t i = 0; i < count; i++) {
    ty_scalar ours, theirs;
    require(ty_read_scalars(a, i, 1, &ours) == TY_OK && ty_read_scalars(b, i, 1, &theirs) == TY_OK, "unreadable");
    if (ours.length != theirs.length || memcmp(ours.bytes, theirs.bytes, ours.length) != 0) return false;
  }
  return true;
}

static void check_round_trip(ty_tensor *tensor) {
  const char *path = ty_tensor_dtype(tensor) == TY_BFLOAT16 ? "saved.safetensors" : "saved.npz";
  ty_contents *again = NULL;
  ty_tensor *packed = NULL;
  /* With strides of 0, a checkpoint's few bytes can be any number of elements. */
  if (ty_tensor_numel(tensor) > MOST_SAVED) return;
  require(ty_save(path, &(ty_contents){&(ty_named_tensor){"x", tensor}, 1}, false) == TY_OK, "it does not save");
  require(ty_load(path, NULL, 0, NULL, &again) == TY_OK && ty_contiguous(tensor, &packed) == TY_OK, "it does not load");
  const ty_tensor *loaded = again->tensors[0].tensor;
  const ty_shape *shape = ty_tensor_shape(tensor), *loaded_shape = ty_tensor_shape(loaded);
  require(ty_tensor_dtype(loaded) == ty_tensor_dtype(tensor) && loaded_shape->ndim == shape->ndim &&
              !memcmp(loaded_shape->sizes, shape->sizes, shape->ndim * sizeof *shape->sizes) &&
              same_elements(packed, loaded),
          "it came back changed");
  ty_free(&packed);
  ty_contents_free(again);
}

/* A quantised matrix is given only to Lua, and only .gguf holds it. */
static void check_quantized_round_trip(const ty_named_tensor *named, ty_weight matrix) {
  ty_full_contents *again = NULL;
  ty_tensor *values = NULL;
  matrix.tensor = named->tensor;
  require(ty_dequantize(matrix, TY_FLOAT32, &values) == TY_OK, "it has no values");
  require(ty_save_full(&(ty_save_request){
              "saved.gguf", &(ty_full_contents){{&(ty_named_tensor){"x", named->tensor}, 1}, &matrix}}) == TY_OK,
          "it does not save");
  require(ty_load_full(&(ty_load_request){"saved.gguf"}, &again) == TY_OK, "it does not load");
  require(again->weights[0].rows == matrix.rows && same_elements(named->tensor, again->plain.tensors[0].tensor),
          "it came back changed");
  ty_free(&values);
  ty_contents_free(&again->plain);
}

static void load_as_lua_does(void) {
  ty_full_contents *contents = NULL;
  ty_status status = ty_load_full(&(ty_load_request){"input." EXTENSION, .arena = arena}, &contents);
  require(status == TY_OK || status == TY_FILE_ERROR, "the error does not blame the file");
  for (int64_t i = 0; contents && i < contents->plain.count; i++)
    if (contents->weights[i].is_quantized)
      check_quantized_round_trip(&contents->plain.tensors[i], contents->weights[i]);
  ty_contents_free((ty_contents *)contents);
}

/* The size of the input picks an option. The whole table must come back from a CSV file of its own. */
static void load_as_table(size_t size) {
  static const ty_scalar WORDS[] = {{TY_SCALAR_STRING, .bytes = ",", .length = 1},
                                    {TY_SCALAR_STRING, .bytes = " ", .length = 1}};
  static const ty_scalar NO = {TY_SCALAR_BOOLEAN}, YES = {TY_SCALAR_BOOLEAN, .integer = 1};
  static const ty_scalar ONE = {TY_SCALAR_INTEGER, .integer = 1};
  static const ty_named_values OPTIONS[] = {{"decimal", false, 1, WORDS}, {"delimiter", false, 1, WORDS + 1},
                                            {"header", false, 1, &NO},    {"header", false, 1, &YES},
                                            {"header", true, 2, WORDS},   {"skip", false, 1, &ONE}};
  size_t pick = size % (TY_COUNT_OF(OPTIONS) + 3);
  ty_options options = pick < TY_COUNT_OF(OPTIONS) ? (ty_options){OPTIONS + pick, 1} : (ty_options){NULL};
  ty_full_contents *table = NULL, *again = NULL;
  ty_status status = ty_load_full(&(ty_load_request){"input.csv", .format = "csv", .options = options}, &table);
  require(status == TY_OK || status == TY_FILE_ERROR, "the error does not blame the file");
  if (!table) return;
  const char *format = size % 2 ? "csv" : "tsv";
  ty_options order = {table->lists, (int)table->list_count};
  require(ty_save_full(&(ty_save_request){"saved", table, format, order}) == TY_OK, "it does not save");
  require(ty_load_full(&(ty_load_request){"saved", .format = format}, &again) == TY_OK, "it does not load");
  require(again->plain.count == table->plain.count, "a column was lost");
  for (int64_t i = 0; i < table->plain.count; i++) {
    const ty_named_tensor *saved = &table->plain.tensors[i], *loaded = &again->plain.tensors[i];
    int64_t count = ty_tensor_numel(saved->tensor);
    require((saved->name ? loaded->name && !strcmp(saved->name, loaded->name) : !loaded->name) &&
                ty_tensor_numel(loaded->tensor) == count &&
                ty_tensor_dtype(loaded->tensor) == ty_tensor_dtype(saved->tensor) &&
                same_elements(saved->tensor, loaded->tensor),
            "it came back changed");
  }
  ty_contents_free(&table->plain);
  ty_contents_free(&again->plain);
}

/* libsndfile keeps what libvorbis has allocated when it refuses a header. */
const char *__lsan_default_suppressions(void) { return "leak:libvorbis.so\n"; }

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (!arena) {
    require(ty_arena_new((ty_device){TY_CPU}, false, &arena) == TY_OK && ty_set_threads(1) == TY_OK, "no arena");
    ty_arena_set_limit(arena, MEMORY_LIMIT);
  }
  FILE *file = fopen("input." EXTENSION, "wb");
  require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write the input");
  ty_contents *contents = NULL;
  ty_status status = ty_load("input." EXTENSION, NULL, 0, arena, &contents);
  require(status == TY_OK || status == TY_FILE_ERROR, "the error does not blame the file");
  for (int64_t i = 0; contents && i < contents->count; i++) check_round_trip(contents->tensors[i].tensor);
  ty_contents_free(contents);
  if (strcmp(EXTENSION, "gguf") == 0 || strcmp(EXTENSION, "pt") == 0) load_as_lua_does();
  if (strcmp(EXTENSION, "csv") == 0) load_as_table(size);
  require(ty_arena_get_stats(arena).in_use == 0, "a tensor was left behind");
  return 0;
}
