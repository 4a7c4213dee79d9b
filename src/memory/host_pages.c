/* Pageable host memory. Linux promises memory that it does not have, and kills the process that touches it, so a
 * request that the machine or the container cannot back is refused here. */
#include "memory/arena.h"
#include "memory/poison.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)
/* Asking the system costs tens of microseconds, so it is done once for this much growth. */
#define UNCHECKED_GROWTH ((size_t)32 << 20)

static atomic_size_t mapped_bytes, unchecked_bytes;

typedef struct {
  char text[2048];
} small_file;

/* Empty if it cannot be read. */
static small_file read_file(const char *path) {
  small_file file = {""};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return file;
  if (read(descriptor, file.text, sizeof file.text - 1) < 0) file.text[0] = '\0';
  close(descriptor);
  return file;
}

static size_t number_after(const char *label, const char *text, size_t otherwise) {
  char *start = strstr(text, label), *end;
  if (!start) return otherwise;
  start += strlen(label);
  size_t number = strtoull(start, &end, 10);
  return end == start ? otherwise : number;
}

/* Pages that are mapped but not yet touched still count as available, so the total is a second bound. */
static size_t available(int device) {
  (void)device;
  const size_t unknown = SIZE_MAX >> 12;
  small_file kib = read_file("/proc/meminfo");
  size_t untaken = (number_after("MemAvailable:", kib.text, unknown) + number_after("SwapFree:", kib.text, 0)) * 1024;
  size_t total = (number_after("MemTotal:", kib.text, unknown) + number_after("SwapTotal:", kib.text, 0)) * 1024;
  size_t container = number_after("", read_file("/sys/fs/cgroup/memory.max").text, SIZE_MAX), mapped = mapped_bytes;
  if (container < total) total = container;
  size_t unpromised = total > mapped ? total - mapped : 0;
  return untaken < unpromised ? untaken : unpromised;
}

/* Aligned to a huge page, or the kernel would use small ones. */
static ty_status reserve(int device, size_t bytes, char **address) {
  (void)device;
  char *start = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return TY_NO_HOST_MEMORY();
  size_t lead = ty_round_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + bytes, HUGE_PAGE - lead);
  *address = start + lead;
  madvise(*address, bytes, MADV_HUGEPAGE);
  return TY_OK;
}

static void release(int device, char *address, size_t bytes) {
  (void)device;
  munmap(address, bytes);
}

static ty_status map(int device, char *address, size_t bytes) {
  if (atomic_fetch_add(&unchecked_bytes, bytes) + bytes > UNCHECKED_GROWTH) {
    if (bytes + UNCHECKED_GROWTH > available(device)) return TY_NO_HOST_MEMORY();
    unchecked_bytes = 0;
  }
  if (mprotect(address, bytes, PROT_READ | PROT_WRITE) != 0) return TY_NO_HOST_MEMORY();
  mapped_bytes += bytes;
  return TY_OK;
}

static void unmap(int device, char *address, size_t bytes) {
  (void)device;
  TY_UNPOISON(address, bytes);
  madvise(address, bytes, MADV_DONTNEED);
  mprotect(address, bytes, PROT_NONE);
  mapped_bytes -= bytes;
}

const ty_memory_source ty_host_pages = {HUGE_PAGE, (size_t)16 << 30, reserve, release, map, unmap, available};
