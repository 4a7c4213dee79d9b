/* The two ways in which an index tensor picks along one dimension. Both count a 0-d tensor as a vector of one. */
#pragma once

#include "core/dispatch.h"

typedef struct {
  ty_tensor tensor, index;
  int axis;
  bool one_each; /* the index has a position for each element, as for gather; otherwise one for each slice */
} ty_picking;

/* Checks the job's first two operands, a tensor and an index. */
ty_status ty_read_picking(const ty_job *job, int64_t dim, bool one_each, ty_picking *picking);
