/* The table of loops for one ISA and ELEMENT, which the build defines. Loops that it leaves out are not compiled. */
#ifndef ELEMENT /* for tools that read this file by itself */
#define ISA baseline
#define ELEMENT float32
#endif

/* First, as <tgmath.h> turns the names that it declares into macros. */
#include "cpu/loops/vector_math.h"

#include "cpu/attention/attend_loops.h"
#include "cpu/attention/rope_loops.h"
#include "cpu/attention/run_loops.h"
#include "cpu/convolution/pool_loops.h"
#include "cpu/creation/fill_loops.h"
#include "cpu/elementwise/quick_loops.h"
#include "cpu/indexing/accumulate_loops.h"
#include "cpu/indexing/index_loops.h"
#include "cpu/linalg/reflection_loops.h"
#include "cpu/linalg/small_loops.h"
#include "cpu/loops/conversions.h"
#include "cpu/loops/moves.h"
#include "cpu/normalization/batch_norm_loops.h"
#include "cpu/normalization/column_loops.h"
#include "cpu/normalization/gradient_loops.h"
#include "cpu/normalization/normalize_loops.h"
#include "cpu/optim/update_loops.h"
#include "cpu/products/cdist_loops.h"
#include "cpu/products/product_loops.h"
#include "cpu/products/vector_product_loops.h"
#include "cpu/quantized/dequantize_loops.h"
#include "cpu/quantized/quantize_loops.h"
#include "cpu/reductions/reduce_loops.h"
#include "cpu/reductions/scan_loops.h"
#include "cpu/reductions/term_loops.h"
#include "cpu/sorting/sort_loops.h"

const ty_loops JOIN(JOIN(ty_loops_, ISA), JOIN(_, ELEMENT)) = {
    .map = {TY_ELEMENTWISE_OPS(MAP_ENTRY)},
    .find_fault = T_IS_FLOAT ? NULL : find_fault,
    .from = {TY_CONVERSIONS(CONVERSION_ENTRY)},
    .to_float16 = T_HAS_HALVES ? narrow_to_float16 : to_float16,
    .to_bfloat16 = T_HAS_HALVES ? narrow_to_bfloat16 : to_bfloat16,
    .fill = fill_elements,
    .advance_counts = advance_counts,
    .fold_rows = fold_rows,
    .fold_columns = fold_columns,
    .divide = divide,
    .fold_terms = FOLD_TERMS,
    .multiply = T_IS_FLOAT || T_IS_UNSIGNED ? multiply : NULL,
    .multiply_vector = T_IS_FLOAT ? multiply_vector : NULL,
#if T_IS_FLOAT
    .attend_block = attend_block,
    .attend_block_backward = attend_block_backward,
    .attend_run = attend_run,
    .merge_runs = merge_runs,
    .turn_token = turn_token,
    .differentiate_rows = differentiate_rows,
    .softmax_columns = softmax_columns,
    .measure_distances = measure_distances,
    .add_up_slopes = add_up_slopes,
    .solve_one_scaled = solve_one_scaled,
    .factor_small = factor_small,
    .factor_by_reflections = factor_by_reflections,
#endif
    .accumulate = T_IS_FLOAT || T_IS_UNSIGNED || T_BITS == 64 ? accumulate : NULL,
    .add_groups = T_IS_FLOAT && T_BITS == 64 ? add_groups : NULL,
    .scan_rows = T_IS_FLOAT || T_IS_UNSIGNED ? scan_rows : NULL,
    .scan_extremes = T_IS_FLOAT || T_BITS == 64 ? scan_extremes : NULL,
    .scan_columns = T_IS_FLOAT || T_IS_UNSIGNED || T_BITS == 64 ? scan_columns : NULL,
    .add_up = T_IS_FLOAT || T_IS_UNSIGNED ? add_up : NULL,
    .normalize = {ROW_PASSES},
    .update = T_IS_FLOAT ? update_chunk : NULL,
    .sum_channel = T_IS_FLOAT ? sum_channel : NULL,
    .map_channel = T_IS_FLOAT ? map_channel : NULL,
    .sum_channel_columns = T_IS_FLOAT ? sum_channel_columns : NULL,
    .find_channel_maps = T_IS_FLOAT ? find_channel_maps : NULL,
    .map_channel_columns = T_IS_FLOAT ? map_channel_columns : NULL,
    .find_maxima = T_IS_FLOAT ? find_maxima : NULL,
    .find_maxima_of_planes = T_IS_FLOAT ? find_maxima_of_planes : NULL,
    .dequantize_rows = T_HAS_HALVES ? dequantize_rows : NULL,
    .quantize_tile = T_HAS_HALVES ? quantize_tile : NULL,
    .move = T_IS_UNSIGNED ? move : NULL,
    .gather = T_IS_UNSIGNED ? gather : NULL,
    .scatter = T_IS_UNSIGNED ? scatter : NULL,
    .make_keys = T_IS_UNSIGNED ? make_keys : NULL,
    .are_in_range = T_IS_UNSIGNED && T_BITS == 64 ? are_in_range : NULL,
    .rank_keys = T_IS_UNSIGNED && T_BITS == 64 ? rank_keys : NULL,
};
