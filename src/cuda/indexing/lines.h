/* Scatters and sums in which each element has an index of its own: see lines.cu. */
#pragma once

#include "cuda/indexing/lines_job.h"
#include "cuda/kernel.h"

/* Every place costs time and memory, so there must not be far more of them than terms. */
bool gpu_suits_lines(const gpu_lines *lines);
/* The key has its kernel and dtypes, says whether the lines are `columns`, and has for `width` the words of a sum. */
ty_status gpu_launch_lines(const ty_queue *queue, gpu_key key, gpu_lines *lines);
