/* Bytes that are read in order: a file, a member of an archive, or what gzip unpacks. */
#pragma once

#include "base/base.h"

#include <string.h>

#define TY_BAD_FILE(...) TY_FAIL(TY_FILE_ERROR, __VA_ARGS__)

/* Zip's CRC-32 of the bytes from `begin` to the end of a source, which may be read in any order, each once. */
typedef struct {
  int64_t begin;
  _Atomic int64_t bytes; /* so far */
  _Atomic uint32_t value;
} ty_checksum;

/* So many bytes are still in the cache when their checksum is taken. */
enum { TY_CHECKSUM_PIECE = 256 << 10 };

typedef struct ty_source {
  /* Gives fewer than `size` bytes only at the end. */
  ty_status (*read)(struct ty_source *source, char *bytes, int64_t size, int64_t *got);
  int64_t size, position;
  bool is_stream; /* it cannot go back or skip, and `size` is only the most that it can have */
  union {
    int descriptor;
    void *stream;
  };
  ty_checksum *checksum; /* of a file, or NULL */
} ty_source;

/* A regular file, whose descriptor the caller closes. */
ty_status ty_open_source(const char *path, ty_source *source);
ty_source ty_source_of(int descriptor, int64_t size);

static inline int64_t ty_bytes_left(const ty_source *source) { return source->size - source->position; }

/* Call this before allocating what a header promises. `what` names that part of the file. */
ty_status ty_check_holds(const ty_source *source, int64_t size, const char *what);
ty_status ty_read(ty_source *source, void *bytes, int64_t size, const char *what);
/* Reads the next `size` bytes of a file, or as many as it has, and stays where it is. */
ty_status ty_peek(const ty_source *file, void *bytes, int64_t size, int64_t *got);
/* All that is left, and then a zero, in memory that the caller may change and that lasts as long as the load. A word
 * may be read from anywhere in it, the zero included. */
enum { TY_PADDING_BYTES = sizeof(uint64_t) };
ty_status ty_read_rest(ty_source *source, char **bytes, int64_t *size);
/* Also makes a compressed source verify its checksum. */
ty_status ty_check_at_end(ty_source *source);
/* The error that errno stands for. */
ty_status ty_system_error(int code);

/* ---- signatures.c ---- */

enum { TY_SIGNATURE_BYTES = 8, TY_DEFLATE_BEST_RATIO = 1032 };

#define TY_STARTS_WITH(start, size, literal)                                                                           \
  ((size) >= (int64_t)sizeof(literal) - 1 && memcmp(start, literal, sizeof(literal) - 1) == 0)

/* Whether there are bytes, and all are printable ASCII or white space. */
bool ty_is_plain_text(const void *start, int64_t size);
/* What a file with that start is, such as "a web page", or NULL. Only the second knows JSON. */
const char *ty_recognise(const void *start, int64_t size);
const char *ty_recognise_any(const void *start, int64_t size);
bool ty_is_json_object(const uint8_t *start, int64_t size);
/* The error for a file that starts with other bytes than those of `expected`. */
ty_status ty_wrong_format(const char *expected, const void *start, int64_t size);
