/* The one point that every operation passes.
 *
 * ty_dispatch finds the device, refuses what no operation accepts, aligns the operands, orders the work against other
 * streams, and tells an interceptor or a recorder. So an operation is written as if there were one stream and only
 * aligned memory.
 *
 * An operation may call others. Every tensor made while it runs is a temporary, freed when it ends, on success or
 * failure; only those that it leaves in `job->result` and `job->further` live on. */
#pragma once

#include "core/scalar.h"
#include "core/tensor.h"

typedef struct ty_job ty_job;

enum {
  TY_TAKES_STRINGS = 1,
  /* It reads a 0-d CPU tensor on the host. For other operations, such a tensor is first copied to the device. */
  TY_TAKES_HOST_VALUES = 2,
  /* It touches no elements, or only through other operations, or orders its own access. So dispatch leaves its operands
   * as they are. */
  TY_UNMANAGED = 4,
  /* It moves almost no bytes, however large its tensors are. A profile needs to know. */
  TY_NO_TRAFFIC = 8,
  /* The host reads or writes elements itself, which cannot be recorded. */
  TY_NEEDS_VALUES = 16,
  /* Without this, complex numbers are refused as operands, as `out` and in ty_prepare_result. */
  TY_TAKES_COMPLEX = 32,
  TY_TAKES_ANY_DTYPE = TY_TAKES_STRINGS | TY_TAKES_COMPLEX
};

enum { TY_FURTHER_RESULTS = 3 };

struct ty_op {
  const char *name;
  ty_status (*run)(ty_job *job);
  int flags;
};

typedef struct {
  const ty_op *op;
  const ty_operand *operands;
  int operand_count;
  ty_tensor *out;
  bool in_place;                           /* `out` is required, and there is no other result */
  ty_arena *arena;                         /* for the result; NULL for the default arena of the operands' device */
  const void *arguments;                   /* the rest, in a struct of the operation's own */
  ty_tensor **further[TY_FURTHER_RESULTS]; /* where the results after the first go; NULL for one that is not wanted */
  int written;                             /* it changes that many of its first operands in place */
} ty_call;

/* A NULL handle gives an operand that is a string without bytes, which ty_dispatch refuses as a freed tensor. */
#define TY_TENSOR(handle)                                                                                              \
  {                                                                                                                    \
    .tensor = (handle), .scalar = { TY_SCALAR_STRING }                                                                 \
  }
#define TY_NUMBER(value)                                                                                               \
  { .scalar = (value) }
#define TY_OPERANDS(...)                                                                                               \
  .operands = (const ty_operand[]){__VA_ARGS__}, .operand_count = TY_COUNT_OF(((const ty_operand[]){__VA_ARGS__}))

/* Memory that is set aside for ty_scratch. What does not fit comes from the arena, unless the region `is_all`. */
typedef struct {
  char *data;
  int64_t bytes, taken;
  bool is_all;
} ty_scratch_region;

struct ty_job {
  const ty_call *call;
  const ty_operand *operands; /* the call's, or stand-ins for them */
  ty_tensor *out;             /* likewise */
  ty_device device;
  const ty_backend *backend;
  ty_stream *stream; /* NULL on the CPU */
  const ty_queue *queue;
  const char *blame; /* the name of the outermost operation */
  ty_tensor *result; /* if there is an `out` and this is not it, it is copied there */
  ty_tensor *further[TY_FURTHER_RESULTS];
  ty_tensor *temporaries;
  ty_scratch_region *scratch; /* or NULL */
  ty_job *parent;
};

ty_status ty_dispatch(const ty_call *call, ty_tensor **result);

static inline const ty_tensor *ty_input(const ty_job *job, int index) { return job->operands[index].tensor; }

/* A 0-d CPU tensor, which goes with any device. */
static inline bool ty_is_host_value(const ty_tensor *tensor) { return ty_ndim(tensor) == 0 && ty_is_on_cpu(tensor); }

/* For functions that look at a handle before they dispatch. */
static inline ty_status ty_check_alive(const ty_tensor *tensor) {
  return tensor ? ty_check_not_revoked(tensor) : TY_REFUSE("the tensor has been freed");
}

/* ---- For a running operation ---- */

ty_job *ty_running_job(void);

#define TY_SUPPORTS(job, name, plan)                                                                                   \
  (job)->backend->supports((job)->device, TY_PLAN_##name, (const ty_##name##_plan *){plan})

/* A contiguous temporary on the job's device. */
ty_status ty_temporary(const ty_job *job, const ty_shape *shape, ty_dtype dtype, ty_tensor **result);
/* Makes the handle a temporary of the running operation. */
ty_tensor *ty_adopt(ty_tensor *handle);
/* Uninitialised host memory that lasts as long as a temporary. It is never NULL, which qsort and memcpy forbid. */
ty_status ty_host_scratch(int64_t bytes, void *address);

/* Makes a view, or any tensor, the result. */
ty_status ty_return(ty_job *job, const ty_tensor *view);
/* Checks `out`, if there is one, against the result's shape and dtype. */
ty_status ty_check_out(const ty_job *job, const ty_shape *shape, ty_dtype dtype);
/* Sets `job->result` to a contiguous tensor that overlaps no operand: `out` if that will do. */
ty_status ty_prepare_result(ty_job *job, const ty_shape *shape, ty_dtype dtype);
/* Refuses a tensor that may not be written, and otherwise counts it as changed. */
ty_status ty_begin_write(const ty_tensor *tensor);

/* ---- Intercepting ---- */

/* Stands around each outermost operation of one thread: `proceed` runs it. Operations that an interceptor calls
 * itself do not come back to it. A program is recorded further in, at the plans: see core/recorder.h. */
typedef struct ty_interceptor {
  ty_status (*around)(struct ty_interceptor *interceptor, const ty_call *call, ty_tensor **result,
                      ty_status (*proceed)(const ty_call *call, ty_tensor **result));
} ty_interceptor;

/* Whether an interceptor or a recording must see each operation. */
bool ty_is_observed(void);
/* Returns the one it replaces. */
ty_interceptor *ty_set_interceptor(ty_interceptor *interceptor);
