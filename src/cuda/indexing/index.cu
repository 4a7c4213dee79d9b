/* Gathering and scattering words of WIDTH bytes: see ty_index_plan. */

enum { PLAIN, DISPLACED, DISPLACEMENTS };

typedef word_of<WIDTH>::word word;

FORMULA word plain_word(const gpu_walk &walk, const place &where) {
  return RESULT_ACCESS == GPU_VALUE ? from_bytes<word>(walk.operands[PLAIN])
                                    : *(const word *)address_of(walk, PLAIN, where);
}

KERNEL(move_by_index, gpu_walk, walk) {
  constexpr bool SCATTERS = OPERATION;
  index_type first = first_item(), count = (index_type)walk.count;
  ty_int64 displacements[STEPS];
  word held[STEPS] = {};

  UNROLLED for (int step = 0; step < STEPS; step++) {
    index_type item = first + step * GPU_THREADS;
    displacements[step] = item < count ? *(const ty_int64 *)address_of(walk, DISPLACEMENTS, place_of(walk, item)) : -1;
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    place where = place_of(walk, first + step * GPU_THREADS);
    if (displacements[step] < 0) continue;
    held[step] =
        SCATTERS ? plain_word(walk, where) : *(const word *)(address_of(walk, DISPLACED, where) + displacements[step]);
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    index_type item = first + step * GPU_THREADS;
    place where = place_of(walk, item);
    if (SCATTERS && displacements[step] >= 0)
      *(word *)(address_of(walk, DISPLACED, where) + displacements[step]) = held[step];
    if (!SCATTERS && item < count) *(word *)address_of(walk, PLAIN, where) = held[step];
  }
}
