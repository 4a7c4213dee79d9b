/* Arrays that grow. Their memory is charged to the budget that is selected when they first get some. */
#pragma once

#include "base/base.h"

#include <string.h>

/* All zeros is an empty one. */
typedef struct {
  void *data;
  size_t size, room; /* in bytes */
  ty_budget *budget;
} ty_array;

#define TY_LENGTH(array, type) ((array).size / sizeof(type))
#define TY_PUSH(array, type, ...) ty_array_append(array, &(type){__VA_ARGS__}, sizeof(type))

/* Keeps the contents, and leaves any new bytes unset. */
ty_status ty_array_resize(ty_array *array, size_t size);
/* Replaces the contents by that many zero bytes. */
ty_status ty_array_zeros(ty_array *array, size_t size);
void ty_array_free(ty_array *array);

static inline ty_status ty_array_append(ty_array *array, const void *bytes, size_t size) {
  size_t end = array->size;
  if (size == 0) return TY_OK;
  if (end + size > array->room) TY_TRY(ty_array_resize(array, end + size));
  memcpy((char *)array->data + end, bytes, size);
  array->size = end + size;
  return TY_OK;
}

/* Bytes that belong to something else. */
typedef struct {
  const char *bytes;
  size_t length;
} ty_slice;

static inline ty_slice ty_slice_of(const ty_array *array) {
  return (ty_slice){array->data ? array->data : "", array->size};
}

static inline ty_slice ty_subslice(ty_slice text, size_t start, size_t end) {
  return (ty_slice){text.bytes + start, end - start};
}

static inline bool ty_starts_with(ty_slice text, ty_slice start) {
  return text.length >= start.length && memcmp(text.bytes, start.bytes, start.length) == 0;
}

/* The arguments of "%.*s", for an error. */
#define TY_EXCERPT(text) ty_excerpt_length(text), (text).bytes

static inline int ty_excerpt_length(ty_slice text) {
  size_t length = (size_t)ty_min((int64_t)text.length, 100);
  while (length > 0 && length < text.length && (text.bytes[length] & 0xc0) == 0x80) length--;
  return (int)length;
}
