/* The Lua module tycho.core. A function is a row and a body, and one trampoline (call.c) calls them all. The build
 * writes those of the operations from their declarations; the rest are written here.
 *
 * Any Lua allocation can run a finalizer, and that can free an operand. So a pointer from a reader is good only until
 * the next allocation: a body allocates first, or reads again. Options are gathered before the body starts,
 * and lists are read raw, so no reader runs Lua. */
#pragma once

#include "base/dtype.h"
#include "compile/compile.h"
#include "tycho_lua.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdatomic.h>

#define TRY(expression)                                                                                                \
  do {                                                                                                                 \
    ty_status tried = (expression);                                                                                    \
    if (tried != TY_OK) return tried;                                                                                  \
  } while (0)

#define CPU ((ty_device){TY_CPU, 0})

/* ---- What each Lua state has of its own ---- */

typedef struct {
  size_t live;     /* bytes in use after the last full collection, or the fewest since */
  size_t due;      /* bytes in use at which to collect */
  size_t floor;    /* below this many, garbage is not worth a collection */
  size_t patience; /* garbage may grow to this many halves of what is live */
} byte_account;

typedef struct {
  byte_account bytes[2]; /* by ty_device_kind */
  int64_t handles;       /* objects not yet released */
  int64_t live_handles;  /* how many of those the last collection left */
  int64_t batch, handles_due;
  size_t least_cpu_bytes;               /* in use since the last early collection */
  double early_savings;                 /* the seconds that recent early collections have saved, beside a large heap */
  size_t early_pause, early_pause_left; /* in bytes of results */
  int64_t minor_count, full_count;
  int64_t strain;        /* rises with each costly collection of large tensors, and falls with the others */
  double seconds;        /* spent in all */
  double full_ended_at;  /* the time of the last full collection */
  double large_ended_at; /* and of the last one for large tensors */
} collector;

typedef struct {
  collector collector;
  int64_t open_guards, open_autocasts;
  bool prefers_float64;        /* outside any block of ty.use_dtype */
  int64_t dtype_settings;      /* the open ones of those blocks, and one more if it does */
  bool is_guarding;            /* a call has selected a guard's GPU or stream, and not yet put back */
  ty_cuda_selection unguarded; /* the thread's own */
  unsigned permissions;
  ty_budget *budget;         /* or NULL */
  const ty_tensor *arriving; /* from the host, for the length of ty_lua_push_tensor */
  bool in_scope, tracing, closed;
  bool taping;             /* a gradient is being taken, and calls go by way of tape.c */
  int open_journals;       /* for checkpoints, which need to see the untaped calls too */
  bool in_library;         /* a function written in Lua is running, and will put its own name to any error */
  bool has_open_recording; /* even while it is paused, and `recording` is NULL */
  ty_program *recording;   /* of the function that is being compiled, or NULL */
  uint64_t recording_count;
  lua_State *tapes; /* its stack has each open tape's table of tracked alias groups, which is read with no allocation */
} module_state;

/* ---- Objects: every userdata that a script sees ---- */

typedef struct object object;
typedef struct guard guard;

typedef struct {
  const char *noun;   /* names its metatable, and `self` among parameters */
  const char *phrase; /* for errors */
  void (*release)(object *self);
} object_kind;

/* A frozen tensor and a buffer are no parameters: they get no gradient and no update. */
enum { PLAIN, FROZEN, BUFFER };

struct object {
  const object_kind *kind;
  module_state *state;
  union { /* NULL once it is freed */
    void *pointer;
    ty_tensor *tensor;
    ty_arena *arena;
    ty_generator *generator;
    ty_synced *synced;
    ty_stream *stream;
    ty_event *event;
    const ty_kernel *kernel;
    guard *guard;
  };
  bool released, charged;
  uint8_t role;
  uint32_t keeps; /* how often `keep` has been called */
};

extern const object_kind tensor_kind, shape_kind, arena_kind, buffer_kind, generator_kind, synced_kind, stream_kind,
    event_kind, kernel_kind, guard_kind, profile_kind, watcher_kind, contents_kind, program_kind, recording_kind,
    journal_kind, autocast_kind, dtype_block_kind, json_kind, encoder_kind, download_kind;

/* ---- Functions ---- */

typedef struct call call;

enum {
  ANY_TABLES = 1,     /* the named fields of its tables are not options */
  OPTIONS_APART = 4,  /* they are, but only in a table after its parameters */
  RUNS_LUA = 2,       /* other coroutines may run before it returns, and the tape follows the calls that it makes */
  UNTAPED = 8,        /* no gradient passes through it. Without this, RUNS_LUA or a declaration, the tape refuses it. */
  TAKES_HALF = 16,    /* under autocast, its arguments are cast to the dtype in force */
  TAKES_FLOAT32 = 32, /* or to float32 */
  TAKES_WIDEST = 64   /* or to float32 if one of them has it */
};

/* A call gives the option `out` if that is set, or the object that it `makes`, or its first argument if its name ends
 * in "_", or else whatever the body pushed. After TY_OUT_OF_MEMORY the body runs again from the start. */
typedef struct {
  const char *name; /* "__name" is a metamethod */
  ty_status (*body)(call *c);
  const char *parameters; /* "tensor dim? sizes...". If the first is named for the object's kind, it is `self`. */
  const char *options;    /* "keepdim out", or NULL */
  const object_kind *makes;
  int variant; /* for rows that share a body */
  int flags;
  lua_CFunction shortcut;             /* takes the commonest calls by itself, and leaves the others to the trampoline */
  const char *module, *declared_name; /* of its declaration, or NULL */
} function_row;

/* A row as one Lua state has it. */
typedef struct {
  function_row row;
  const char *title; /* starts its errors */
  module_state *state;
  const object_kind *self_kind;
  const ty_op *op;
  int required, listed, option_count;
  bool variadic, gives_self, is_metamethod;
} function;

enum { FUNCTION_UPVALUE = 1, TENSOR_METATABLE_UPVALUE, EXTRA_UPVALUE };

/* The stack holds the arguments, padded with nil to the parameters listed, then a name and a value for each option. */
struct call {
  lua_State *L;
  const function *function;
  module_state *state;
  int count;                      /* of arguments given */
  int options_start, options_end; /* the options lie above the first and end at the second */
  int top;                        /* what the body pushes lies above this */
  int list;                       /* the argument whose entries are being read, to name in errors */
  uint32_t initials;              /* a bit for the first two letters of each option given */
  object *self, *made;
  bool traced, is_outermost;
  ty_program *was_recording;
  guard *guard;
  ty_cuda_selection unguarded;
};

/* ---- call.c ---- */

int trampoline(lua_State *L);
bool is_in_finalizer(lua_State *L);
/* The same, whether or not autocast is on. */
int call_uncast(lua_State *L);
/* And whether or not a gradient is being taken. */
int call_untaped(lua_State *L);
/* Its two halves: sorting the arguments, and running the body. The second gives the number of results. */
void begin_call(call *c, lua_State *L, const function *called);
int finish_call(call *c);
__attribute__((format(printf, 2, 3))) _Noreturn void refuse(call *c, const char *format, ...);
/* Raises the engine's error at once, where collecting would not help. */
void must(call *c, ty_status status);
/* Refuses to make a result of that many bytes in Lua's heap if the machine cannot hold it. */
void check_room(call *c, double bytes);
/* Calls the first argument with the others, and leaves all results. If that fails, the to-be-closed slot at `closing`
 * is closed before a script can go on. */
void call_first_argument(call *c, int closing);
/* Calls the running C function again with its arguments, and gives what lua_pcall gives. A setting of the thread needs
 * this, or an error would leave it selected for the host and for other states. */
int call_again_protected(lua_State *L);

/* ---- options.c ---- */

/* An index at which every reader finds nothing. */
#define ABSENT lua_upvalueindex(255)

void arrange_arguments(call *c);
int find_option(const call *c, const char *name);

static inline uint32_t initial_bit(const char *name) { return (uint32_t)1 << ((name[0] + name[1]) & 31); }

/* The index of an option's value, or ABSENT. */
static inline int option(const call *c, const char *name) {
  return c->initials & initial_bit(name) ? find_option(c, name) : ABSENT;
}

_Noreturn void refuse_surplus(call *c, int index);

/* ---- arguments.c. Readers take the index of an argument, an option or a list's entry, and raise if it is wrong. ----
 */

typedef struct {
  char text[96];
} short_text;

short_text describe_value(lua_State *L, int index);
_Noreturn void refuse_value(call *c, int index, const char *expected);
_Noreturn void refuse_freed(call *c, const object_kind *kind);

static inline bool is_given(const call *c, int index) { return index != ABSENT && lua_type(c->L, index) > LUA_TNIL; }

static inline void *self_of(call *c) {
  if (!c->self->pointer) refuse_freed(c, c->self->kind);
  return c->self->pointer;
}

static inline ty_tensor **result_of(const call *c) { return c->made ? &c->made->tensor : NULL; }

static inline int64_t integer_at(call *c, int index) {
  int is_whole = 0;
  lua_Integer value = lua_type(c->L, index) == LUA_TNUMBER ? lua_tointegerx(c->L, index, &is_whole) : 0;
  if (!is_whole) refuse_value(c, index, "an integer");
  return value;
}

void *object_at(call *c, int index, const object_kind *kind);
void *optional_object_at(call *c, int index, const object_kind *kind);
ty_tensor *tensor_at(call *c, int index);
ty_tensor *out_of(call *c);
int64_t integer_or(call *c, int index, int64_t otherwise);
int64_t count_at(call *c, int index);
double real_at(call *c, int index);
double real_or(call *c, int index, double otherwise);
/* A number that is not negative. */
double magnitude_at(call *c, int index);
bool boolean_at(call *c, int index);
bool flag_option(call *c, const char *name);
/* The position, from 0, of the string among the others. */
#define CHOICE_AT(c, index, ...) choice_at(c, index, (const char *const[]){__VA_ARGS__, NULL})
int choice_at(call *c, int index, const char *const *choices);
const char *bytes_at(call *c, int index, size_t *length);
const char *text_at(call *c, int index);
bool to_scalar(lua_State *L, int index, ty_scalar *scalar);
ty_scalar scalar_at(call *c, int index);
ty_scalar number_at(call *c, int index);
ty_operand operand_at(call *c, int index);
ty_dtype dtype_at(call *c, int index);
ty_dtype dtype_option(call *c, ty_dtype otherwise);
ty_device device_option(call *c, ty_device otherwise);
/* A GPU's number, or TY_CURRENT_GPU for nil. */
int gpu_at(call *c, int index);

#define PLACE_OPTIONS "device pinned allocator"
/* Where those options put a new tensor. */
ty_arena *arena_option(call *c, ty_device otherwise);

int64_t list_length(call *c, int index);
/* Refuses a table within an argument that has keys beside its `length` entries. */
void check_is_list(call *c, int index, int64_t length, const char *what);
int64_t integer_in(call *c, int list, int64_t position);
/* A list of integers, or one alone, or, for a parameter with "...", all the arguments from there on. */
ty_shape shape_at(call *c, int index);

typedef struct {
  int64_t both[2];
} pair;

/* A list of two integers, or one that stands for both. */
pair pair_at(call *c, int index);

typedef struct {
  const ty_tensor **items;
  int count;
} tensor_list;

/* Allocates, so call it before any other reader. */
tensor_list tensor_list_at(call *c, int index);
/* Checks a list of tensors or, for a parameter with "...", all the arguments from there on. */
void check_tensors_at(call *c, int index);

/* Pushes it as it was given. Those of a parameter with "..." come as one list. */
void push_argument(call *c, int index);
static inline void push_dtype(lua_State *L, ty_dtype dtype) { lua_pushstring(L, ty_dtype_name(dtype)); }

static inline void push_scalar(lua_State *L, ty_scalar scalar) {
  switch (scalar.kind) {
  case TY_SCALAR_BOOLEAN: lua_pushboolean(L, scalar.integer != 0); break;
  case TY_SCALAR_INTEGER: lua_pushinteger(L, scalar.integer); break;
  case TY_SCALAR_FLOAT: lua_pushnumber(L, scalar.real); break;
  case TY_SCALAR_COMPLEX:
    lua_pushnumber(L, scalar.real);
    lua_pushnumber(L, scalar.imaginary);
    break;
  case TY_SCALAR_STRING: lua_pushlstring(L, scalar.bytes, scalar.length);
  }
}

void set_integer_field(lua_State *L, const char *name, int64_t value);
void set_string_field(lua_State *L, const char *name, const char *value);

/* ---- objects.c ---- */

/* NULL for anything else. It goes by what the userdata holds, as a script can change a metatable. */
static inline object *to_object(lua_State *L, int index, const object_kind *kind) {
  object *found = lua_touserdata(L, index);
  return found && lua_rawlen(L, index) == sizeof *found && found->kind == kind ? found : NULL;
}

/* It writes through `operand`, as copying a struct that was just filled stalls the processor. */
static inline void read_operand(call *c, int index, ty_operand *operand) {
  const object *found = to_object(c->L, index, &tensor_kind);
  if (found && !found->tensor) refuse_freed(c, &tensor_kind);
  *operand = (ty_operand){found ? found->tensor : NULL};
  if (!found && !to_scalar(c->L, index, &operand->scalar)) refuse_value(c, index, "a tensor or a number");
}

module_state *open_state(lua_State *L);
const object_kind *kind_of(lua_State *L, int index);
/* Sets the kind's metatable up, and pushes the table for its methods. */
void open_kind(lua_State *L, const object_kind *kind);
extern const object_kind *const all_kinds[];
void push_weak_table(lua_State *L);
/* Pushes an object that holds nothing yet, so that no error can leak what it is then given. */
object *push_object(call *c, const object_kind *kind);
object *push_unscoped_object(call *c, const object_kind *kind);
static inline ty_tensor **push_result(call *c) { return &push_object(c, &tensor_kind)->tensor; }
void release_object(object *self);
void release_tensor(object *self);
ty_status free_self(call *c);
ty_status hold_the_same(call *c);

/* ---- descriptions.c ---- */

/* Pops the text that push_description, as a __tostring, is to give for the object that the call makes. */
void describe_made(call *c);
ty_status push_description(call *c);
ty_status push_freed_text(call *c);
/* A table that prints its fields. */
void push_record(lua_State *L, int field_count);
void push_record_metatable(lua_State *L);

/* ---- limits.c: what a host lets a script do ---- */

/* About what the engine keeps for a handle, outside any arena. */
enum { HANDLE_BYTES = 512 };

extern atomic_bool some_state_has_budget;

/* Whether this thread's allocations would be charged to anything but the state's own budget. */
static inline bool is_off_budget(const module_state *state) {
  return atomic_load_explicit(&some_state_has_budget, memory_order_relaxed) && ty_budget_selected() != state->budget;
}

/* Calls the running C function again, with that put right. */
int call_on_budget(lua_State *L, module_state *state);
void give_budget(module_state *state, ty_budget *budget);
void charge_handle(call *c, object *made);
void need_permission(call *c, unsigned permission);
ty_status refuse_files(call *c);

/* ---- lua_bodies.c ---- */

/* Replaces the value on top of the stack by what that function makes of it. `subject`, or NULL, starts its error. */
void convert_in_lua(call *c, const char *module, const char *name, const char *subject);

/* ---- blocks.c ---- */

/* Puts the object that the call makes on this coroutine's stack. It is open once it has a pointer. */
void begin_block(call *c);
/* The pointer of this coroutine's innermost open object of that kind, or NULL. One must be open in some coroutine. */
void *innermost_block(lua_State *L, const object_kind *kind);

/* ---- autocast.c. TY_DEFAULT_DTYPE says that it is off. ---- */

void open_autocast(lua_State *L, int methods);
/* Stands in for the trampoline while an autocast is open, for a function whose arguments it casts. */
int call_autocast(lua_State *L, const function *called);
/* That of this coroutine. */
ty_dtype autocast_setting(lua_State *L, const module_state *state);
/* That which this call is to follow. */
ty_dtype autocast_of(call *c);
/* Float32 if this call is to give that for a half tensor. */
ty_dtype widened_by_autocast(call *c, const ty_tensor *tensor);
void push_autocast(lua_State *L, ty_dtype dtype);

/* ---- default_dtype.c ---- */

/* That of this coroutine. */
ty_dtype default_dtype_of(lua_State *L, const module_state *state);
/* Whether the call may need that, and this thread has another. */
bool is_off_default_dtype(lua_State *L, const function *called);
/* Calls the running C function again, with that put right. */
int call_with_default_dtype(lua_State *L, const module_state *state);

/* ---- embedded.c, hosts.c ---- */

ty_status push_sources(call *c);
void open_host_functions(lua_State *L, module_state *state);

/* ---- collector.c ---- */

double monotonic_seconds(void);
void open_collector(collector *self);
void collect_if_due(lua_State *L, collector *self);
/* Makes room after the failure of that attempt, counted from 1, or says that there is nothing left to try. */
bool make_room(lua_State *L, collector *self, int attempt);

/* ---- Shared by the subjects ---- */

/* Adds the tensor on top of the stack to the current scope. */
void join_scope(call *c);
/* Takes the tensor out of the current scope, and says whether it was there. */
bool leave_scope(call *c, int index);
/* Frees the tensors of the current scope, which goes on, and pushes their number. */
ty_status sweep_scope(call *c);
/* Stands in for the trampoline while a gradient is being taken. */
int call_taped(lua_State *L, const function *called);
/* Meanwhile, pushes a cast of the tensor on top of the stack if the tape keeps one for it, and says whether it does. */
bool push_shared_cast(lua_State *L, module_state *state, ty_dtype dtype);
/* Whether the value is a tensor that depends on the parameters of a gradient that is being taken. */
bool is_on_a_tape(lua_State *L, int index);
/* The same within the body of a call, for which the tape has been switched off. */
bool is_tracked_by_a_tape(const call *c, int index);
ty_cuda_selection *selection_of(guard *self);
/* NULL if the call has no such option. */
ty_generator *generator_option(call *c);
void push_shape(lua_State *L, const ty_shape *shape);
void push_dtype_traits(lua_State *L);
void push_location(lua_State *L, ty_location location);
ty_status push_bytes(call *c);
ty_status push_tensor_names(call *c);
ty_status push_stored_rows(call *c);
ty_status push_data_pointer(call *c);
/* Fills `result` from the nested table or value at `index`. `staging` is an empty tensor object. */
ty_status tensor_from_lua(call *c, int index, ty_dtype dtype, ty_arena *arena, object *staging, ty_tensor **result);
/* The shortcut for a tensor and its positions. */
int get_element(lua_State *L);

/* ---- module.c ---- */

/* Pushes tycho.core, and says whether it is new. If it is not, the state keeps the terms that it has. */
__attribute__((visibility("default"))) bool ty_lua_open_core(lua_State *L, unsigned permissions, ty_budget *budget);
/* Fills in all that follows from the row. */
void prepare_function(function *self, const function_row *row, module_state *state, const object_kind *owner);
/* Room for that many functions, for as long as the Lua state lives. */
function *new_functions(lua_State *L, int count);

extern const function_row generator_functions[], generator_methods[], query_functions[], indexing_methods[],
    ordering_methods[], scope_functions[], lifetime_methods[], shape_functions[], shape_methods[], arena_functions[],
    arena_methods[], memory_functions[], buffer_functions[], buffer_methods[], synced_functions[], synced_methods[],
    gpu_functions[], guard_functions[], guard_methods[], stream_functions[], stream_methods[], event_methods[],
    kernel_functions[], kernel_methods[], system_functions[], file_functions[], profiling_functions[],
    profile_methods[], internal_functions[], lua_body_functions[], optim_functions[], compiling_functions[],
    recording_methods[], signature_functions[], tracing_functions[], fingerprint_functions[], table_functions[],
    tape_functions[], watcher_methods[], layout_functions[], journal_functions[], journal_methods[], tree_functions[],
    autocast_functions[], autocast_methods[], default_dtype_functions[], dtype_block_methods[], role_functions[],
    json_functions[], encoder_functions[], hub_functions[], download_methods[];
