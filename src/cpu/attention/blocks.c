/* Moves rows between the arrays of a plan and a thread's buffers. */
#include "cpu/attention/blocks.h"

#include "cpu/staging.h"

#include <string.h>

static int64_t math_size_of(const ty_attention_block *block) {
  return ty_size_of(ty_math_dtype(block->plan->forward.dtype));
}

char *ty_attention_row(const ty_attention_block *block, const ty_batched *array, int64_t row) {
  const ty_attend_plan *plan = &block->plan->forward;
  int64_t size = ty_size_of(array == &plan->mask ? plan->mask_dtype : plan->dtype);
  return array->data + (ty_batch_start(plan, array, block->batch) + row * array->row_step) * size;
}

int64_t ty_attention_length(const ty_attention_block *block) {
  const ty_attend_plan *plan = &block->plan->forward;
  const int64_t *lengths = (const int64_t *)plan->length.data;
  return lengths ? ty_usable_length(lengths[ty_batch_start(plan, &plan->length, block->batch)], plan->keys)
                 : plan->keys;
}

void ty_load_attention_rows(const ty_attention_block *block, void *buffer, ty_attention_rows from) {
  ty_dtype dtype = block->plan->forward.dtype;
  ty_convert_loop *convert = ty_loops_for(ty_math_dtype(dtype))->from[dtype];
  int64_t size = math_size_of(block), padding = (block->pitch - from.columns) * size;
  char *to = buffer, *first = ty_attention_row(block, from.array, from.first);
  if (!padding && from.array->row_step == from.columns) from.columns *= from.count, from.count = 1;
  for (int64_t row = 0; row < from.count; row++, to += block->pitch * size) {
    convert(from.columns, to, first + row * from.array->row_step * ty_size_of(dtype));
    if (padding) memset(to + from.columns * size, 0, (size_t)padding);
  }
}

void ty_store_attention_rows(const ty_attention_block *block, ty_attention_rows to, void *buffer) {
  ty_dtype dtype = block->plan->forward.dtype, math = ty_math_dtype(dtype);
  ty_grid target = {ty_attention_row(block, to.array, to.first), ty_size_of(dtype),
                    to.array->row_step * ty_size_of(dtype)};
  ty_grid source = {buffer, ty_size_of(math), block->pitch * ty_size_of(math)};
  for (int64_t row = 0; row < to.count; row++, target.data += target.pitch, source.data += source.pitch)
    ty_store_tile(&target, dtype, &source, math, (ty_extent){to.columns, 1});
}

void ty_turn_queries(const ty_attention_block *block, void *turned, void *rows, int64_t count, int64_t columns) {
  int64_t size = math_size_of(block);
  if (count < TY_BLOCK_QUERIES) memset(turned, 0, (size_t)(columns * TY_TURNED_PITCH * size));
  ty_loops_for_bits(ty_math_dtype(block->plan->forward.dtype))
      ->move(&(ty_grid){turned, size, TY_TURNED_PITCH * size}, &(ty_grid){rows, block->pitch * size, size},
             (ty_extent){count, columns});
}

void ty_turn_queries_back(const ty_attention_block *block, void *rows, void *turned, int64_t count, int64_t columns) {
  int64_t size = math_size_of(block);
  ty_loops_for_bits(ty_math_dtype(block->plan->forward.dtype))
      ->move(&(ty_grid){rows, size, block->pitch * size}, &(ty_grid){turned, TY_TURNED_PITCH * size, size},
             (ty_extent){columns, count});
}
