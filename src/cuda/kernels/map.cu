/* Elementwise kernels, for any EXPRESSION over any list of INPUTS. A thread loads all that it needs before it stores:
 * that keeps many loads in flight, and lets the result share memory with an input. */

template <int N> struct inputs {
#define X(operand, name, format, access) pack<format, access == GPU_VALUE || access == GPU_REPEATED ? 1 : N> name;
  INPUTS(X)
#undef X
};

/* Where a pack lies. If rows are RAGGED, it may run over the end of one row into the next. */
struct span {
  index_type element;
  place first, last;
  index_type left_in_row;
};

template <int ACCESS, class Format, int N>
FORMULA void fetch(pack<Format, N> &into, const gpu_walk &walk, int operand, const span &where) {
  typedef typename Format::stored stored;
  if constexpr (ACCESS == GPU_FLAT) {
    into.load(address_of(walk, operand, place{}) + where.element * sizeof(stored));
  } else if constexpr (ACCESS == GPU_VALUE) {
    into.at[0] = from_bytes<stored>(walk.operands[operand]);
  } else if constexpr (ACCESS == GPU_STEPPED) {
    ty_int64 stride = walk.axes[0].strides[operand];
    const char *start = address_of(walk, operand, where.first);
    const char *restart = RAGGED ? address_of(walk, operand, where.last) - (N - 1) * stride : start;
    UNROLLED for (int i = 0; i < N; i++) {
      into.at[i] = *(const stored *)((i < where.left_in_row ? start : restart) + i * stride);
    }
  } else {
    into.load(address_of(walk, operand, where.first));
  }
}

template <int N> FORMULA void compute_and_store(const gpu_walk &walk, const inputs<N> &given, const span &where) {
  pack<RESULT, N> result;
  UNROLLED for (int i = 0; i < N; i++) {
#define X(operand, name, format, access) T name = given.name[i];
    INPUTS(X)
#undef X
#if FAULT
    if (fault_in(FAULT, a, b)) report(walk.fault, walk.blame, FAULT, a, b);
#endif
    result.at[i] = written(RESULT(), (T)(EXPRESSION));
  }
  result.store(RESULT_ACCESS == GPU_FLAT ? address_of(walk, 0, place{}) + where.element * sizeof(RESULT::stored)
                                         : address_of(walk, 0, where.first));
}

#if !TILE

/* ---- In the order of the result ---- */

template <int N> FORMULA span span_at(const gpu_walk &walk, index_type element) {
  place first = place_of(walk, element);
  return {element, first, place_of(walk, element + N - 1), (index_type)walk.axes[0].size.value - first.at[0]};
}

template <int N, int COUNT> FORMULA void map_packs(const gpu_walk &walk, index_type first, index_type end) {
  inputs<N> held[COUNT];
  UNROLLED for (int step = 0; step < COUNT; step++) {
    index_type element = first + step * GPU_THREADS * N;
#define X(operand, name, format, access) fetch<access>(held[step].name, walk, operand, span_at<N>(walk, element));
    if (element < end) {
      INPUTS(X)
    }
#undef X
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

/* ---- A square of axes 0 and 1 at a time ---- */

constexpr int PACKS_PER_LINE = TILE / WIDTH, LINES_PER_STEP = GPU_THREADS / PACKS_PER_LINE;

/* Where rows are RAGGED, each line of a tile starts as much earlier as brings its stores to the start of a sector. The
 * turned inputs are read with a MARGIN before the tile, which covers every such skew. */
constexpr int SKEWS = RAGGED ? GPU_SECTOR / sizeof(RESULT::stored) : 1;
constexpr int MARGIN_STEPS = (SKEWS - 1 + LINES_PER_STEP - 1) / LINES_PER_STEP, MARGIN = MARGIN_STEPS * LINES_PER_STEP;

/* Lines are padded, so that a column lies in many banks. */
template <class Format, int ACCESS> struct tile {
  typedef typename Format::stored stored;
  stored at[ACCESS == GPU_TURNED ? MARGIN + TILE : 1][TILE + (sizeof(stored) + 3) / 4 * 4 / sizeof(stored)];
};

FORMULA span span_in(place corner, int along_0, int along_1) {
  corner.at[0] = corner.at[0] * TILE + along_0;
  corner.at[1] = corner.at[1] * TILE + along_1;
  return {0, corner, corner, WIDTH};
}

/* Skews repeat every SKEWS lines, so few of a thread's steps have to work one out. */
FORMULA int skew_of(const gpu_walk &walk, const place &corner, int first_line, int step) {
  int line = first_line + step * LINES_PER_STEP % SKEWS;
  return (ty_uint64)address_of(walk, 0, span_in(corner, 0, line).first) / sizeof(RESULT::stored) % SKEWS;
}

struct tiles {
#define X(operand, name, format, access) tile<format, access> name;
  INPUTS(X)
#undef X
};

/* A place before the start has wrapped around, and so lies past the end. */
FORMULA bool is_inside(const gpu_walk &walk, const span &where) {
  return where.first.at[0] < (index_type)walk.tiled_sizes[0] && where.first.at[1] < (index_type)walk.tiled_sizes[1];
}

template <bool WHOLE> FORMULA void map_tile(const gpu_walk &walk, const place &corner, tiles &shared) {
  int offset = threadIdx.x % PACKS_PER_LINE * WIDTH, first_line = threadIdx.x / PACKS_PER_LINE;
  inputs<WIDTH> held[MARGIN_STEPS + STEPS];

  UNROLLED for (int step = 0, line = first_line; step < MARGIN_STEPS + STEPS; step++, line += LINES_PER_STEP) {
    span turned = span_in(corner, line - MARGIN, offset);
    span straight = span_in(corner, offset - skew_of(walk, corner, first_line, step), line);
#define X(operand, name, format, access)                                                                               \
  if (access == GPU_TURNED ? WHOLE || is_inside(walk, turned) : step < STEPS && (WHOLE || is_inside(walk, straight)))  \
    fetch<access>(held[step].name, walk, operand, access == GPU_TURNED ? turned : straight);
    INPUTS(X)
#undef X
  }
  UNROLLED for (int step = 0, line = first_line; step < MARGIN_STEPS + STEPS; step++, line += LINES_PER_STEP) {
#define X(operand, name, format, access)                                                                               \
  if constexpr (access == GPU_TURNED)                                                                                  \
    UNROLLED for (int i = 0; i < WIDTH; i++) shared.name.at[line][offset + i] = held[step].name.at[i];
    INPUTS(X)
#undef X
  }
  __syncthreads();
  UNROLLED for (int step = 0, line = first_line; step < STEPS; step++, line += LINES_PER_STEP) {
    int start = offset - skew_of(walk, corner, first_line, step);
#define X(operand, name, format, access)                                                                               \
  if constexpr (access == GPU_TURNED)                                                                                  \
    UNROLLED for (int i = 0; i < WIDTH; i++) held[step].name.at[i] = shared.name.at[MARGIN + start + i][line];
    INPUTS(X)
#undef X
    span where = span_in(corner, start, line);
    if (WHOLE || is_inside(walk, where)) compute_and_store(walk, held[step], where);
  }
}

/* Tests around single elements make the compiler work out each address afresh, so only the edges have them. */
KERNEL(map, gpu_walk, walk) {
  __shared__ tiles shared;
  place corner = place_of(walk, blockIdx.x);
  if (WIDTH == 1 && is_inside(walk, span_in(corner, -MARGIN, 0)) &&
      is_inside(walk, span_in(corner, TILE - 1, TILE - 1)))
    map_tile<true>(walk, corner, shared);
  else
    map_tile<false>(walk, corner, shared);
}

#endif
