/* Devices, and the GPU backend, which is loaded when a GPU is first asked for. */
#pragma once

#include "plans/gpu_backend.h"

#define TY_CPU_DEVICE ((ty_device){TY_CPU, 0})

static inline ty_device ty_gpu_device(int index) { return (ty_device){TY_CUDA, index}; }
static inline bool ty_same_device(ty_device a, ty_device b) { return a.kind == b.kind && a.index == b.index; }

/* Set once a GPU has been resolved. */
extern const ty_gpu_backend *ty_gpu;

/* Checks that the device exists, and puts a number in place of TY_CURRENT_GPU. */
ty_status ty_resolve_gpu(int *index);
ty_status ty_resolve_device(ty_device *device);
ty_status ty_resolve_location(ty_location *location);
/* True in a child that was forked after a GPU was used: there the backend must not be called. */
bool ty_gpu_is_out_of_reach(void);
/* Fails there, and where there is no GPU. */
ty_status ty_check_gpu_in_reach(void);
