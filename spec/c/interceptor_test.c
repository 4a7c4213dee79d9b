/* The point where gradients, compiling and profiling listen to operations. */
#include "harness.h"

#include "core/dispatch.h"
#include "core/gradients.h"

#include <stdio.h>
#include <string.h>

typedef ty_status proceeding(const ty_call *call, ty_tensor **result);

static char heard[256];

static ty_status take_notes(ty_interceptor *self, const ty_call *call, ty_tensor **result, proceeding *proceed) {
  (void)self;
  ty_status status = proceed(call, result);
  size_t length = strlen(heard);
  snprintf(heard + length, sizeof heard - length, "%s%s%s ", call->op->name, call->out ? "_" : "", status ? "!" : "");
  return status;
}

static void add_one_to(int thread, void *tensor) { plus(tensor, thread + 1, tensor); }

static void an_interceptor_hears_the_outermost_operations_of_its_thread(void) {
  ty_interceptor interceptor = {take_notes};
  ty_tensor *x = filled(NULL, 4, 1), *results[4] = {0};
  CHECK(!ty_set_interceptor(&interceptor));
  results[0] = plus(x, 1, NULL);
  plus(x, 1, x);
  CHECK_OK(ty_cat((const ty_tensor *[]){x, x}, 2, 1, NULL, &results[1]));
  CHECK_OK(ty_narrow(x, 1, 2, 2, &results[2]));
  CHECK_EQUAL(ty_matmul(x, results[1], NULL, &results[3]), TY_BAD_ARGUMENT);
  on_threads(1, add_one_to, x);
  CHECK(ty_set_interceptor(NULL) == &interceptor);
  CHECK_FILLED(x, 3);
  if (strcmp(heard, "add add_ cat narrow matmul! ") != 0) FAIL("it heard: %s", heard);
  for (int i = 0; i < TY_COUNT_OF(results); i++) ty_free(&results[i]);
  ty_free(&x);
}

static ty_status add_a_hundred(ty_interceptor *self, const ty_call *call, ty_tensor **result, proceeding *proceed) {
  (void)self;
  ty_tensor *plain;
  TY_TRY(proceed(call, &plain));
  *result = plus(plain, 100, NULL);
  ty_free(&plain);
  return TY_OK;
}

static void an_interceptor_can_run_operations_and_replace_the_result(void) {
  ty_tensor *x = filled(NULL, 4, 1);
  ty_set_interceptor(&(ty_interceptor){add_a_hundred});
  ty_tensor *sum = plus(x, 1, NULL);
  ty_set_interceptor(NULL);
  CHECK_FILLED(sum, 102);
  ty_free(&sum), ty_free(&x);
  CHECK_EQUAL(ty_memory_in_use(TY_CPU), 0);
}

static void a_write_through_a_view_changes_the_version(void) {
  ty_tensor *x = filled(NULL, 4, 1), *view;
  CHECK_OK(ty_narrow(x, 1, 2, 2, &view));
  uint64_t version = x->storage->version;
  CHECK_FILLED(view, 1);
  CHECK_EQUAL(x->storage->version, version);
  CHECK_OK(ty_set(view, (int64_t[]){1}, 1, INTEGER(5)));
  CHECK(x->storage->version > version);
  ty_free(&view), ty_free(&x);
}

static bool is_alias_group_of(void *tensor, uint64_t alias_group) {
  return ty_tensor_origin(tensor).alias_group == alias_group;
}

static void a_gradient_guard_keeps_operations_from_a_tensor_and_its_views(void) {
  ty_tensor *x = filled(NULL, 4, 1), *view, *detached;
  ty_gradient_guard *guard;
  ty_scalar value;
  CHECK_OK(ty_narrow(x, 1, 2, 1, &view));
  CHECK_OK(ty_detach(view, &detached));
  CHECK_OK(ty_gradient_guard_start(is_alias_group_of, x, &guard));
  CHECK_EQUAL(ty_item(view, &value), TY_BAD_ARGUMENT);
  CHECK_EQUAL(ty_fill(view, INTEGER(5)), TY_BAD_ARGUMENT);
  CHECK_OK(ty_item(detached, &value));
  ty_gradient_guard_free(guard);
  CHECK_FILLED(x, 1);
  ty_free(&detached), ty_free(&view), ty_free(&x);
}

int main(void) {
  RUN(an_interceptor_hears_the_outermost_operations_of_its_thread, NO_GPU);
  RUN(an_interceptor_can_run_operations_and_replace_the_result, NO_GPU);
  RUN(a_write_through_a_view_changes_the_version, NO_GPU);
  RUN(a_gradient_guard_keeps_operations_from_a_tensor_and_its_views, NO_GPU);
  return finish();
}
