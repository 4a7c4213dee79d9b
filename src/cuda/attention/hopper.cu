/* What attention's kernels for Hopper share: the copies of their tiles, and the order in which blocks take them. */
#include "cuda/attention/fragments.cu"
#include "cuda/kernels/hopper.cu"

/* ---- Copying ---- */

/* A batch along each axis. */
struct batch_place {
  int along[TY_BATCH_AXES];

  __device__ batch_place(const gpu_attention &job, ty_uint32 batch) {
    UNROLLED for (int axis = 0; axis < TY_BATCH_AXES - 1; axis++) along[axis] = peel(batch, job.batch_sizes[axis]);
    along[TY_BATCH_AXES - 1] = batch;
  }
  /* An axis that is broadcast has one place in the array's map. */
  __device__ int in(const ty_batched &array, int axis) const { return array.batch_steps[axis] ? along[axis] : 0; }
};

/* What lies outside the array is read as zeros. The barrier must expect the bytes. */
template <class Tile>
FORMULA void copy_tile(Tile &to, barrier &filled, const gpu_tensor_map &map, const ty_batched &array,
                       const batch_place &batch, int row) {
  UNROLLED for (int panel = 0; panel < Tile::PANELS; panel++) {
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, "
                 "%6, %7}], [%2];" ::"r"(shared_address(to.at[panel])),
                 "l"(&map), "r"(shared_address(&filled)), "r"(panel * GPU_PANEL), "r"(row), "r"(batch.in(array, 0)),
                 "r"(batch.in(array, 1)), "r"(batch.in(array, 2))
                 : "memory");
  }
}

/* Into the cache. */
template <class Tile>
FORMULA void prefetch_tile(const Tile &, const gpu_tensor_map &map, const ty_batched &array, const batch_place &batch,
                           int row) {
  UNROLLED for (int panel = 0; panel < Tile::PANELS; panel++) {
    asm volatile("cp.async.bulk.prefetch.tensor.5d.L2.global [%0, {%1, %2, %3, %4, %5}];" ::"l"(&map),
                 "r"(panel * GPU_PANEL), "r"(row), "r"(batch.in(array, 0)), "r"(batch.in(array, 1)),
                 "r"(batch.in(array, 2))
                 : "memory");
  }
}

/* ---- The order of the work ---- */

constexpr int NO_MORE = -1;

struct tile_of_batch {
  int batch, rank;
};

FORMULA tile_of_batch tile_at(const gpu_tile_order &order, ty_uint32 index) {
  ty_uint32 set = index, rank = peel(set, order.tiles_in_set);
  ty_uint32 in_set = set < order.full_sets ? peel(rank, order.set_size) : peel(rank, order.last_set_size);
  return {(int)(set * (ty_uint32)order.set_size.value + in_set), (int)rank};
}
