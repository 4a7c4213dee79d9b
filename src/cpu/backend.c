#include "cpu/cpu.h"

const ty_backend ty_cpu_backend = {
    .map = ty_cpu_map,
    .index = ty_cpu_index,
    .reduce = ty_cpu_reduce,
    .compact = ty_cpu_compact,
    .accumulate = ty_cpu_accumulate,
    .scan = ty_cpu_scan,
    .sort = ty_cpu_sort,
    .normalize = ty_cpu_normalize,
    .update = ty_cpu_update,
    .fill = ty_cpu_fill,
    .product = ty_cpu_product,
    .vector = ty_cpu_vector,
    .factor = ty_cpu_factor,
    .pool = ty_cpu_pool,
    .batch_norm = ty_cpu_batch_norm,
    .cross_entropy = ty_cpu_cross_entropy,
    .chain = ty_cpu_chain,
};
