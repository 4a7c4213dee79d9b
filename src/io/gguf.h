/* .gguf: "GGUF", the version, the number of tensors, the metadata, an entry for each tensor, then their elements, each
 * aligned. Numbers are little-endian, and a string is its length in 8 bytes, then its bytes. */
#pragma once

#include "io/formats.h"

enum {
  TY_GGUF_MOST_HEADER_BYTES = 100000000,
  TY_GGUF_MOST_NAMES = 100000, /* of tensors, and of keys */
  TY_GGUF_LONGEST_NAME = 1023
};

/* ---- gguf_types.c: what the elements of a tensor can be ---- */

typedef struct {
  const char *name;
  enum { TY_GGUF_UNSUPPORTED, TY_GGUF_PLAIN, TY_GGUF_QUANTIZED } kind;
  ty_dtype dtype;
  ty_quantized_format format;
} ty_gguf_type;

/* Its name is NULL if the number is not known. */
ty_gguf_type ty_gguf_type_of(uint32_t number);
ty_status ty_gguf_number_of(const ty_weight *weight, uint32_t *number);

/* ---- gguf_header.c ---- */

/* Nothing says where a header ends, so it is read as far as it is gone through. */
typedef struct {
  ty_source *file; /* NULL if all of it is held */
  char *bytes;     /* the caller frees them, if there is a file */
  int64_t held, position;
} ty_gguf_header;

/* `bytes` may be NULL, to pass over them. */
ty_status ty_gguf_take(ty_gguf_header *header, void *bytes, uint64_t size);
ty_status ty_gguf_take_name(ty_gguf_header *header, char name[static TY_GGUF_LONGEST_NAME + 1]);

/* What the metadata says of the file itself. A file may be one part of a split model, counted from 0. */
typedef struct {
  int64_t alignment, part, parts, tensors_in_all;
} ty_gguf_facts;

/* Checks the metadata, which starts with the number of its keys. `loader`, unless NULL, gets all but the arrays. */
ty_status ty_gguf_take_metadata(ty_gguf_header *header, ty_loader *loader, ty_gguf_facts *facts);
