/* How many threads to use: what was asked for, or else as many as this process can keep running. */
#include "base/threads.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int asked_for, by_default;

/* Leaves an empty line if there is no such file, or no line that starts with `prefix`. */
static void read_line(const char *path, const char *prefix, char line[PATH_MAX]) {
  FILE *file = fopen(path, "re");
  bool found = false;
  while (file && !found && fgets(line, PATH_MAX, file)) found = strncmp(line, prefix, strlen(prefix)) == 0;
  line[found ? strcspn(line, "\n") : 0] = '\0';
  if (file) fclose(file);
}

/* The file holds "max", or the microseconds that may be used and those of the period. */
static int64_t quota_of(const char *group) {
  char path[PATH_MAX + 32], line[PATH_MAX], *rest;
  snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
  read_line(path, "", line);
  int64_t quota = strtoll(line, &rest, 10), period = strtoll(rest, NULL, 10);
  return quota > 0 && period > 0 ? ty_ceil_div(quota, period) : TY_MAX_THREADS;
}

/* Every control group above the process's own limits it too. */
static int64_t processor_quota(void) {
  char line[PATH_MAX];
  read_line("/proc/self/cgroup", "0::", line);
  int64_t quota = quota_of("");
  for (char *slash; (slash = strrchr(line, '/')); *slash = '\0') quota = ty_min(quota, quota_of(line + strlen("0::")));
  return quota;
}

static int64_t default_count(void) {
  const char *setting = getenv("TYCHO_THREADS");
  int64_t count = setting ? strtoll(setting, NULL, 10) : 0;
  if (count >= 1) return count;
  cpu_set_t allowed;
  count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  return ty_max(1, ty_min(count, processor_quota()));
}

int ty_threads_asked_for(void) { return asked_for; }

int ty_threads(void) {
  if (asked_for) return asked_for;
  if (!by_default) by_default = (int)ty_min(default_count(), TY_MAX_THREADS);
  return by_default;
}

ty_status ty_set_threads(int64_t count) {
  if (count < 1 || count > TY_MAX_THREADS)
    return TY_REFUSE("expected from 1 to %d threads, got %lld", TY_MAX_THREADS, (long long)count);
  asked_for = (int)count;
  return TY_OK;
}
