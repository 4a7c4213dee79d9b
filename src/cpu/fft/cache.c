/* The recipes that were used last, for all threads. One that is dropped lives until its last user returns it. */
#include "base/lock.h"
#include "cpu/fft/recipe.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RECIPES = 64, MOST_BYTES = 256 << 20 };

static struct {
  ty_lock lock;
  int count;
  int64_t bytes;
  ty_fft_recipe *recipes[MOST_RECIPES]; /* the latest first */
} cache;

static void lock(void) { ty_acquire(&cache.lock); }
static void unlock(void) { ty_release(&cache.lock); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

static void drop(ty_fft_recipe *recipe) {
  if (--recipe->users > 0) return;
  ty_free_fft_tables(recipe);
  free(recipe);
}

static void put_first(ty_fft_recipe *recipe, int from) {
  memmove(cache.recipes + 1, cache.recipes, (size_t)from * sizeof *cache.recipes);
  cache.recipes[0] = recipe;
  recipe->users++;
}

static ty_fft_recipe *find(ty_fft_problem wanted) {
  for (int i = 0; i < cache.count; i++) {
    const ty_fft_problem *has = &cache.recipes[i]->problem;
    if (has->length == wanted.length && has->dtype == wanted.dtype && has->is_real == wanted.is_real &&
        has->lines == wanted.lines)
      return put_first(cache.recipes[i], i), cache.recipes[0];
  }
  return NULL;
}

static void keep(ty_fft_recipe *recipe) {
  if (recipe->bytes > MOST_BYTES) return;
  while (cache.count == MOST_RECIPES || cache.bytes + recipe->bytes > MOST_BYTES) {
    cache.bytes -= cache.recipes[--cache.count]->bytes;
    drop(cache.recipes[cache.count]);
  }
  cache.bytes += recipe->bytes;
  put_first(recipe, cache.count++);
}

/* A recipe is made outside the lock, as that takes long and may need another. Two threads may then make the same. */
ty_status ty_borrow_fft_recipe(ty_fft_problem problem, int lanes, ty_fft_recipe **recipe) {
  lock();
  *recipe = find(problem);
  unlock();
  if (*recipe) return TY_OK;

  ty_fft_recipe *made = malloc(sizeof *made);
  if (!made) return TY_NO_HOST_MEMORY();
  *made = (ty_fft_recipe){problem, .users = 1};
  ty_choose_fft_method(made, lanes);
  ty_status status = ty_make_fft_tables(made, lanes);
  if (status != TY_OK) return drop(made), status;
  lock();
  keep(made);
  unlock();
  *recipe = made;
  return TY_OK;
}

void ty_return_fft_recipe(ty_fft_recipe *recipe) {
  lock();
  drop(recipe);
  unlock();
}
