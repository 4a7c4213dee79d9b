/* Runs a Fourier transform along one axis: see recipe.h. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/fft/kernels.h"

#include <stdatomic.h>
#include <string.h>

enum { CYCLES_PER_THREAD = 25000, ELEMENTS_PER_PIECE = 4096, PIECES_PER_THREAD = 8, CACHE_LINE = 64 };
/* A longer line is shared among the threads even if there are many, so that they do not each need a copy of it. */
enum { MOST_PRIVATE_BYTES = 4 << 20 };

/* Some threads that work on the same lines, and their memory. */
typedef struct {
  const ty_fft_plan *plan;
  const ty_fft_recipe *recipe;
  const ty_fft_kernels *kernels;
  int64_t threads;
  /* It starts with the matrix between the halves of a split. Then come the line of a convolution, an odd number of
   * reals as complex numbers, and each thread's room. */
  char *memory;
  int64_t padded_at, widened_at, rooms_at, room_bytes;
} team;

static int64_t bytes_of(const team *self, int64_t numbers) { return numbers * 2 * ty_size_of(self->plan->dtype); }

/* ---- Sharing a pass ---- */

typedef struct {
  const team *team;
  ty_fft_kernel *kernel;
  const ty_fft_pass *pass;
  int64_t count, piece;
  _Atomic int64_t next;
} shared_pass;

static void take_pieces(void *context, int64_t member, int64_t end) {
  shared_pass *shared = context;
  char *room = shared->team->memory + shared->team->rooms_at + member * shared->team->room_bytes;
  (void)end;
  for (int64_t begin; (begin = atomic_fetch_add(&shared->next, shared->piece)) < shared->count;)
    shared->kernel(shared->pass, begin, ty_min(begin + shared->piece, shared->count), room);
}

static void run_pass(const team *self, ty_fft_kernel *kernel, ty_fft_pass pass, int64_t count, int64_t piece) {
  pass.plan = self->plan, pass.recipe = self->recipe;
  if (self->threads == 1)
    kernel(&pass, 0, count, self->memory + self->rooms_at);
  else
    ty_parallel(self->threads, 1, take_pieces, &(shared_pass){self, kernel, &pass, count, piece});
}

static void on_bundles(const team *self, ty_fft_kernel *kernel, ty_fft_pass pass, int64_t count) {
  run_pass(self, kernel, pass, count, ty_ceil_div(count, self->threads * PIECES_PER_THREAD));
}

static void on_elements(const team *self, ty_fft_kernel *kernel, ty_fft_pass pass, int64_t count) {
  run_pass(self, kernel, pass, count, ELEMENTS_PER_PIECE);
}

#define PASS(source, target, ...) ((ty_fft_pass){.from = (source), .to = (target), __VA_ARGS__})

/* ---- One long line ---- */

static void run_split(const team *self, const char *from, char *to, bool is_inverse, double scale) {
  const ty_split_fft *split = &self->recipe->split;
  const ty_fft_kernels *kernels = self->kernels;
  on_bundles(self, kernels->transform_down, PASS(from, self->memory, is_inverse),
             ty_ceil_div(split->across.length, kernels->lanes));
  on_bundles(self, kernels->transform_across, PASS(self->memory, to, is_inverse, scale),
             ty_ceil_div(split->down.length, kernels->lanes));
}

static void run_convolution(const team *self, const char *from, char *to, bool is_inverse, double scale) {
  const ty_fft_recipe *recipe = self->recipe;
  int64_t length = recipe->length, padded_length = recipe->split.down.length * recipe->split.across.length;
  ty_fft_kernel *multiply = self->kernels->multiply;
  char *padded = self->memory + self->padded_at;
  on_elements(self, multiply, PASS(from, padded, is_inverse, 1, recipe->chirp), length);
  memset(padded + bytes_of(self, length), 0, (size_t)bytes_of(self, padded_length - length));
  run_split(self, padded, padded, false, 1);
  on_elements(self, multiply, PASS(padded, padded, is_inverse, 1, recipe->filter), padded_length);
  run_split(self, padded, padded, true, 1);
  on_elements(self, multiply, PASS(padded, to, is_inverse, scale, recipe->chirp), length);
}

static void transform_complex(const team *self, const char *from, char *to) {
  (self->recipe->method == TY_FFT_SPLIT ? run_split : run_convolution)(self, from, to, self->plan->is_inverse,
                                                                       self->plan->scale);
}

static void transform_reals(const team *self, const char *from, char *to) {
  int64_t reals = self->recipe->problem.length, bins = reals / 2 + 1;
  char *widened = self->memory + self->widened_at;
  if (reals % 2) {
    on_elements(self, self->kernels->widen, PASS(from, widened), reals);
    transform_complex(self, widened, widened);
    memcpy(to, widened, (size_t)bytes_of(self, bins));
    memset(to + bytes_of(self, 1) / 2, 0, (size_t)bytes_of(self, 1) / 2); /* the imaginary part of bin 0 */
  } else {
    transform_complex(self, from, to);
    on_elements(self, self->kernels->untangle, PASS(to, to), reals / 4 + 1);
  }
  if (self->plan->bins > bins) on_elements(self, self->kernels->mirror, PASS(to, to), (reals + 1) / 2);
}

static void transform_to_reals(const team *self, const char *from, char *to) {
  int64_t reals = self->recipe->problem.length;
  char *widened = self->memory + self->widened_at;
  if (reals % 2) {
    on_elements(self, self->kernels->mirror, PASS(from, widened), (reals + 1) / 2);
    transform_complex(self, widened, widened);
    on_elements(self, self->kernels->narrow, PASS(widened, to), reals);
  } else {
    on_elements(self, self->kernels->untangle, PASS(from, to, true), reals / 4 + 1);
    transform_complex(self, to, to);
  }
}

static void transform_line(const team *self, int64_t line) {
  const ty_fft_plan *plan = self->plan;
  const char *from = plan->input + line * ty_fft_reals_in(plan) * ty_size_of(plan->dtype);
  char *to = plan->output + line * ty_fft_reals_out(plan) * ty_size_of(plan->dtype);
  switch (plan->domains) {
  case TY_COMPLEX_TO_COMPLEX: transform_complex(self, from, to); break;
  case TY_REAL_TO_COMPLEX: transform_reals(self, from, to); break;
  case TY_COMPLEX_TO_REAL: transform_to_reals(self, from, to); break;
  }
}

/* ---- Memory ---- */

static int64_t aligned_bytes_of(const team *self, int64_t numbers) {
  return (int64_t)ty_round_up((size_t)bytes_of(self, numbers), CACHE_LINE);
}

static void lay_out_for_long_lines(team *self) {
  const ty_fft_recipe *recipe = self->recipe;
  const ty_bundle_fft *down = &recipe->split.down, *across = &recipe->split.across;
  int64_t lanes = self->kernels->lanes;
  int64_t padded = recipe->method == TY_FFT_CONVOLVED ? down->length * across->length : 0;
  int64_t widened = recipe->problem.is_real && recipe->problem.length % 2 ? recipe->length : 0;
  self->padded_at = aligned_bytes_of(self, ty_ceil_div(down->length, lanes) * lanes * across->length);
  self->widened_at = self->padded_at + aligned_bytes_of(self, padded);
  self->rooms_at = self->widened_at + aligned_bytes_of(self, widened);
  self->room_bytes = aligned_bytes_of(self, ty_max(ty_fft_room(down), ty_fft_room(across)) * lanes);
}

static int64_t bytes_of_team(const team *self) { return self->rooms_at + self->threads * self->room_bytes; }

/* For that many teams like this one. */
static ty_status take_memory(team *self, int64_t teams) {
  TY_TRY(ty_scratch(teams * bytes_of_team(self) + CACHE_LINE, &self->memory));
  self->memory += -(uintptr_t)self->memory % CACHE_LINE;
  return TY_OK;
}

/* ---- All lines ---- */

typedef struct {
  team alone;
  int64_t piece;
  _Atomic int64_t next;
} shared_lines;

static void take_lines(void *context, int64_t member, int64_t end) {
  shared_lines *shared = context;
  team own = shared->alone;
  own.memory += member * bytes_of_team(&own);
  (void)end;
  for (int64_t begin; (begin = atomic_fetch_add(&shared->next, shared->piece)) < own.plan->outer;)
    for (int64_t line = begin; line < ty_min(begin + shared->piece, own.plan->outer); line++)
      transform_line(&own, line);
}

static int64_t threads_for(double cycles, int64_t most) {
  return cycles < 2 * CYCLES_PER_THREAD ? 1 : ty_min(ty_min((int64_t)(cycles / CYCLES_PER_THREAD), most), ty_threads());
}

static ty_status transform_long_lines(team *self) {
  const ty_split_fft *split = &self->recipe->split;
  int64_t lines = self->plan->outer;
  int64_t apart = threads_for(self->recipe->cycles * (double)lines, lines);
  int64_t bundles = ty_ceil_div(ty_max(split->down.length, split->across.length), self->kernels->lanes);
  int64_t together = threads_for(self->recipe->cycles, bundles);
  lay_out_for_long_lines(self);
  if (apart >= together && bytes_of_team(self) <= MOST_PRIVATE_BYTES) {
    TY_TRY(take_memory(self, apart));
    int64_t piece = ty_ceil_div(lines, apart * PIECES_PER_THREAD);
    ty_parallel(apart, 1, take_lines, &(shared_lines){*self, piece});
    return TY_OK;
  }
  self->threads = together;
  TY_TRY(take_memory(self, 1));
  for (int64_t line = 0; line < lines; line++) transform_line(self, line);
  return TY_OK;
}

static ty_status transform_short_lines(team *self) {
  const ty_fft_plan *plan = self->plan;
  int64_t bundles = ty_fft_bundles(plan, self->kernels->lanes);
  self->threads = threads_for(self->recipe->cycles * (double)ty_fft_line_count(plan), bundles);
  self->room_bytes = aligned_bytes_of(self, ty_fft_room(&self->recipe->bundled) * self->kernels->lanes);
  TY_TRY(take_memory(self, 1));
  on_bundles(self, self->kernels->transform_lines, PASS(plan->input, plan->output, plan->is_inverse, plan->scale),
             bundles);
  return TY_OK;
}

/* Columns that are long or few are better transposed first. */
bool ty_cpu_supports_fft(const ty_fft_plan *plan) {
  bool fills_bundles = 2 * plan->inner >= ty_fft_kernels_for(plan->dtype)->lanes;
  return plan->axes == 1 && (plan->inner == 1 || (fills_bundles && ty_can_bundle_fft(plan->lengths[0])));
}

ty_status ty_cpu_fft(const ty_queue *queue, const ty_fft_plan *plan) {
  const ty_fft_kernels *kernels = ty_fft_kernels_for(plan->dtype);
  ty_fft_problem problem = {plan->dtype, plan->domains != TY_COMPLEX_TO_COMPLEX, plan->lengths[0],
                            plan->inner == 1 ? (int)ty_min(plan->outer, kernels->lanes) : 0};
  ty_fft_recipe *recipe;
  (void)queue;
  TY_TRY(ty_borrow_fft_recipe(problem, kernels->lanes, &recipe));
  team all = {plan, recipe, kernels, 1};
  ty_status status = recipe->method == TY_FFT_BUNDLED ? transform_short_lines(&all) : transform_long_lines(&all);
  ty_return_fft_recipe(recipe);
  return status;
}
