/* Matrix products for integers, exactly, and for floats too few to fill the GPU with the tiles of cuBLAS. A block makes
 * TILE_ROWS by TILE of the result, and a thread a square of that. Where a tile has fewer squares than the block has
 * threads, it is made in slices, which share the inner axis and are added up in a fixed order.
 *
 * The factors pass through shared memory DEPTH inner positions at a time, as they lie: a is TRANSPOSED if it is dense
 * along its rows' axis, and b is dense along its COLUMNS or else along the inner axis. */
#include "cuda/products/deliver.cu"

constexpr int STAGE = OPERATION, SIDE = GPU_PRODUCT_SQUARE;
constexpr int ACROSS = TILE / SIDE, SQUARES = TILE_ROWS / SIDE * ACROSS, SLICES = GPU_THREADS / SQUARES;
/* Deep enough that the sums of one panel take as long as the loads of the next. */
constexpr int DEPTH = (TILE_ROWS + TILE <= 48 ? 64 : TILE_ROWS + TILE <= 80 ? 32 : 16) * (WIDTH == SIDE ? 2 : 1);

template <int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) neighbours { T at[N]; };

typedef T square[SIDE][SIDE];

/* ---- Panels: LINES rows of a, or columns of b ---- */

template <int LINES, bool ALONG_INNER> struct panel {
  static constexpr int COUNT = ALONG_INNER ? LINES : DEPTH, LENGTH = ALONG_INNER ? DEPTH : LINES;
  static constexpr int PACKS_ACROSS = LENGTH / WIDTH, APART = GPU_THREADS / PACKS_ACROSS, PACKS = COUNT / APART;
  typedef pack<RESULT, WIDTH> part[PACKS];

  /* The padding puts neighbouring lines in different banks. */
  alignas(16) T at[COUNT][LENGTH + (ALONG_INNER ? SIDE : 0)];

  /* Where a thread's first pack lies. */
  FORMULA int down() { return threadIdx.x / PACKS_ACROSS; }
  FORMULA int across() { return threadIdx.x % PACKS_ACROSS * WIDTH; }
  FORMULA const stored *first_pack(const stored *corner, ty_int64 leading) {
    return corner + down() * leading + across();
  }

  /* Zeros past the given numbers of lines and inner positions. */
  FORMULA void load(part &into, const stored *from, ty_int64 leading, int lines, int depth) {
    int left = across() < (ALONG_INNER ? depth : lines) ? (ALONG_INNER ? lines : depth) - down() : 0;
    UNROLLED for (int i = 0; i < PACKS; i++, from += APART * leading) {
      into[i].whole = {};
      if (i * APART < left) into[i].load((const char *)in_global(from));
    }
  }

  __device__ void fill(const part &from) {
    UNROLLED for (int i = 0; i < PACKS; i++) {
      neighbours<WIDTH> values;
      UNROLLED for (int j = 0; j < WIDTH; j++) values.at[j] = from[i][j];
      *(neighbours<WIDTH> *)&at[down() + i * APART][across()] = values;
    }
  }

  /* A square's lines are neighbours or are spread out, whichever can be read without conflicts. */
  FORMULA int line_of(int place, int i) { return ALONG_INNER ? place + i * (LINES / SIDE) : place * SIDE + i; }
  FORMULA int slot_of(int line) { return ALONG_INNER ? line % (LINES / SIDE) * SIDE + line / (LINES / SIDE) : line; }

  /* By line, then by inner position. */
  __device__ void read(square &into, int place, int inner) const {
    UNROLLED for (int i = 0; i < SIDE; i++) {
      auto values =
          *(const neighbours<SIDE> *)(ALONG_INNER ? &at[line_of(place, i)][inner] : &at[inner + i][place * SIDE]);
      UNROLLED for (int j = 0; j < SIDE; j++)(ALONG_INNER ? into[i][j] : into[j][i]) = values.at[j];
    }
  }
};

typedef panel<TILE_ROWS, !TRANSPOSED> left_panel;
typedef panel<TILE, !COLUMNS> right_panel;

union workspace {
  struct {
    left_panel left;
    right_panel right;
  } panels;
  alignas(16) T of_slices[SLICES][TILE_ROWS][TILE]; /* with columns in their slots */
};

/* ---- Summing ---- */

/* Four neighbouring threads take two by two squares, as shared memory serves such pairs at twice the rate. */
FORMULA int place_down() { return threadIdx.x % SQUARES / (2 * ACROSS) * 2 + threadIdx.x % 2; }
FORMULA int place_across() { return threadIdx.x / 2 % ACROSS; }
FORMULA int own_slice() { return threadIdx.x / SQUARES; }

FORMULA void add_panels(square &sums, const workspace &shared, int depth) {
  _Pragma("unroll 2") for (int start = 0; start < depth; start += SLICES * SIDE) {
    square a, b;
    shared.panels.left.read(a, place_down(), start + own_slice() * SIDE);
    shared.panels.right.read(b, place_across(), start + own_slice() * SIDE);
    UNROLLED for (int i = 0; i < SIDE * SIDE * SIDE; i++) {
      int inner = i / (SIDE * SIDE), row = i / SIDE % SIDE, column = i % SIDE;
      sums[row][column] = plus_product(sums[row][column], a[row][inner], b[column][inner]);
    }
  }
}

/* Each turn loads one pair of panels while it sums the pair before. */
FORMULA void multiply_run(workspace &shared, const product &job, const piece &own) {
  int rows = (int)min(job.m - own.row, (ty_int64)TILE_ROWS), columns = (int)min(job.n - own.column, (ty_int64)TILE);
  ty_int64 at = own.run * job.run_length, end = min(job.k, at + job.run_length);
  ty_int64 a_leading = TRANSPOSED ? job.a.column_step : job.a.row_step, a_step = TRANSPOSED ? a_leading : 1;
  ty_int64 b_leading = COLUMNS ? job.b.row_step : job.b.column_step, b_step = COLUMNS ? b_leading : 1;
  const stored *a = left_panel::first_pack(own.a + at * a_step, a_leading);
  const stored *b = right_panel::first_pack(own.b + at * b_step, b_leading);
  square sums = {};
  _Pragma("unroll 1") for (int ready = 0;; at += DEPTH, a += DEPTH * a_step, b += DEPTH * b_step) {
    int depth = (int)min(end - at, (ty_int64)DEPTH);
    left_panel::part left;
    right_panel::part right;
    left_panel::load(left, a, a_leading, rows, depth);
    right_panel::load(right, b, b_leading, columns, depth);
    add_panels(sums, shared, ready);
    __syncthreads();
    if (depth <= 0) break;
    shared.panels.left.fill(left);
    shared.panels.right.fill(right);
    ready = depth;
    __syncthreads();
  }
  UNROLLED for (int i = 0; i < SIDE; i++) {
    T *into = &shared.of_slices[own_slice()][left_panel::line_of(place_down(), i)][place_across() * SIDE];
    *(neighbours<SIDE> *)into = {{sums[i][0], sums[i][1], sums[i][2], sums[i][3]}};
  }
  __syncthreads();
}

/* ---- Finishing ---- */

constexpr int ROWS_AT_ONCE = GPU_THREADS / TILE, OUTPUTS = TILE_ROWS / ROWS_AT_ONCE, HELD = OUTPUTS < 4 ? OUTPUTS : 4;

FORMULA int row_in_tile(int output) { return output * ROWS_AT_ONCE + threadIdx.x / TILE; }

FORMULA spot spot_of(const piece &own, int output) {
  return {own.batch, own.row + row_in_tile(output), own.column + threadIdx.x % TILE};
}

FORMULA void load_group(addends (&given)[HELD], const product &job, const piece &own, int first) {
  UNROLLED for (int i = 0; STAGE != GPU_PARTIAL_SUMS && i < HELD; i++) {
    if (is_inside(job, spot_of(own, first + i))) given[i] = load_addends(job, spot_of(own, first + i));
  }
}

FORMULA void finish(const product &job, const piece &own, const workspace &shared, int output, const addends &given) {
  spot where = spot_of(own, output);
  if (!is_inside(job, where)) return;
  T sum = 0, *of_runs = (T *)job.partial_sums + index_of(job, where) * job.runs;
  if (STAGE == GPU_TOTAL_OF_SUMS) {
    for (int run = 0; run < job.runs; run++) sum = plus(sum, of_runs[run]);
  } else {
    UNROLLED for (int slice = 0; slice < SLICES; slice++) {
      sum = plus(sum, shared.of_slices[slice][row_in_tile(output)][right_panel::slot_of(threadIdx.x % TILE)]);
    }
  }
  if (STAGE == GPU_PARTIAL_SUMS)
    of_runs[own.run] = sum;
  else
    deliver(job, where, given, sum);
}

FORMULA piece own_tile(const product &job) { return own_piece(job, TILE_ROWS, TILE); }

PREPARED_KERNEL(multiply, product, job, own_tile, GPU_THREADS, sizeof(T) == 8 ? 1 : 2) {
  __shared__ workspace shared;
  const piece &own = prepared;
  addends given[HELD] = {};
  load_group(given, job, own, 0);
  if (STAGE != GPU_TOTAL_OF_SUMS) multiply_run(shared, job, own);
  _Pragma("unroll 1") for (int first = 0;; first += HELD) {
    UNROLLED for (int i = 0; i < HELD; i++) finish(job, own, shared, first + i, given[i]);
    if (first + HELD == OUTPUTS) break;
    load_group(given, job, own, first + HELD);
  }
}
