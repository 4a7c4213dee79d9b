/* Errors, and the types that all parts share. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_BASE_H
#define TYCHO_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is declared between these two is exported, with C's linkage. */
#ifdef __cplusplus
#define TY_BEGIN_PUBLIC _Pragma("GCC visibility push(default)") extern "C" {
#define TY_END_PUBLIC                                                                                                  \
  }                                                                                                                    \
  _Pragma("GCC visibility pop")
#else
#define TY_BEGIN_PUBLIC _Pragma("GCC visibility push(default)")
#define TY_END_PUBLIC _Pragma("GCC visibility pop")
#endif

TY_BEGIN_PUBLIC

#define TY_MAX_DIMS 16
#define TY_MAX_GPUS 32

/* ---- Errors ---- */

typedef enum { TY_OK, TY_BAD_ARGUMENT, TY_OUT_OF_MEMORY, TY_DEVICE_ERROR, TY_FILE_ERROR } ty_status;

/* The cause of this thread's last failure, valid until its next one. */
const char *ty_error_message(void);
/* The TY_VERSION that the library was built with. */
const char *ty_version(void);

/* ---- Plain values ---- */

typedef enum {
  TY_DEFAULT_DTYPE = -1, /* asks a function to choose */
  TY_BOOL,
  TY_INT8,
  TY_INT16,
  TY_INT32,
  TY_INT64,
  TY_UINT8,
  TY_UINT16,
  TY_UINT32,
  TY_UINT64,
  TY_FLOAT16,
  TY_BFLOAT16,
  TY_FLOAT32,
  TY_FLOAT64,
  TY_STRING,
  TY_COMPLEX64, /* a float32 real part, then the imaginary one */
  TY_COMPLEX128
} ty_dtype;

const char *ty_dtype_name(ty_dtype dtype);
size_t ty_dtype_size(ty_dtype dtype);
ty_status ty_dtype_parse(const char *name, ty_dtype *dtype);

typedef enum { TY_CPU, TY_CUDA } ty_device_kind;

#define TY_CURRENT_GPU (-1)

typedef struct {
  ty_device_kind kind;
  int index; /* 0 for the CPU; a GPU's number or TY_CURRENT_GPU */
} ty_device;

const char *ty_device_name(ty_device device);
/* Reads "cpu", "cuda" or "cuda:N", and does not ask whether the device exists. */
ty_status ty_device_parse(const char *name, ty_device *device);

typedef struct {
  ty_device device;
  bool pinned;   /* host memory that a GPU reads and writes directly */
  bool external; /* not from an arena */
} ty_location;

typedef struct {
  int ndim;
  int64_t sizes[TY_MAX_DIMS];
} ty_shape;

/* Fails for a negative size, and for more elements than a tensor can have. */
ty_status ty_shape_numel(const ty_shape *shape, int64_t *numel);

typedef enum {
  TY_SCALAR_BOOLEAN,
  TY_SCALAR_INTEGER,
  TY_SCALAR_FLOAT,
  TY_SCALAR_STRING,
  TY_SCALAR_COMPLEX
} ty_scalar_kind;

/* One element outside a tensor. uint64 elements cross as integers, bit for bit. */
typedef struct {
  ty_scalar_kind kind;
  union {
    int64_t integer; /* 0 or 1 for a boolean */
    double real;
    const char *bytes; /* borrowed */
  };
  union {
    size_t length;    /* of a string */
    double imaginary; /* of a complex number */
  };
} ty_scalar;

typedef struct ty_tensor ty_tensor;
typedef struct ty_arena ty_arena; /* as an argument, NULL means the default one for the CPU */
typedef struct ty_generator ty_generator;
typedef struct ty_stream ty_stream;

/* A tensor, or the scalar if `tensor` is NULL. */
typedef struct {
  const ty_tensor *tensor;
  ty_scalar scalar;
} ty_operand;

TY_END_PUBLIC

#endif
