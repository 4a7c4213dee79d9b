#include "memory/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 256, SITES_SHOWN = 10 };

/* Never freed: there are no more than the program has lines. */
struct ty_site {
  atomic_size_t bytes, blocks;
  ty_site *next;
  char name[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ty_site *sites[BUCKETS];
static _Thread_local ty_site *current;
/* Most programs never trace, and this is cheaper to read than a thread-local variable. */
static atomic_bool ever_traced;

static void lock_sites(void) { pthread_mutex_lock(&lock); }
static void unlock_sites(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock_sites, unlock_sites, unlock_sites); }

static ty_site *site_named(const char *name) {
  size_t hash = 0, length = strlen(name);
  for (size_t i = 0; i < length; i++) hash = hash * 31 + (unsigned char)name[i];
  ty_site **link = &sites[hash % BUCKETS];
  while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
  if (*link) return *link;
  *link = calloc(1, sizeof **link + length + 1);
  if (*link) memcpy((*link)->name, name, length + 1);
  return *link;
}

ty_status ty_memory_trace(const char *site) {
  current = NULL;
  if (!site) return TY_OK;
  ever_traced = true;
  lock_sites();
  current = site_named(site);
  unlock_sites();
  return current ? TY_OK : TY_NO_HOST_MEMORY();
}

ty_site *ty_site_book(size_t bytes) {
  ty_site *site = ever_traced ? current : NULL;
  if (!site) return NULL;
  site->bytes += bytes;
  site->blocks++;
  return site;
}

void ty_site_unbook(ty_site *site, size_t bytes) {
  site->bytes -= bytes;
  site->blocks--;
}

/* ---- The report ---- */

typedef struct {
  char *text;
  size_t capacity, length;
} report;

__attribute__((format(printf, 2, 3))) static void append(report *to, const char *format, ...) {
  size_t room = to->length < to->capacity ? to->capacity - to->length : 0;
  va_list arguments;
  va_start(arguments, format);
  to->length += (size_t)vsnprintf(room ? to->text + to->length : NULL, room, format, arguments);
  va_end(arguments);
}

#define ARENA_ROW "%-14s %12s %12s %12s %12s"

static void append_arena(ty_arena *arena, bool is_default, void *to) {
  ty_arena_stats stats = ty_arena_get_stats(arena);
  char name[32];
  snprintf(name, sizeof name, "%s%s", ty_location_name(ty_arena_location(arena)), is_default ? "" : " (own)");
  append(to, "\n" ARENA_ROW, name, ty_bytes_text(stats.in_use, false).text,
         ty_bytes_text(stats.peak_in_use, false).text, ty_bytes_text(stats.reserved, false).text,
         stats.limit == TY_NO_LIMIT ? "none" : ty_bytes_text(stats.limit, false).text);
}

static void append_sites(report *to) {
  struct {
    const ty_site *site;
    size_t bytes;
  } top[SITES_SHOWN + 1] = {0};
  lock_sites();
  for (int bucket = 0; bucket < BUCKETS; bucket++) {
    for (const ty_site *site = sites[bucket]; site; site = site->next) {
      size_t bytes = site->bytes;
      int rank = SITES_SHOWN;
      for (; rank > 0 && top[rank - 1].bytes < bytes; rank--) top[rank] = top[rank - 1];
      top[rank].site = site;
      top[rank].bytes = bytes;
    }
  }
  unlock_sites();
  append(to, "\n\n%12s %8s  %s", "held", "blocks", "allocated at");
  for (int rank = 0; rank < SITES_SHOWN && top[rank].bytes > 0; rank++)
    append(to, "\n%12s %8zu  %s", ty_bytes_text(top[rank].bytes, false).text, (size_t)top[rank].site->blocks,
           top[rank].site->name);
}

size_t ty_memory_report(bool with_sites, char *text, size_t capacity) {
  report to = {text, capacity, 0};
  append(&to, ARENA_ROW, "arena", "in use", "peak", "reserved", "limit");
  ty_visit_arenas(append_arena, &to);
  if (with_sites) append_sites(&to);
  return to.length;
}
