/* A program is a list of steps, each a backend's plan. The addresses in those are virtual: the number of an array and
 * an offset into it. So the passes can tell from a plan what it touches, and a run can put each array anywhere. */
#pragma once

#include "compile/compile.h"
#include "core/recorder.h"

#define TY_LIST(type)                                                                                                  \
  struct {                                                                                                             \
    type *items;                                                                                                       \
    int count, capacity;                                                                                               \
  }

#define TY_EACH(item, list)                                                                                            \
  for (__typeof__(&*(list).items) item = (list).items; item && item < (list).items + (list).count; item++)

/* ---- Arrays ---- */

enum { TY_OFFSET_BITS = 40, TY_MOST_ARRAYS = 1 << 20, TY_MOST_STEPS = 200000 };

/* Far above any real address. */
#define TY_VIRTUAL_BASE ((uintptr_t)1 << 62)

static inline char *ty_virtual(int array, int64_t offset) {
  return (char *)(TY_VIRTUAL_BASE + ((uintptr_t)array << TY_OFFSET_BITS) + (uintptr_t)offset);
}
static inline bool ty_is_virtual(const void *address) { return (uintptr_t)address >= TY_VIRTUAL_BASE; }
static inline int ty_array_at(const void *address) {
  return (int)(((uintptr_t)address - TY_VIRTUAL_BASE) >> TY_OFFSET_BITS);
}
static inline int64_t ty_offset_at(const void *address) {
  return (int64_t)((uintptr_t)address & (((uintptr_t)1 << TY_OFFSET_BITS) - 1));
}

typedef enum {
  TY_INTERMEDIATE, /* a part of its device's workspace */
  TY_RESULT,       /* made anew for each run */
  TY_ARGUMENT,     /* the span of one; these come first */
  TY_CAPTURED      /* a whole storage, which the program holds */
} ty_role;

typedef struct {
  ty_role role;
  ty_device device;
  int64_t bytes;
  ty_storage *storage;  /* held if it is captured or a placeholder; otherwise that of the latest run */
  char *address;        /* in the latest run, or in the recording */
  uint64_t alias_group; /* likewise */
  ty_arena *arena;      /* that the recording asked for */
  int64_t low, high;    /* the bytes that operations were given */
  int64_t offset;       /* in the workspace */
  int touch;            /* its index in the `touches` of the segment being built, if it is there */
  bool is_used, is_written;
  bool is_pinned; /* of an argument */
  bool is_tied;   /* to others, any of which may share memory with it */
  bool has_moved; /* since the run before */
} ty_array;

/* Two arrays whose overlap affected the recording. They must be the same distance apart in every run. */
typedef struct {
  int first, second;
  intptr_t distance;
} ty_tie;

/* A tensor over an array. Its storage is unused, and its offset counts from the start of the array. */
typedef struct {
  int array;
  ty_tensor view;
} ty_array_view;

/* ---- Steps ---- */

typedef struct {
  char *to, *from;
  int64_t bytes;
} ty_transfer_plan;

typedef struct {
  const ty_kernel *kernel;
  ty_launch launch;
  uint64_t arguments[TY_MAX_KERNEL_PARAMETERS];
} ty_kernel_plan;

typedef struct {
  const char *elements;
  ty_inspector *inspector;
  _Alignas(max_align_t) char context[TY_INSPECTION_BYTES];
} ty_inspection_plan;

/* An operation that chooses its work by values. The arrays after its operands take its one or two results. */
typedef struct {
  const ty_op *op;
  int operand_count, count;
  struct {
    char *data; /* NULL if it is empty */
    ty_dtype dtype;
    ty_shape shape;
  } arrays[TY_MOST_DEFERRED_TENSORS];
  _Alignas(max_align_t) char arguments[TY_INSPECTION_BYTES];
} ty_deferral_plan;

/* The backends' plans come first, so a step of one has the number of its ty_plan_kind. */
#define TY_ALL_PLANS(X) TY_PLANS(X) X(transfer) X(kernel) X(inspection) X(deferral)

typedef enum {
#define X(name) TY_STEP_##name,
  TY_ALL_PLANS(X)
#undef X
} ty_step_kind;

typedef union {
#define X(name) ty_##name##_plan name;
  TY_ALL_PLANS(X)
#undef X
} ty_any_plan;

/* One address in a plan, and the bytes of its array that the step may touch through it. */
typedef struct {
  int at; /* bytes into the plan */
  int array;
  int64_t begin, end;
  bool reads, writes;
} ty_use;

typedef struct {
  ty_step_kind kind;
  ty_device device;
  const char *name;  /* of the operation */
  int recomputation; /* how many had begun when it was recorded */
  bool can_fault;    /* see ty_operand_list */
  bool stays_out_of_graphs;
  ty_any_plan *plan; /* only `plan_bytes` of it are there; NULL once the step has been dropped */
  size_t plan_bytes;
  TY_LIST(ty_use) uses; /* in the block of the plan */
  int64_t scratch_bytes, scratch_offset;
} ty_step;

typedef struct {
  ty_generator *generator;
  ty_generator_event event;
  uint64_t seed, number;     /* of a draw, as the latest run took it */
  ty_generator_state before; /* that run's seeding */
} ty_generator_use;

/* ---- Running ---- */

typedef struct {
  ty_device device;
  int64_t bytes;
  ty_tensor *memory; /* between runs, only if a graph has its address */
} ty_workspace;

typedef struct {
  int array;
  bool writes;
} ty_touch;

/* Neighbouring steps on one device that are queued together, as one CUDA graph or one by one. */
typedef struct {
  int first, count;
  TY_LIST(ty_touch) touches; /* but for intermediates */
  bool wants_graph;
  void *graph;
} ty_graph_segment;

/* The first run loads the kernels and shows what scratch each step takes. Graphs come with the second. */
typedef enum { TY_RECORDING, TY_BROKEN, TY_FINISHED, TY_HAS_RUN, TY_SETTLED } ty_program_stage;

struct ty_program {
  ty_program_stage stage;
  TY_LIST(ty_array) arrays;
  TY_LIST(int) outside; /* the arrays that are not intermediates */
  void *captured;       /* a search tree of those that are captured, by storage */
  TY_LIST(ty_step) steps;
  TY_LIST(ty_generator_use) generator_uses;

  /* What a run must have in common with the recording. */
  TY_LIST(ty_tensor) arguments; /* their `offset` is their alignment */
  TY_LIST(ty_tie) ties;
  int current_gpu;
  bool allows_tf32;

  TY_LIST(ty_array_view) results;
  TY_LIST(ty_workspace) workspaces;
  TY_LIST(ty_graph_segment) segments;
  uint64_t graphs_thread;

  uint64_t first_argument_mark;
  bool is_incomplete; /* memory ran out where no error could be given */
  int recorded_steps, recomputations;
  ty_budget *budget;
  size_t charged;
};

/* ---- program.c ---- */

/* Memory that counts against the program's budget for as long as the program lives. */
ty_status ty_program_charge(ty_program *program, size_t bytes);
ty_status ty_make_room_in(ty_program *program, void *items, int count, int *capacity, size_t item_size);
/* Appends the value, or returns from the calling function. */
#define TY_APPEND(program, list, ...)                                                                                  \
  do {                                                                                                                 \
    TY_TRY(ty_make_room_in(program, &(list).items, (list).count, &(list).capacity, sizeof *(list).items));             \
    (list).items[(list).count] = (__typeof__(*(list).items)){__VA_ARGS__};                                             \
    (list).count++;                                                                                                    \
  } while (0)

/* The array that the tensor lies in, which is captured if it is new. */
ty_status ty_array_of(ty_program *program, const ty_tensor *tensor, int *array);
ty_status ty_add_array(ty_program *program, ty_array array);
/* Lets go of what the array holds. */
void ty_clear_array(ty_array *array);

static inline const ty_backend *ty_backend_of(ty_device device) {
  return device.kind == TY_CUDA ? &ty_gpu->compute : &ty_cpu_backend;
}

/* ---- record.c ---- */

/* This thread's, or NULL. */
ty_program *ty_program_in_recording(void);

/* ---- signature.c ---- */

ty_status ty_add_argument(ty_program *program, const ty_tensor *argument);
/* Does nothing unless one of them is an argument or external memory, and they overlap. */
ty_status ty_tie_arrays(ty_program *program, int first, int second);
/* Ties all that overlap where one is written. */
ty_status ty_tie_written_arrays(ty_program *program);
ty_status ty_check_signature(const ty_program *program, const ty_tensor *const *arguments, int count);

/* ---- steps.c ---- */

void ty_list_operands(ty_step_kind kind, ty_any_plan *plan, ty_operand_list *list);
size_t ty_plan_bytes(ty_step_kind kind, const ty_any_plan *plan);
/* Gives the step a copy of the plan in place of its own. */
ty_status ty_set_plan(const ty_program *program, ty_step *step, ty_step_kind kind, ty_any_plan *plan);
void ty_read_plan(const ty_step *step, ty_any_plan *plan);
void ty_drop_step(ty_step *step);
/* Closes the gaps that dropped steps have left. */
void ty_pack_steps(ty_program *program);

bool ty_uses_overlap(const ty_program *program, const ty_use *a, const ty_use *b);
/* Whether the two must keep their order. */
bool ty_steps_conflict(const ty_program *program, const ty_step *a, const ty_step *b);

static inline bool ty_writes_array(const ty_step *step, int array) {
  TY_EACH(use, step->uses)
    if (use->writes && use->array == array) return true;
  return false;
}

static inline bool ty_is_random(const ty_step *step) {
  if (step->kind == TY_STEP_distribution) return !ty_is_slope(step->plan->distribution.rule);
  return step->kind == TY_STEP_fill && step->plan->fill.rule >= TY_UNIFORM;
}

bool ty_writes_outside(const ty_program *program, const ty_step *step);

/* Whether it may do more than write its arrays, and so must never be dropped or moved. */
static inline bool ty_has_effects(const ty_step *step) {
  return step->kind == TY_STEP_kernel || step->kind == TY_STEP_inspection || step->kind == TY_STEP_deferral;
}

/* ---- The passes, in their order ---- */

/* simplify.c */
ty_status ty_simplify_maps(ty_program *program);
ty_status ty_drop_repeated_steps(ty_program *program);
ty_status ty_drop_dead_steps(ty_program *program);
/* channels_last.c */
ty_status ty_put_channels_last(ty_program *program);
/* inline.c */
ty_status ty_inline_outer_results(ty_program *program);
/* simplify.c again */
ty_status ty_put_host_steps_first(ty_program *program);
/* losses.c */
ty_status ty_simplify_losses(ty_program *program);
/* copies.c */
ty_status ty_drop_copies(ty_program *program);
/* ropes.c */
ty_status ty_join_ropes(ty_program *program);
/* fuse.c */
ty_status ty_fuse_steps(ty_program *program);
/* pieces.c */
ty_status ty_read_sources_of_pieces(ty_program *program);
/* simplify.c again */
ty_status ty_finish_plans(ty_program *program);
/* workspace.c: gives each intermediate, and each step's scratch, a place. */
ty_status ty_plan_workspaces(ty_program *program);
ty_workspace *ty_workspace_on(const ty_program *program, ty_device device);

/* ---- graphs.c ---- */

ty_status ty_cut_into_segments(ty_program *program);
void ty_drop_segments(ty_program *program);
void ty_load_kernels(const ty_program *program);
/* Brings each segment that wants a graph up to this run's addresses and random numbers, or leaves it without one. */
ty_status ty_prepare_graphs(ty_program *program);

/* ---- run.c ---- */

/* Where the array is in this run. */
char *ty_address_of_array(const ty_program *program, int array);
/* For a running operation, whose scratch it uses. */
ty_status ty_queue_step(const ty_program *program, const ty_step *step, const ty_queue *queue);
ty_scratch_region ty_scratch_of(const ty_program *program, const ty_step *step);
