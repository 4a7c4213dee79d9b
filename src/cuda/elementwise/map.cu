/* Elementwise kernels, for any chain. A thread loads all that it needs before it stores: that keeps many loads in
 * flight, and lets an output share memory with an input. */

#if !TILE

/* ---- In the order of the result ---- */

template <int N, int COUNT> FORMULA void map_packs(const gpu_walk &walk, index_type first, index_type end) {
  inputs<N> held[COUNT];
  UNROLLED for (int step = 0; step < COUNT; step++) {
    index_type element = first + step * GPU_THREADS * N;
    if (element < end) load(held[step], walk, element);
  }
  UNROLLED for (int step = 0; step < COUNT; step++) {
    index_type element = first + step * GPU_THREADS * N;
    if (element < end) compute_and_store(walk, held[step], span_at<N>(walk, element));
  }
}

KERNEL(map, gpu_walk, walk) {
  index_type count = (index_type)walk.count, packed = count - count % WIDTH;
  map_packs<WIDTH, STEPS>(walk, first_item() * WIDTH, packed);
  if constexpr (WIDTH > 1)
    if (blockIdx.x == 0) map_packs<1, 1>(walk, packed + threadIdx.x, count);
}

#else

/* ---- A tile of axes 0 and 1 at a time ---- */

constexpr int TILE_LINES = STEPS * WIDTH * GPU_THREADS / TILE;

/* A thread's packs in lines of LENGTH elements: straight ones lie along axis 0, and turned ones along axis 1. */
template <int LENGTH> struct lines {
  static constexpr int PACKS = LENGTH / WIDTH, PER_STEP = GPU_THREADS / PACKS;
  FORMULA int offset() { return threadIdx.x % PACKS * WIDTH; }
  FORMULA int at(int step) { return threadIdx.x / PACKS + step * PER_STEP; }
};

typedef lines<TILE> straight_lines;
typedef lines<TILE_LINES> turned_lines;

/* Where rows are RAGGED, each line of a tile starts as much earlier as brings its stores to the start of a sector. The
 * transposed inputs are read with a MARGIN before the tile, which covers every such skew. */
constexpr int SKEWS = RAGGED ? GPU_SECTOR / sizeof(RESULT::stored) : 1;
constexpr int MARGIN_STEPS = (SKEWS - 1 + turned_lines::PER_STEP - 1) / turned_lines::PER_STEP;
constexpr int MARGIN = MARGIN_STEPS * turned_lines::PER_STEP;

/* Lines are padded, so that a column lies in many banks. */
template <class Format, int ACCESS> struct tile {
  typedef typename Format::stored stored;
  stored at[ACCESS == GPU_TRANSPOSED ? MARGIN + TILE : 1][TILE_LINES + (sizeof(stored) + 3) / 4 * 4 / sizeof(stored)];
};

FORMULA span span_in(place corner, int along_0, int along_1) {
  corner.at[0] = corner.at[0] * TILE + along_0;
  corner.at[1] = corner.at[1] * TILE_LINES + along_1;
  return {0, corner, corner, WIDTH};
}

/* Skews repeat every SKEWS lines, so few of a thread's steps have to work one out. */
FORMULA int skew_of(const gpu_walk &walk, const place &corner, int step) {
  int line = straight_lines::at(0) + step * straight_lines::PER_STEP % SKEWS;
  return (ty_uint64)address_of(walk, 0, span_in(corner, 0, line).first) / sizeof(RESULT::stored) % SKEWS;
}

struct tiles {
#define X(operand, name, format, access) tile<format, access> name;
  CHAIN_INPUTS(X)
#undef X
};

/* A place before the start has wrapped around, and so lies past the end. */
FORMULA bool is_inside(const gpu_walk &walk, const span &where) {
  return where.first.at[0] < (index_type)walk.tiled_sizes[0] && where.first.at[1] < (index_type)walk.tiled_sizes[1];
}

template <bool WHOLE> FORMULA void map_tile(const gpu_walk &walk, const place &corner, tiles &shared) {
  inputs<WIDTH> held[MARGIN_STEPS + STEPS];

  UNROLLED for (int step = 0; step < MARGIN_STEPS + STEPS; step++) {
    span transposed = span_in(corner, turned_lines::at(step) - MARGIN, turned_lines::offset());
    span straight = span_in(corner, straight_lines::offset() - skew_of(walk, corner, step), straight_lines::at(step));
#define X(operand, name, format, access)                                                                               \
  if (access == GPU_TRANSPOSED ? WHOLE || is_inside(walk, transposed)                                                  \
                               : step < STEPS && (WHOLE || is_inside(walk, straight)))                                 \
    fetch<access>(held[step].name, walk, operand, access == GPU_TRANSPOSED ? transposed : straight);
    CHAIN_INPUTS(X)
#undef X
  }
  UNROLLED for (int step = 0; step < MARGIN_STEPS + STEPS; step++) {
    int line = turned_lines::at(step), offset = turned_lines::offset();
#define X(operand, name, format, access)                                                                               \
  if constexpr (access == GPU_TRANSPOSED)                                                                              \
    UNROLLED for (int i = 0; i < WIDTH; i++) shared.name.at[line][offset + i] = held[step].name.at[i];
    CHAIN_INPUTS(X)
#undef X
  }
  __syncthreads();
  UNROLLED for (int step = 0; step < STEPS; step++) {
    int line = straight_lines::at(step), start = straight_lines::offset() - skew_of(walk, corner, step);
#define X(operand, name, format, access)                                                                               \
  if constexpr (access == GPU_TRANSPOSED)                                                                              \
    UNROLLED for (int i = 0; i < WIDTH; i++) held[step].name.at[i] = shared.name.at[MARGIN + start + i][line];
    CHAIN_INPUTS(X)
#undef X
    span where = span_in(corner, start, line);
    if (WHOLE || is_inside(walk, where)) compute_and_store(walk, held[step], where);
  }
}

/* A bounds test on each element makes the compiler work out each address anew, so only tiles at the edges have one. */
KERNEL(map, gpu_walk, walk) {
  __shared__ tiles shared;
  place corner = place_of(walk, blockIdx.x);
  if (WIDTH == 1 && is_inside(walk, span_in(corner, -MARGIN, 0)) &&
      is_inside(walk, span_in(corner, TILE - 1, TILE_LINES - 1)))
    map_tile<true>(walk, corner, shared);
  else
    map_tile<false>(walk, corner, shared);
}

#endif
