/* NumPy's .npz: a zip archive of .npy files. */
#include "core/dispatch.h"
#include "io/archive.h"
#include "io/formats.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMBER_EXTENSION ".npy"

enum { EXTENSION_SIZE = sizeof MEMBER_EXTENSION - 1 };

/* ---- Reading ---- */

static ty_status read_member(ty_loader *loader, ty_archive *archive, int64_t index, const char *name) {
  zip_stat_t facts;
  ty_member member;
  TY_TRY(ty_claim_member(archive, index, &facts));
  TY_TRY(ty_open_member(archive, &facts, true, &member));
  return ty_close_member(&member, ty_read_npy_as(loader, name, &member.source));
}

static ty_status read_if_wanted(ty_loader *loader, ty_archive *archive, int64_t index, const char *name) {
  bool wanted;
  TY_TRY(ty_loader_wants(loader, name, &wanted));
  return wanted ? ty_failing_in("tensor", name, read_member(loader, archive, index, name)) : TY_OK;
}

/* Folders, and what macOS adds to an archive. */
static bool is_clutter(const char *name) { return ty_has_extension(name, "/") || strncmp(name, "__MACOSX/", 9) == 0; }

static ty_status read_members(ty_loader *loader, ty_archive *archive) {
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++) {
    const char *path = zip_get_name(archive->zip, (zip_uint64_t)i, ZIP_FL_ENC_RAW);
    if (!path) return ty_zip_failure(zip_get_error(archive->zip));
    if (is_clutter(path)) continue;
    size_t size = strlen(path) - (ty_has_extension(path, MEMBER_EXTENSION) ? EXTENSION_SIZE : 0) + 1;
    char *name = malloc(size);
    if (name) snprintf(name, size, "%s", path);
    ty_status status = name ? read_if_wanted(loader, archive, i, name) : TY_NO_HOST_MEMORY();
    free(name);
    if (status == TY_FILE_ERROR && !ty_has_extension(path, MEMBER_EXTENSION))
      return TY_BAD_FILE("%s. Unpack a zip archive of other files first", ty_error_message());
    TY_TRY(status);
  }
  return TY_OK;
}

bool ty_is_zip(const uint8_t *start, int64_t size) {
  return TY_STARTS_WITH(start, size, "PK\3\4") || TY_STARTS_WITH(start, size, "PK\5\6");
}

ty_status ty_read_npz(ty_loader *loader, ty_source *file) {
  ty_archive archive;
  TY_TRY(ty_open_archive(file, &archive));
  ty_status status = read_members(loader, &archive);
  ty_close_archive(&archive);
  return status;
}

/* ---- Writing. libzip pulls each member's bytes from one callback, and pushes the archive's to another. ---- */

typedef struct {
  ty_atomic_file *file;
  ty_status status; /* of the callback that failed */
} writer;

typedef struct {
  writer *writer;
  ty_npy_header header;
  ty_encoder encoder;
  const char *piece;
  int64_t piece_size;
} new_member;

static zip_int64_t outcome(writer *self, ty_status status, zip_int64_t result) {
  if (status == TY_OK) return result;
  self->status = status;
  return -1;
}

static zip_int64_t give_error(void *data, zip_uint64_t size) {
  return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_WRITE, .sys_err = EIO}, data, size);
}

static zip_int64_t give_bytes(new_member *member, void *data, int64_t size) {
  if (member->piece_size == 0 &&
      outcome(member->writer, ty_encode_piece(&member->encoder, &member->piece, &member->piece_size), 0) < 0)
    return -1;
  size = ty_min(size, member->piece_size);
  memcpy(data, member->piece, (size_t)size);
  member->piece += size;
  member->piece_size -= size;
  return size;
}

static zip_int64_t describe(zip_stat_t *status, int64_t size) {
  /* A date that zip can hold in every time zone. With the present one, equal tensors would make unequal files. */
  enum { EARLY_IN_1980 = 315705600 };
  zip_stat_init(status);
  status->size = (zip_uint64_t)size;
  status->mtime = EARLY_IN_1980;
  status->valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
  return sizeof *status;
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  new_member *member = context;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
  case ZIP_SOURCE_STAT: return describe(data, member->header.size + member->header.elements_size);
  case ZIP_SOURCE_OPEN:
    member->encoder.done = 0;
    member->piece = member->header.bytes;
    member->piece_size = member->header.size;
    return 0;
  case ZIP_SOURCE_READ: return give_bytes(member, data, (int64_t)size);
  case ZIP_SOURCE_ERROR: return give_error(data, size);
  case ZIP_SOURCE_CLOSE:
  case ZIP_SOURCE_FREE: ty_free(&member->encoder.scratch); return 0;
  default: return -1;
  }
}

static zip_int64_t serve_archive(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  writer *self = context;
  ty_atomic_file *file = self->file;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_STAT: return describe(data, 0);
  case ZIP_SOURCE_WRITE: return outcome(self, ty_atomic_file_write(file, data, (int64_t)size), (zip_int64_t)size);
  case ZIP_SOURCE_TELL_WRITE: return file->position;
  case ZIP_SOURCE_SEEK_WRITE:
    file->position =
        zip_source_seek_compute_offset((zip_uint64_t)file->position, (zip_uint64_t)file->size, data, size, NULL);
    return file->position < 0 ? -1 : 0;
  case ZIP_SOURCE_ERROR: return give_error(data, size);
  default: return 0;
  }
}

static bool is_ascii(const char *text) {
  while (*text && !(*text & 0x80)) text++;
  return !*text;
}

static ty_status add_member(zip_t *archive, new_member *member, const char *name, bool compress) {
  enum { ZLIB_DEFAULT_LEVEL = 6 };
  zip_source_t *source = zip_source_function(archive, serve_member, member);
  if (!source) return TY_NO_HOST_MEMORY();
  zip_int64_t index = zip_file_add(archive, name, source, is_ascii(name) ? ZIP_FL_ENC_GUESS : ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    if (zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_MEMORY) return TY_NO_HOST_MEMORY();
    return TY_REFUSE("a name in .npz cannot mix control characters with those past ASCII; one in .safetensors can");
  }
  int method = compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  if (zip_set_file_compression(archive, (zip_uint64_t)index, method, ZLIB_DEFAULT_LEVEL) == 0) return TY_OK;
  return ty_zip_failure(zip_get_error(archive));
}

static ty_status check_member_name(const ty_contents *contents, const char *member) {
  if (strlen(member) > UINT16_MAX) return TY_REFUSE("a name in .npz has at most %d bytes", UINT16_MAX - EXTENSION_SIZE);
  if (is_clutter(member)) return TY_REFUSE("in a zip archive that name belongs to macOS");
  if (bsearch(&(ty_named_tensor){member}, contents->tensors, (size_t)contents->count, sizeof *contents->tensors,
              ty_compare_names))
    return TY_REFUSE("NumPy could not tell it from the tensor '%.200s'", member);
  return TY_OK;
}

static ty_status add_tensor(zip_t *archive, writer *self, const ty_contents *contents, int64_t index, bool compress) {
  const ty_named_tensor *named = &contents->tensors[index];
  new_member *member;
  char *name;
  TY_TRY(ty_host_scratch((int64_t)(sizeof *member + strlen(named->name) + sizeof MEMBER_EXTENSION), &member));
  *member = (new_member){self, .encoder = {named->tensor, &member->header.encoding}};
  name = (char *)(member + 1);
  sprintf(name, "%s" MEMBER_EXTENSION, named->name);
  TY_TRY(check_member_name(contents, name));
  TY_TRY(ty_make_npy_header(named->tensor, &member->header));
  return add_member(archive, member, name, compress);
}

static ty_status fill_and_close(zip_t *archive, writer *self, const ty_contents *contents, bool compress) {
  for (int64_t i = 0; i < contents->count; i++)
    TY_TRY(ty_failing_in("tensor", contents->tensors[i].name, add_tensor(archive, self, contents, i, compress)));
  if (zip_close(archive) == 0) return TY_OK;
  return self->status != TY_OK ? self->status : ty_zip_failure(zip_get_error(archive));
}

ty_status ty_write_npz(ty_atomic_file *file, ty_contents *contents, const ty_save_request *request) {
  /* libzip writes no archive without members. */
  static const char EMPTY_ARCHIVE[22] = "PK\5\6";
  bool compress = false;
  TY_TRY(ty_flag_option(&request->options, "compress", &compress));
  if (contents->count == 0) return ty_atomic_file_write(file, EMPTY_ARCHIVE, sizeof EMPTY_ARCHIVE);
  writer self = {file};
  zip_source_t *sink = zip_source_function_create(serve_archive, &self, NULL);
  zip_t *archive = sink ? zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
  if (!archive) {
    zip_source_free(sink);
    return TY_NO_HOST_MEMORY();
  }
  ty_status status = fill_and_close(archive, &self, contents, compress);
  if (status != TY_OK) zip_discard(archive);
  return status == TY_OK ? self.status : status;
}
