/* libzip finds the members, and unpacks compressed ones. The others are read where they lie, by all threads. */
#include "io/archive.h"

#include <errno.h>
#include <inttypes.h>

static ty_status wrong_checksum(void) { return TY_BAD_FILE("the data is corrupt: its checksum is wrong"); }

ty_status ty_zip_failure(zip_error_t *error) {
  switch (zip_error_code_zip(error)) {
  case ZIP_ER_MEMORY: return TY_NO_HOST_MEMORY();
  case ZIP_ER_CRC: return wrong_checksum();
  case ZIP_ER_ZLIB: return TY_BAD_FILE("the compressed data is corrupt");
  default: return TY_BAD_FILE("zip archive: %s", zip_error_strerror(error));
  }
}

/* ---- The archive ---- */

bool ty_first_member_ends_in(const uint8_t *start, int64_t size, const char *ending) {
  enum { NAME_LENGTH_AT = 26, NAME_AT = 30 };
  if (size < NAME_AT || !TY_STARTS_WITH(start, size, "PK\3\4")) return false;
  int64_t end = NAME_AT + start[NAME_LENGTH_AT] + 256 * start[NAME_LENGTH_AT + 1], length = (int64_t)strlen(ending);
  return end <= size && end - length >= NAME_AT && memcmp(start + end - length, ending, (size_t)length) == 0;
}

static zip_int64_t serve_file(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  ty_archive *archive = context;
  ty_source *file = &archive->file;
  int64_t count;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
  case ZIP_SOURCE_STAT:
    *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = (zip_uint64_t)file->size};
    return sizeof(zip_stat_t);
  case ZIP_SOURCE_READ:
    archive->last_read_at = file->position;
    count = ty_min((int64_t)size, ty_bytes_left(file));
    return ty_read(file, data, count, "members") == TY_OK ? count : -1;
  case ZIP_SOURCE_SEEK:
    count = zip_source_seek_compute_offset((zip_uint64_t)file->position, (zip_uint64_t)file->size, data, size, NULL);
    if (count >= 0) file->position = count;
    return count < 0 ? -1 : 0;
  case ZIP_SOURCE_TELL: return file->position;
  case ZIP_SOURCE_ERROR: return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_EOF}, data, size);
  default: return 0;
  }
}

ty_status ty_open_archive(const ty_source *file, ty_archive *archive) {
  uint8_t start[TY_SIGNATURE_BYTES];
  int64_t size;
  zip_error_t error = {0};
  *archive = (ty_archive){NULL, *file, file->size};
  zip_source_t *source = zip_source_function_create(serve_file, archive, NULL);
  if (!source) return TY_NO_HOST_MEMORY();
  archive->zip = zip_open_from_source(source, ZIP_RDONLY, &error);
  if (archive->zip) return TY_OK;
  zip_source_free(source);
  if (zip_error_code_zip(&error) == ZIP_ER_MEMORY) return TY_NO_HOST_MEMORY();
  TY_TRY(ty_peek(file, start, sizeof start, &size));
  if (memcmp(start, "PK", (size_t)ty_min(size, 2)) != 0) return ty_wrong_format("a zip archive", start, size);
  return TY_BAD_FILE("the file is cut off or corrupt: its list of members cannot be read");
}

void ty_close_archive(ty_archive *archive) { zip_discard(archive->zip); }

int64_t ty_find_in_top_folder(const ty_archive *archive, const char *name) {
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++) {
    const char *path = zip_get_name(archive->zip, (zip_uint64_t)i, 0), *slash = path ? strchr(path, '/') : NULL;
    if (slash && strcmp(slash + 1, name) == 0) return i;
  }
  return -1;
}

/* ---- Its members ---- */

/* In a zip bomb, many members share the same bytes. */
ty_status ty_claim_member(ty_archive *archive, int64_t index, zip_stat_t *facts) {
  if (zip_stat_index(archive->zip, (zip_uint64_t)index, 0, facts) != 0)
    return ty_zip_failure(zip_get_error(archive->zip));
  if (facts->comp_size > (zip_uint64_t)archive->unclaimed)
    return TY_BAD_FILE("it claims %" PRIu64 " bytes where %" PRId64 " are left: members overlap or are cut off",
                       facts->comp_size, archive->unclaimed);
  archive->unclaimed -= (int64_t)facts->comp_size;
  if (facts->comp_method != ZIP_CM_STORE && facts->comp_method != ZIP_CM_DEFLATE)
    return TY_BAD_FILE("it is compressed by zip's method %d, and only deflate can be read", facts->comp_method);
  if (facts->size / (facts->comp_method == ZIP_CM_STORE ? 1 : TY_DEFLATE_BEST_RATIO) > facts->comp_size)
    return TY_BAD_FILE("its %" PRIu64 " bytes cannot unpack to the %" PRIu64 " that it claims", facts->comp_size,
                       facts->size);
  return TY_OK;
}

static ty_status read_unpacked(ty_source *source, char *bytes, int64_t size, int64_t *got) {
  zip_int64_t more = 1;
  for (*got = 0; *got < size && more > 0; *got += more) {
    more = zip_fread(source->stream, bytes + *got, (zip_uint64_t)ty_min(size - *got, TY_CHECKSUM_PIECE));
    if (more < 0) return ty_zip_failure(zip_file_get_error(source->stream));
  }
  return TY_OK;
}

/* libzip does not say where a member lies, but that is where it reads the first byte. */
static ty_status read_in_place(ty_archive *archive, bool checks, ty_member *member) {
  char byte;
  int64_t size = member->source.size;
  ty_status status = ty_read(&member->source, &byte, ty_min(size, 1), "member");
  zip_fclose(member->source.stream);
  TY_TRY(status);
  member->source = archive->file;
  member->source.position = member->checksum.begin = archive->last_read_at;
  TY_TRY(ty_check_holds(&member->source, size, "member"));
  member->source.size = member->source.position + size;
  member->source.checksum = checks ? &member->checksum : NULL;
  return TY_OK;
}

ty_status ty_open_member(ty_archive *archive, const zip_stat_t *facts, bool checks, ty_member *member) {
  zip_file_t *stream = zip_fopen_index(archive->zip, facts->index, 0);
  if (!stream) return ty_zip_failure(zip_get_error(archive->zip));
  *member = (ty_member){{read_unpacked, (int64_t)facts->size, .stream = stream}, .promised_checksum = facts->crc};
  member->is_compressed = facts->comp_method != ZIP_CM_STORE;
  return member->is_compressed ? TY_OK : read_in_place(archive, checks, member);
}

ty_status ty_skip_in_member(ty_member *member, int64_t size) {
  char skipped[16 << 10];
  for (int64_t count; member->is_compressed && size > 0; size -= count)
    TY_TRY(ty_read(&member->source, skipped, count = ty_min(size, sizeof skipped), "elements"));
  member->source.position += size;
  return TY_OK;
}

ty_status ty_close_member(ty_member *member, ty_status status) {
  ty_source *source = &member->source;
  if (member->is_compressed) {
    if (status == TY_OK && ty_bytes_left(source) == 0) status = ty_check_at_end(source);
    zip_fclose(source->stream);
    return status;
  }
  bool is_whole = member->checksum.bytes == source->size - member->checksum.begin;
  if (status != TY_OK || !source->checksum || !is_whole) return status;
  return member->checksum.value == member->promised_checksum ? TY_OK : wrong_checksum();
}
