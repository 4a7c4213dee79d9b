/* Gathering and scattering words of WIDTH bytes: see ty_index_plan. Without POSITIONS, nothing is displaced. */
#include "cuda/indexing/index_job.h"
#include "cuda/kernels/fault.cu"

enum { PLAIN, DISPLACED, DISPLACEMENTS };

constexpr bool HAS_CLAIMS = WALK_OPERANDS > GPU_CLAIMS;
constexpr int CLAIMS = HAS_CLAIMS ? GPU_CLAIMS : 0, WRITERS = HAS_CLAIMS ? GPU_WRITERS : 0;

typedef word_of<WIDTH>::word word;

struct indexing : gpu_indexing_head {
  gpu_walk walk;
};

FORMULA word plain_word(const gpu_walk &walk, const place &where) {
  return RESULT_ACCESS == GPU_VALUE ? from_bytes<word>(walk.operands[PLAIN])
                                    : *(const word *)address_of(walk, PLAIN, where);
}

FORMULA word reversed(word given) {
  typedef RESULT::stored element;
  constexpr int COUNT = sizeof(word) / sizeof(element);
  pack<RESULT, COUNT> forwards = {given}, backwards;
  UNROLLED for (int i = 0; i < COUNT; i++) backwards.at[i] = forwards.at[COUNT - 1 - i];
  return backwards.whole;
}

/* Those of this thread's items: from 0, or -1 for an item that moves nothing. */
FORMULA void find_places(const indexing &job, ty_int64 *places) {
  const gpu_walk &walk = job.walk;
  index_type first = first_item(), count = (index_type)walk.count;
  ty_int64 given[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) {
    index_type item = min(first + step * GPU_THREADS, count - 1);
    given[step] = POSITIONS ? *(const ty_int64 *)address_of(walk, DISPLACEMENTS, place_of(walk, item)) : 0;
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    places[step] = POSITIONS ? ty_place_of(job.locator.fault, job.locator.size, given[step]) : 0;
    if (places[step] < 0 && job.locator.blame)
      report(walk.fault, job.locator.blame, (int)job.locator.fault, given[step], job.locator.size);
    if (first + step * GPU_THREADS >= count) places[step] = -1;
  }
}

FORMULA ty_uint32 *claim_of(const indexing &job, const place &where, ty_int64 position) {
  return (ty_uint32 *)(address_of(job.walk, CLAIMS, where) + position * job.claim_stride);
}

FORMULA ty_uint32 writer_at(const gpu_walk &walk, const place &where) {
  ty_uint32 number = 0;
  UNROLLED for (int axis = 0; axis < WALK_AXES; axis++) number += where.at[axis] * walk.axes[axis].strides[WRITERS];
  return number;
}

FORMULA void claim_places(const indexing &job) {
  ty_int64 places[STEPS];
  find_places(job, places);
  UNROLLED for (int step = 0; step < STEPS; step++) {
    place where = place_of(job.walk, first_item() + step * GPU_THREADS);
    if (places[step] >= 0) atomicMax(claim_of(job, where, places[step]), writer_at(job.walk, where));
  }
}

FORMULA void move_words(const indexing &job) {
  constexpr bool SCATTERS = OPERATION == GPU_SCATTER;
  const gpu_walk &walk = job.walk;
  index_type first = first_item();
  ty_int64 places[STEPS];
  word held[STEPS] = {};
  bool is_beaten[STEPS] = {};

  find_places(job, places);
  UNROLLED for (int step = 0; step < STEPS; step++) {
    place where = place_of(walk, first + step * GPU_THREADS);
    if (places[step] < 0) continue;
    held[step] = SCATTERS ? plain_word(walk, where)
                          : *(const word *)(address_of(walk, DISPLACED, where) + places[step] * job.locator.stride);
    if (HAS_CLAIMS) is_beaten[step] = *claim_of(job, where, places[step]) != writer_at(walk, where);
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    index_type item = first + step * GPU_THREADS;
    place where = place_of(walk, item);
    if (SCATTERS && places[step] >= 0 && !is_beaten[step])
      *(word *)(address_of(walk, DISPLACED, where) + places[step] * job.locator.stride) = held[step];
    if (!SCATTERS && item < (index_type)walk.count)
      *(word *)address_of(walk, PLAIN, where) = OPERATION == GPU_REVERSE ? reversed(held[step]) : held[step];
  }
}

KERNEL(move_by_index, indexing, job) { OPERATION == GPU_CLAIM ? claim_places(job) : move_words(job); }
