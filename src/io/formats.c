/* The formats, and which of them a file has. */
#include "io/formats.h"

#include "io/archive.h"
#include "io/media/media.h"

#include <stdio.h>
#include <string.h>

#define CSV_FLAGS (TY_HOLDS_ONE | TY_HOLDS_NAMES | TY_IS_TEXT)
#define CSV_LOAD_OPTIONS "encoding delimiter decimal header skip strings missing"

/* A file has the first format that recognises it, so those with the weakest signs come last. */
static const ty_format FORMATS[] = {
    {"safetensors", ".safetensors", ty_is_safetensors, ty_read_safetensors, ty_write_safetensors,
     TY_HOLDS_MODELS | TY_READS_ROWS, .save_options = "metadata"},
    {"npy", ".npy", ty_is_npy, ty_read_npy, ty_write_npy, TY_HOLDS_ONE | TY_STREAMS},
    {"pytorch", ".pt .pth .bin .ckpt", ty_is_pytorch, ty_read_pytorch, NULL,
     TY_HOLDS_NAMES | TY_KEEPS_INTEGERS | TY_READS_ROWS},
    {"npz", ".npz", ty_is_zip, ty_read_npz, ty_write_npz, TY_HOLDS_MODELS, .save_options = "compress"},
    {"gguf", ".gguf", ty_is_gguf, ty_read_gguf, ty_write_gguf, TY_HOLDS_MODELS | TY_READS_ROWS | TY_HOLDS_QUANTIZED,
     .save_options = "metadata"},
    {"png", ".png", ty_is_png, ty_read_png, ty_write_png, TY_HOLDS_ONE},
    {"jpeg", ".jpg .jpeg", ty_is_jpeg, ty_read_jpeg, ty_write_jpeg, TY_HOLDS_ONE, .save_options = "quality"},
    {"wav", ".wav", ty_is_sound, ty_read_sound, ty_write_wav, TY_HOLDS_ONE, .save_options = "sample_rate bits"},
    {"flac", ".flac", NULL, ty_read_sound, ty_write_flac, TY_HOLDS_ONE, .save_options = "sample_rate bits"},
    {"ogg", ".ogg", NULL, ty_read_sound, ty_write_ogg, TY_HOLDS_ONE, .save_options = "sample_rate"},
    {"opus", ".opus", NULL, ty_read_sound, NULL, TY_HOLDS_ONE},
    {"mp3", ".mp3", NULL, ty_read_sound, NULL, TY_HOLDS_ONE},
    {"idx", ".idx", ty_is_idx, ty_read_idx, NULL, TY_HOLDS_ONE | TY_STREAMS},
    {"shards", ".json", ty_is_json_object, ty_read_shards, NULL, TY_HOLDS_MODELS | TY_READS_ROWS},
    {"csv", ".csv", ty_is_csv, ty_read_csv, ty_write_csv, CSV_FLAGS, CSV_LOAD_OPTIONS, "columns"},
    {"tsv", ".tsv", NULL, ty_read_tsv, ty_write_tsv, CSV_FLAGS, CSV_LOAD_OPTIONS, "columns"},
};

#define EACH_FORMAT(format)                                                                                            \
  for (const ty_format *format = FORMATS; (format) < FORMATS + TY_COUNT_OF(FORMATS); (format)++)

/* ---- Lists of words, with a space between each two ---- */

typedef struct {
  char text[32];
} word;

/* Says whether there was another. */
static bool take_word(const char **words, word *taken) {
  if (!*words || !**words) return false;
  int length = (int)strcspn(*words, " ");
  snprintf(taken->text, sizeof taken->text, "%.*s", length, *words);
  *words += length + ((*words)[length] == ' ');
  return true;
}

static bool has_word(const char *words, const char *wanted) {
  for (word next; take_word(&words, &next);)
    if (strcmp(next.text, wanted) == 0) return true;
  return false;
}

static void add_to_list(ty_text *list, const char *words) {
  for (word next; take_word(&words, &next);) {
    size_t length = strlen(list->text);
    snprintf(list->text + length, sizeof list->text - length, "%s%s", length > 0 ? ", " : "", next.text);
  }
}

/* ---- By name ---- */

/* Not strcasecmp, which follows the locale. */
bool ty_has_extension(const char *path, const char *extension) {
  size_t length = strlen(path), count = strlen(extension);
  if (length < count) return false;
  for (const char *letter = path + length - count; *letter; letter++, extension++)
    if ((*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter) != *extension) return false;
  return true;
}

const ty_format *ty_format_by_extension(const char *path) {
  EACH_FORMAT(format) {
    const char *extensions = format->extensions;
    for (word extension; take_word(&extensions, &extension);)
      if (ty_has_extension(path, extension.text)) return format;
  }
  return NULL;
}

ty_status ty_format_named(const char *name, const ty_format **found) {
  ty_text names = {""};
  word extension;
  snprintf(extension.text, sizeof extension.text, ".%s", name);
  EACH_FORMAT(format) {
    *found = format;
    if (strcmp(name, format->name) == 0 || has_word(format->extensions, extension.text)) return TY_OK;
    add_to_list(&names, format->name);
  }
  return TY_REFUSE("unknown format '%.40s'; the formats are %s", name, names.text);
}

ty_status ty_format_to_save(const char *path, const char *name, const ty_format **found) {
  ty_text written = {""};
  *found = ty_format_by_extension(path);
  if (name) TY_TRY(ty_format_named(name, found));
  if (*found && (*found)->write) return TY_OK;
  EACH_FORMAT(format) add_to_list(&written, !format->write ? NULL : name ? format->name : format->extensions);
  if (name) return TY_REFUSE("the format %s is only read; those that are written are %s", name, written.text);
  return TY_REFUSE("the extension must be one of %s, unless the option 'format' is given", written.text);
}

bool ty_saves_as_gguf(const char *path, const char *name) {
  const ty_format *format;
  return ty_format_to_save(path, name, &format) == TY_OK && format->write == ty_write_gguf;
}

/* ---- By contents ---- */

/* Under the name of a binary format, a line of text is more likely a server's error than a table. */
static bool has_rows_of_cells(const uint8_t *start, int64_t size) {
  int lines = 0;
  bool has_cells = false;
  for (int64_t i = 0; i < size; i++) {
    lines += start[i] == '\n' && has_cells;
    has_cells = start[i] != '\n' && (has_cells || (start[i] && strchr(",;\t", start[i])));
  }
  return lines + has_cells >= 2;
}

ty_status ty_format_of_contents(const char *path, const uint8_t *start, int64_t size, const ty_format **found) {
  const ty_format *named = ty_format_by_extension(path);
  bool is_named_text = named && named->flags & TY_IS_TEXT, is_known = ty_recognise_any(start, size);
  bool may_be_text = !is_known && (!named || is_named_text || has_rows_of_cells(start, size));
  EACH_FORMAT(format) {
    bool is_text = format->flags & TY_IS_TEXT;
    if (!format->recognises || (is_text && !may_be_text) || !format->recognises(start, size)) continue;
    *found = is_text && is_named_text ? named : format;
    return TY_OK;
  }
  /* Its reader can say best what is wrong with it. */
  *found = named;
  return named && !is_known ? TY_OK : ty_wrong_format("a format that Tycho reads", start, size);
}

ty_status ty_format_of_archive(const ty_source *file, const ty_format **found) {
  ty_archive archive;
  TY_TRY(ty_open_archive(file, &archive));
  bool has_pickle = ty_find_in_top_folder(&archive, "data.pkl") >= 0;
  bool is_workbook = ty_find_in_top_folder(&archive, "workbook.xml") >= 0;
  ty_close_archive(&archive);
  if (is_workbook) return TY_BAD_FILE("not a format that Tycho reads: it looks like an Excel workbook; save it as CSV");
  return ty_format_named(has_pickle ? "pytorch" : "npz", found);
}

/* ---- Options ---- */

ty_status ty_check_takes(const ty_format *format, bool is_saving, const char *option) {
  if (has_word(is_saving ? format->save_options : format->load_options, option)) return TY_OK;
  ty_text takers = {""};
  EACH_FORMAT(other)
  if (has_word(is_saving ? other->save_options : other->load_options, option)) add_to_list(&takers, other->extensions);
  return TY_REFUSE("the format %s has no option '%s', which is for %s", format->name, option, takers.text);
}

ty_status ty_failing_in(const char *kind, const char *name, ty_status status) {
  if (status == TY_OK) return TY_OK;
  if (!kind) return TY_FAIL(status, "%.1000s: %s", name, ty_error_message());
  return TY_FAIL(status, "%s '%.200s': %s", kind, name, ty_error_message());
}
