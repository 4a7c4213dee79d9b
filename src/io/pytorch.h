/* PyTorch's checkpoints. A pickle describes the tensors as views of storages, whose bytes lie beside it. */
#pragma once

#include "io/formats.h"
#include "io/pickle.h"

/* ---- pytorch_tensors.c ---- */

/* What a pickle says of a storage. */
typedef struct {
  const char *key;
  ty_encoding encoding; /* a vector of all its elements */
  bool can_load;        /* otherwise only the size of an element is known */
  int64_t first;        /* the element that tensors count their offsets from */
} ty_torch_storage;

/* A tensor, whose every element has been checked to lie within its storage. */
typedef struct {
  const char *key;
  ty_encoding encoding; /* of the storage's elements, as this tensor takes them */
  ty_shape shape;
  int64_t offset, strides[TY_MAX_DIMS];
  bool is_conjugate, is_negative;
} ty_torch_view;

bool ty_is_torch_storage(const ty_py *value);
ty_status ty_parse_torch_storage(const ty_py *value, ty_torch_storage *storage);
bool ty_is_torch_tensor(const ty_py *value);
ty_status ty_parse_torch_tensor(const ty_py *value, ty_torch_view *view);
/* Gives the call that makes a parameter's or a buffer's tensor, or the object that is in the way, or else the value. */
ty_py ty_unwrap_tensor(const ty_py *value);
/* Whether the global has a part in describing them. */
bool ty_is_part_of_tensors(const ty_py *global);
/* "float32" for the global torch.float32, and NULL for what is no dtype. */
const char *ty_torch_dtype_name(const ty_py *value);

/* ---- pytorch_objects.c ---- */

/* Turns an object such as an OrderedDict or a NumPy scalar into the plain value that it stands for, and leaves any
 * other as it is. The time and the memory that this takes go by the `count` of the result. */
ty_status ty_make_plain(ty_pickle *pickle, ty_py *value);
/* The value as bytes, or NULL if it is none. */
ty_status ty_take_bytes(ty_pickle *pickle, ty_py *value, const ty_py **bytes);
/* The error for a global or an object that does not load, with what to do about it. */
ty_status ty_refuse_object(const ty_py *value);
/* Refuses the first global that nothing which loads has a use for. */
ty_status ty_check_globals(const ty_pickle *pickle);

/* ---- pytorch_names.c: from nested containers to names ---- */

typedef struct {
  const char *name; /* NULL for a tensor that is alone */
  const ty_py *value;
} ty_torch_tensor;

/* Lists the tensors that are in `shard_names`, or with NULL those that the loader wants, and then also gives it the
 * plain values. The list lasts as long as the pickle, which took `size` bytes of the file. */
ty_status ty_list_torch_tensors(ty_loader *loader, json_t *shard_names, ty_pickle *pickle, int64_t size,
                                ty_torch_tensor **tensors, int64_t *count);

/* ---- pytorch_numpy.c ---- */

/* For ty_make_plain. Each leaves a call as it is, unless that makes numbers of a dtype that Tycho has. */
ty_status ty_make_numpy_scalar(ty_pickle *pickle, ty_py *call);
ty_status ty_make_numpy_array(ty_pickle *pickle, ty_py *call);
ty_status ty_add_numpy_array(ty_loader *loader, const ty_torch_tensor *tensor);
