/* Tensor maps, by which Hopper's copy engine finds the tiles of an array. A map is a kernel's parameter like any other,
 * so a graph captures and renews it with the rest. */
#include "cuda/runtime.h"

_Static_assert(sizeof(gpu_tensor_map) == sizeof(CUtensorMap), "a map is the driver's");

ty_status gpu_map_halves(int device, const gpu_tiled_array *array, gpu_tensor_map *map) {
  cuuint64_t sizes[GPU_MAPPED_AXES], steps[GPU_MAPPED_AXES - 1];
  cuuint32_t tile[GPU_MAPPED_AXES] = {array->tile_columns, array->tile_rows, 1, 1, 1}, ones[] = {1, 1, 1, 1, 1};
  for (int axis = 0; axis < GPU_MAPPED_AXES; axis++) {
    sizes[axis] = (cuuint64_t)array->sizes[axis];
    if (axis > 0) steps[axis - 1] = sizes[axis] > 1 ? (cuuint64_t)array->steps[axis - 1] * sizeof(uint16_t) : GPU_WORD;
  }
  CUtensorMap made;
  TY_TRY(gpu_enter(device));
  TY_TRY(gpu_check(
      gpu_driver.cuTensorMapEncodeTiled(&made, CU_TENSOR_MAP_DATA_TYPE_UINT16, GPU_MAPPED_AXES, array->data, sizes,
                                        steps, tile, ones, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "describe an array to the copy engine"));
  memcpy(map, &made, sizeof made);
  return TY_OK;
}
