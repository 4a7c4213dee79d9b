/* The CPU's side of the backend interface. Each function is done when it returns, and ignores its queue. */
#pragma once

#include "plans/backend.h"

ty_status ty_cpu_map(const ty_queue *queue, const ty_map_plan *plan);
ty_status ty_cpu_chain(const ty_queue *queue, const ty_chain *chain);
ty_status ty_cpu_index(const ty_queue *queue, const ty_index_plan *plan);
ty_status ty_cpu_reduce(const ty_queue *queue, const ty_reduce_plan *plan);
ty_status ty_cpu_compact(const ty_queue *queue, const ty_compact_plan *plan);
ty_status ty_cpu_accumulate(const ty_queue *queue, const ty_accumulate_plan *plan);
ty_status ty_cpu_scan(const ty_queue *queue, const ty_scan_plan *plan);
ty_status ty_cpu_sort(const ty_queue *queue, const ty_sort_plan *plan);
ty_status ty_cpu_normalize(const ty_queue *queue, const ty_normalize_plan *plan);
ty_status ty_cpu_update(const ty_queue *queue, const ty_update_plan *plan);
ty_status ty_cpu_fill(const ty_queue *queue, const ty_fill_plan *plan);
ty_status ty_cpu_product(const ty_queue *queue, const ty_product_plan *plan);
ty_status ty_cpu_vector(const ty_queue *queue, const ty_vector_plan *plan);
ty_status ty_cpu_factor(const ty_queue *queue, const ty_factor_plan *plan);
ty_status ty_cpu_pool(const ty_queue *queue, const ty_pool_plan *plan);
ty_status ty_cpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan);
ty_status ty_cpu_cross_entropy(const ty_queue *queue, const ty_cross_entropy_plan *plan);

void ty_map_strings(const ty_map_plan *plan);
void ty_index_strings(const ty_index_plan *plan);
