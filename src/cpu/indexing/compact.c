/* Lists the true elements of a mask. Its pieces are counted first, so that each knows where its indices go. */
#include "base/threads.h"
#include "cpu/cpu.h"

#include <string.h>

enum { MAX_PIECES = 256, LEAST_PIECE = 32 << 10, WORD = sizeof(uint64_t) };

typedef struct {
  const ty_compact_plan *plan;
  int64_t piece_size;
  int64_t starts[MAX_PIECES + 1];
} compact_job;

static uint64_t word_at(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

/* Sets the top bit of each byte that is not 0, and counts those bits with one multiplication. */
static int64_t nonzero_bytes(uint64_t word) {
  const uint64_t ones = 0x0101010101010101, low_bits = 0x7f * ones;
  return (int64_t)(((((word & low_bits) + low_bits) | word) >> 7 & ones) * ones >> 56);
}

static void count_pieces(void *context, int64_t begin, int64_t end) {
  compact_job *job = context;
  for (int64_t piece = begin; piece < end; piece++) {
    int64_t count = 0;
    const char *mask = job->plan->mask + piece * job->piece_size;
    for (int64_t i = 0; i < job->piece_size; i += WORD) count += nonzero_bytes(word_at(mask + i));
    job->starts[piece + 1] = count;
  }
}

/* Writes every index and keeps only the true ones, as a branch on the mask would often be mispredicted. */
static void list_pieces(void *context, int64_t begin, int64_t end) {
  const compact_job *job = context;
  const char *mask = job->plan->mask;
  int64_t *next = job->plan->indices + job->starts[begin], *stop = job->plan->indices + job->starts[end];
  int64_t i = begin * job->piece_size, last = ty_min(end * job->piece_size, job->plan->count);
  for (; i + WORD <= last && stop - next >= WORD; i += WORD) {
    if (word_at(mask + i) == 0) continue;
#pragma GCC unroll 8
    for (int j = 0; j < WORD; j++) *next = i + j, next += mask[i + j] != 0;
  }
  for (; i < last && next < stop; i++) *next = i, next += mask[i] != 0;
}

ty_status ty_cpu_compact(const ty_queue *queue, const ty_compact_plan *plan) {
  (void)queue;
  compact_job job = {plan, ty_max(LEAST_PIECE, ty_ceil_div(plan->count, MAX_PIECES * WORD) * WORD)};
  int64_t pieces = ty_ceil_div(plan->count, job.piece_size);
  ty_parallel(pieces - 1, TY_BYTES_PER_THREAD / job.piece_size, count_pieces, &job);
  for (int64_t piece = 1; piece < pieces; piece++)
    job.starts[piece] = ty_min(job.starts[piece] + job.starts[piece - 1], plan->capacity);
  job.starts[pieces] = plan->capacity;
  ty_parallel(pieces, 1, list_pieces, &job);
  return TY_OK;
}
