/* Reading zip archives, which .npz files and PyTorch's checkpoints are. */
#pragma once

#include "io/source.h"

#include <zip.h>

typedef struct {
  zip_t *zip;
  ty_source file;
  int64_t unclaimed;    /* the bytes that no member has claimed yet */
  int64_t last_read_at; /* by libzip */
} ty_archive;

typedef struct {
  ty_source source;
  ty_checksum checksum;
  uint32_t promised_checksum;
  bool is_compressed;
} ty_member;

ty_status ty_zip_failure(zip_error_t *error);

/* Whether a file with that start is a zip archive, and the name of its first member has that ending. */
bool ty_first_member_ends_in(const uint8_t *start, int64_t size, const char *ending);

/* The archive must stay where it is until it is closed. After a failure there is nothing to close. */
ty_status ty_open_archive(const ty_source *file, ty_archive *archive);
void ty_close_archive(ty_archive *archive);
/* The index of the member "FOLDER/name", in any top folder, or -1. */
int64_t ty_find_in_top_folder(const ty_archive *archive, const char *name);

/* Checks that the archive has room for what the member says of itself. Ask once, before opening it. */
ty_status ty_claim_member(ty_archive *archive, int64_t index, zip_stat_t *facts);
/* The checksum of a compressed member is always taken, and that of another if the caller `checks`. */
ty_status ty_open_member(ty_archive *archive, const zip_stat_t *facts, bool checks, ty_member *member);
ty_status ty_skip_in_member(ty_member *member, int64_t size);
/* Gives `status`, which is that of the reading. If that went well and took all bytes, their checksum is checked. */
ty_status ty_close_member(ty_member *member, ty_status status);
