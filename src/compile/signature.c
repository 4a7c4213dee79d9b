/* What the arguments of a run must have in common with those of the recording: every property that an operation looks
 * at, and the overlaps that the passes relied on. */
#include "compile/program.h"

#include <stdlib.h>
#include <string.h>

/* Alignment beyond TY_CONV_ALIGNMENT changes no operation's plan, so it is ignored. */
static int64_t alignment_of(const ty_tensor *tensor) {
  return (int64_t)1 << __builtin_ctzll((uintptr_t)ty_address(tensor) | TY_CONV_ALIGNMENT);
}

ty_status ty_add_argument(ty_program *program, const ty_tensor *argument) {
  int64_t span = ty_span(argument);
  TY_TRY(ty_add_array(program,
                      (ty_array){TY_ARGUMENT, ty_device_of(argument), span, argument->storage, ty_address(argument),
                                 .high = span, .is_pinned = argument->storage->location.pinned}));
  TY_APPEND(program, program->arguments, NULL);
  ty_tensor *noted = &program->arguments.items[program->arguments.count - 1];
  *noted = *argument;
  noted->offset = alignment_of(argument);
  return TY_OK;
}

/* ---- Overlap ---- */

static bool overlap(const ty_array *a, const char *address_of_a, const ty_array *b, const char *address_of_b) {
  uintptr_t start_a = (uintptr_t)address_of_a, start_b = (uintptr_t)address_of_b;
  return a->low < a->high && b->low < b->high && start_a + (uintptr_t)a->low < start_b + (uintptr_t)b->high &&
         start_b + (uintptr_t)b->low < start_a + (uintptr_t)a->high;
}

static bool are_tied(const ty_program *program, int first, int second) {
  TY_EACH(tie, program->ties)
    if ((tie->first == first && tie->second == second) || (tie->first == second && tie->second == first)) return true;
  return false;
}

static intptr_t distance(const char *from, const char *to) { return (intptr_t)((uintptr_t)to - (uintptr_t)from); }

ty_status ty_tie_arrays(ty_program *program, int first, int second) {
  ty_array *a = &program->arrays.items[first], *b = &program->arrays.items[second];
  if (first == second || !overlap(a, a->address, b, b->address) || are_tied(program, first, second)) return TY_OK;
  TY_APPEND(program, program->ties, first, second, distance(a->address, b->address));
  a->is_tied = b->is_tied = true;
  return TY_OK;
}

static bool can_share_memory(const ty_array *array) {
  return array->role == TY_ARGUMENT || (array->role == TY_CAPTURED && array->storage->location.external);
}

/* An address that lies in two arrays was recorded under just one of them. So if either is used or written, both count
 * as that. */
static void share_uses_among_ties(ty_program *program) {
  TY_EACH(tie, program->ties) {
    ty_array *a = &program->arrays.items[tie->first], *b = &program->arrays.items[tie->second];
    a->is_used = b->is_used = true;
    a->is_written = b->is_written = a->is_written || b->is_written;
  }
}

typedef struct {
  uintptr_t begin, end;
  int array;
} span;

static int compare_beginnings(const void *a, const void *b) {
  const span *x = a, *y = b;
  return x->begin != y->begin ? (x->begin > y->begin) - (x->begin < y->begin) : x->array - y->array;
}

/* In the order of their addresses, an array can overlap only those that start before it ends. */
static ty_status tie_neighbours(ty_program *program, span *spans) {
  const ty_array *arrays = program->arrays.items;
  span *end = spans;
  TY_EACH(index, program->outside) {
    const ty_array *array = &arrays[*index];
    uintptr_t start = (uintptr_t)array->address;
    if (array->is_used) *end++ = (span){start + (uintptr_t)array->low, start + (uintptr_t)array->high, *index};
  }
  qsort(spans, (size_t)(end - spans), sizeof *spans, compare_beginnings);
  for (const span *one = spans; one < end; one++)
    for (const span *other = one + 1; other < end && other->begin < one->end; other++) {
      const ty_array *a = &arrays[one->array], *b = &arrays[other->array];
      if ((can_share_memory(a) || can_share_memory(b)) && (a->is_written || b->is_written))
        TY_TRY(ty_tie_arrays(program, one->array, other->array));
    }
  return TY_OK;
}

ty_status ty_tie_written_arrays(ty_program *program) {
  share_uses_among_ties(program);
  span *spans = malloc(((size_t)program->outside.count + 1) * sizeof *spans);
  ty_status status = spans ? tie_neighbours(program, spans) : TY_NO_HOST_MEMORY();
  free(spans);
  return status;
}

/* ---- Checking ---- */

static bool have_same_strides(const ty_tensor *a, const ty_tensor *b) {
  for (int axis = 0; axis < ty_ndim(a); axis++)
    if (a->strides[axis] != b->strides[axis] && a->shape.sizes[axis] > 1) return false;
  return true;
}

static ty_status check_argument(const ty_tensor *recorded, const ty_array *array, const ty_tensor *given) {
  TY_TRY(ty_check_alive(given));
  if (!ty_same_shape(&given->shape, &recorded->shape))
    return TY_REFUSE("has shape %s, and had %s", ty_shape_text(&given->shape).text,
                     ty_shape_text(&recorded->shape).text);
  if (given->dtype != recorded->dtype)
    return TY_REFUSE("has dtype %s, and had %s", ty_dtype_name(given->dtype), ty_dtype_name(recorded->dtype));
  if (!ty_same_device(ty_device_of(given), array->device))
    return TY_REFUSE("is on %s, and was on %s", ty_device_name(ty_device_of(given)), ty_device_name(array->device));
  if (given->storage->location.pinned != array->is_pinned)
    return TY_REFUSE("is pinned in one call and not in the other");
  if (!have_same_strides(given, recorded)) return TY_REFUSE("has other strides");
  if (alignment_of(given) != recorded->offset) return TY_REFUSE("has another alignment");
  return given->read_only == recorded->read_only ? TY_OK : TY_REFUSE("is read-only in one call and not in the other");
}

static const char *address_in_run(const ty_program *program, const ty_tensor *const *arguments, int array) {
  return array < program->arguments.count ? ty_address(arguments[array]) : program->arrays.items[array].address;
}

static bool keeps_ties(const ty_program *program, const ty_tensor *const *arguments) {
  TY_EACH(tie, program->ties) {
    const char *first = address_in_run(program, arguments, tie->first);
    if (distance(first, address_in_run(program, arguments, tie->second)) != tie->distance) return false;
  }
  return true;
}

static bool has_new_overlap(const ty_program *program, const ty_tensor *const *arguments, int index) {
  const ty_array *argument = &program->arrays.items[index];
  const char *address = ty_address(arguments[index]);
  if (!argument->is_used || address == argument->address) return false;
  TY_EACH(other, program->outside) {
    const ty_array *array = &program->arrays.items[*other];
    if (*other != index && array->role != TY_RESULT && array->is_used && (array->is_written || argument->is_written) &&
        overlap(argument, address, array, address_in_run(program, arguments, *other)) &&
        !are_tied(program, index, *other))
      return true;
  }
  return false;
}

static bool has_external_memory(const ty_program *program, const ty_tensor *const *arguments) {
  TY_EACH(index, program->outside) {
    const ty_array *array = &program->arrays.items[*index];
    if (array->role == TY_RESULT) continue;
    if ((array->role == TY_ARGUMENT ? arguments[*index]->storage : array->storage)->location.external) return true;
  }
  return false;
}

/* Only external memory can overlap an argument that has its storage to itself. That spares most of the pairs. */
static bool overlaps_alike(const ty_program *program, const ty_tensor *const *arguments) {
  bool is_any_external = has_external_memory(program, arguments);
  for (int i = 0; i < program->arguments.count; i++)
    if ((is_any_external || arguments[i]->storage->references > 1) && has_new_overlap(program, arguments, i))
      return false;
  return keeps_ties(program, arguments);
}

ty_status ty_check_signature(const ty_program *program, const ty_tensor *const *arguments, int count) {
  if (program->stage < TY_FINISHED) return TY_REFUSE("the program is not finished");
  if (count != program->arguments.count) return TY_REFUSE("the number of tensors has changed");
  for (int i = 0; i < count; i++)
    if (check_argument(&program->arguments.items[i], &program->arrays.items[i], arguments[i]) != TY_OK)
      return TY_REFUSE("tensor %d among the arguments %s", i + 1, ty_error_message());
  if (ty_cuda_selected().device != program->current_gpu) return TY_REFUSE("the current GPU has changed");
  if (ty_tf32_allowed() != program->allows_tf32) return TY_REFUSE("allow_tf32 has changed");
  return overlaps_alike(program, arguments) ? TY_OK : TY_REFUSE("the arguments share memory in another way");
}
