/* Device 0 maps pages into reserved addresses; device 1 and pinned memory come in segments. A device's addresses fault
 * on the host: its bytes lie in a twin range just past them. */
#include "mock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)2 << 20)
/* Huge or NaN in every float dtype, so that no tolerance hides it. */
enum { JUNK = 0x7f };

typedef struct region {
  struct region *next;
  int device; /* or TY_HOST */
  char *address, *contents;
  size_t bytes;
  bool mapped[]; /* by page */
} region;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static region *regions;
static size_t bytes_taken[1 + MOCK_DEVICES]; /* the host's come first */

static region *region_at(const char *address) {
  region *found = regions;
  while (found && (uintptr_t)address - (uintptr_t)found->address >= found->bytes) found = found->next;
  return found;
}

static size_t available(int device) {
  pthread_mutex_lock(&lock);
  size_t taken = bytes_taken[1 + device];
  pthread_mutex_unlock(&lock);
  return MOCK_DEVICE_BYTES - taken;
}

static ty_status out_of_memory(void) { return TY_FAIL(TY_OUT_OF_MEMORY, "the mock GPU is out of memory"); }

/* ---- Addresses ---- */

static ty_status reserve(int device, size_t bytes, char **address) {
  if (bytes > 16 * MOCK_DEVICE_BYTES) return out_of_memory();
  size_t twin = device == TY_HOST ? 0 : bytes;
  region *made = calloc(1, sizeof *made + bytes / PAGE);
  char *start = made ? mmap(NULL, twin + bytes + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (start == MAP_FAILED) {
    free(made);
    return out_of_memory();
  }
  size_t lead = ty_round_up((uintptr_t)start, PAGE) - (uintptr_t)start;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + twin + bytes, PAGE - lead);
  *address = start + lead;
  madvise(*address + twin, bytes, MADV_HUGEPAGE);
  pthread_mutex_lock(&lock);
  *made = (region){regions, device, *address, *address + twin, bytes};
  regions = made;
  pthread_mutex_unlock(&lock);
  return TY_OK;
}

/* Pages that are still mapped stay taken, as they would on a card. */
static void release(int device, char *address, size_t bytes) {
  (void)device;
  pthread_mutex_lock(&lock);
  region **link = &regions;
  while ((*link)->address != address) link = &(*link)->next;
  region *gone = *link;
  *link = gone->next;
  pthread_mutex_unlock(&lock);
  munmap(address, (size_t)(gone->contents - address) + bytes);
  free(gone);
}

/* ---- Pages ---- */

/* The caller holds the lock. Returns where the pages' bytes are. */
static char *set_mapped(const char *address, size_t bytes, bool mapped) {
  region *owner = region_at(address);
  size_t offset = (size_t)(address - owner->address);
  memset(owner->mapped + offset / PAGE, mapped, bytes / PAGE);
  bytes_taken[1 + owner->device] += mapped ? bytes : -bytes;
  mprotect(owner->contents + offset, bytes, mapped ? PROT_READ | PROT_WRITE : PROT_NONE);
  return owner->contents + offset;
}

static ty_status map(int device, char *address, size_t bytes) {
  pthread_mutex_lock(&lock);
  bool fits = bytes <= MOCK_DEVICE_BYTES - bytes_taken[1 + device];
  if (fits) memset(set_mapped(address, bytes, true), JUNK, bytes);
  pthread_mutex_unlock(&lock);
  return fits ? TY_OK : out_of_memory();
}

static void unmap(int device, char *address, size_t bytes) {
  (void)device;
  pthread_mutex_lock(&lock);
  madvise(set_mapped(address, bytes, false), bytes, MADV_DONTNEED);
  pthread_mutex_unlock(&lock);
}

/* ---- Segments ---- */

static ty_status new_segment(int device, size_t bytes, char **address) {
  TY_TRY(reserve(device, bytes, address));
  ty_status status = map(device, *address, bytes);
  if (status != TY_OK) release(device, *address, bytes);
  return status;
}

static void free_segment(int device, char *address, size_t bytes) {
  unmap(device, address, bytes);
  release(device, address, bytes);
}

static ty_status new_pinned(int device, size_t bytes, char **address) {
  (void)device;
  return new_segment(TY_HOST, bytes, address);
}

static size_t pinned_available(int device) {
  (void)device;
  return available(TY_HOST);
}

ty_status mock_memory_source(int device, ty_memory_source *source) {
  static const ty_memory_source sources[1 + MOCK_DEVICES] = {
      {PAGE, 0, new_pinned, free_segment, .available = pinned_available},
      {PAGE, 4 * MOCK_DEVICE_BYTES, reserve, release, map, unmap, available},
      {PAGE, 0, new_segment, free_segment, .available = available},
  };
  *source = sources[1 + device];
  return TY_OK;
}

/* ---- Access ---- */

static ty_status translate(int device, char **address, size_t bytes) {
  const region *owner = region_at(*address);
  if (!owner) return TY_FAIL(TY_DEVICE_ERROR, "mock GPU %d was given an address that is on no GPU", device);
  if (owner->device != device && owner->device != TY_HOST)
    return TY_FAIL(TY_DEVICE_ERROR, "mock GPU %d was given memory of GPU %d", device, owner->device);
  size_t offset = (size_t)(*address - owner->address);
  for (size_t page = offset / PAGE; page * PAGE < offset + bytes; page++)
    if (page * PAGE >= owner->bytes || !owner->mapped[page])
      return TY_FAIL(TY_DEVICE_ERROR, "mock GPU %d was given memory that is not mapped", device);
  *address = owner->contents + offset;
  return TY_OK;
}

ty_status mock_reach(int device, void *pointer, int64_t bytes) {
  char *address;
  memcpy(&address, pointer, sizeof address);
  if (!address) return TY_OK;
  pthread_mutex_lock(&lock);
  ty_status status = translate(device, &address, (size_t)bytes);
  pthread_mutex_unlock(&lock);
  memcpy(pointer, &address, sizeof address);
  return status;
}

bool mock_is_pinned(const char *address) {
  pthread_mutex_lock(&lock);
  const region *owner = region_at(address);
  bool pinned = owner && owner->device == TY_HOST;
  pthread_mutex_unlock(&lock);
  return pinned;
}
