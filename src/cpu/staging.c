#include "cpu/staging.h"

static void convert(ty_convert_loop *loop, const ty_grid *to, const ty_grid *from, ty_extent extent) {
  if (ty_is_packed(to, extent) && ty_is_packed(from, extent)) extent = (ty_extent){extent.width * extent.height, 1};
  for (int64_t row = 0; row < extent.height; row++)
    loop(extent.width, ty_grid_at(to, row, 0), ty_grid_at(from, row, 0));
}

void ty_load_tile(const ty_grid *to, ty_dtype math, const ty_grid *from, ty_dtype dtype, ty_extent extent) {
  if (dtype == math) {
    ty_loops_for_bits(dtype)->move(to, from, extent);
  } else if (ty_suits_loops(from, dtype, extent)) {
    convert(ty_loops_for(math)->from[dtype], to, from, extent);
  } else {
    ty_buffer buffer;
    ty_grid packed = ty_packed(buffer.bytes, dtype, extent);
    ty_loops_for_bits(dtype)->move(&packed, from, extent);
    convert(ty_loops_for(math)->from[dtype], to, &packed, extent);
  }
}

void ty_store_tile(const ty_grid *to, ty_dtype dtype, const ty_grid *from, ty_dtype math, ty_extent extent) {
  if (dtype == math || !ty_is_float(dtype)) {
    ty_loops_for_bits(dtype)->move(to, from, extent);
  } else if (ty_suits_loops(to, dtype, extent)) {
    convert(ty_conversion(math, dtype), to, from, extent);
  } else {
    ty_buffer buffer;
    ty_grid packed = ty_packed(buffer.bytes, dtype, extent);
    convert(ty_conversion(math, dtype), &packed, from, extent);
    ty_loops_for_bits(dtype)->move(to, &packed, extent);
  }
}
