/* GPUs, the CPU, and timing their work. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_DEVICES_H
#define TYCHO_DEVICES_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* ---- GPUs. A `device` is a GPU's number or TY_CURRENT_GPU. ---- */

typedef struct {
  char name[256];
  size_t total_memory;
  int major, minor; /* compute capability */
  int multiprocessors;
} ty_gpu_properties;

/* Loads the CUDA backend if need be. With no usable GPU it gives the reason, and a count of 0. */
ty_status ty_cuda_device_count(int *count);
ty_status ty_cuda_properties(int device, ty_gpu_properties *properties);
ty_status ty_cuda_mem_info(int device, size_t *free_bytes, size_t *total_bytes);
/* Waits for all streams of the device. Like every wait, it reports a bad index or a division by zero that this
 * thread's earlier work met on a GPU. */
ty_status ty_cuda_synchronize(int device);
/* Lets float32 products round their inputs to TF32, in the whole process. Returns the previous setting. */
bool ty_cuda_allow_tf32(bool allow);

/* Where a thread's GPU work goes. Each thread starts on GPU 0, with a stream of its own for each GPU. */
typedef struct {
  int device;
  ty_stream *stream; /* replaces the thread's own on that stream's GPU, or NULL; borrowed while it is selected */
} ty_cuda_selection;

ty_cuda_selection ty_cuda_selected(void);
ty_status ty_cuda_select(ty_cuda_selection selection);
/* The stream that this thread's work on `device` goes to; borrowed. */
ty_status ty_cuda_current_stream(int device, ty_stream **stream);
/* This thread's cublasHandle_t for the current device, on the current stream and in host pointer mode; borrowed. */
ty_status ty_cuda_cublas(void **handle);

ty_status ty_stream_new(int device, ty_stream **stream);
/* Adds an owner, who releases it too. */
void ty_stream_retain(ty_stream *stream);
/* Work that is queued on it still runs. */
void ty_stream_release(ty_stream *stream);
int ty_stream_device(const ty_stream *stream);
void *ty_stream_native(const ty_stream *stream); /* a cudaStream_t */
ty_status ty_stream_synchronize(ty_stream *stream);
/* Later work on `stream` waits for what is now queued on `other`. */
ty_status ty_stream_wait(ty_stream *stream, ty_stream *other);

typedef struct ty_event ty_event;

ty_status ty_event_new(ty_event **event);
void ty_event_free(ty_event *event);
/* A NULL stream means the current one. An event that was never recorded counts as done. */
ty_status ty_event_record(ty_event *event, ty_stream *stream);
ty_status ty_event_query(ty_event *event, bool *done);
ty_status ty_event_synchronize(ty_event *event);
/* Waits for both events. */
ty_status ty_event_elapsed_ms(ty_event *earlier, ty_event *later, double *milliseconds);
ty_status ty_stream_wait_event(ty_stream *stream, ty_event *event);

/* A user's CUDA C kernel. Compiled kernels are cached, and live as long as the process. */
typedef struct ty_kernel ty_kernel;

typedef struct {
  int64_t grid[3], block[3];
  int64_t shared_bytes;
} ty_launch;

ty_status ty_kernel_compile(const char *source, const char *name, const ty_kernel **kernel);
/* Arguments are checked against the kernel's parameters: contiguous tensors for pointers, scalars for numbers. */
ty_status ty_kernel_launch(const ty_kernel *kernel, const ty_launch *launch, const ty_operand *arguments, int count);

/* ---- The CPU ---- */

/* Sets the threads that CPU operations and BLAS use, in the whole process. */
ty_status ty_set_threads(int64_t count);
int ty_threads(void);
/* The vector instructions in use: "baseline", "avx2" or "avx512". */
const char *ty_cpu_isa(void);
/* Loads OpenBLAS if need be, and gives its version and the name of its kernel. */
ty_status ty_blas_info(const char **version, const char **kernel);

/* ---- Timing ---- */

/* Waits for every GPU that has been used, and loads nothing if none has. */
ty_status ty_synchronize(void);

typedef struct ty_profile ty_profile;

/* One operation. Times are seconds from the start of the profile: on its device, and as the host spent them. */
typedef struct {
  const char *name;
  ty_device device;
  int64_t bytes; /* of its operands and results */
  double start, seconds, host_start, host_seconds;
} ty_profile_entry;

/* Records this thread's operations, up to a million. That thread must stop or free its profiles, the latest first. */
ty_status ty_profile_start(ty_profile **profile);
/* Waits for the recorded work. The entries last as long as the profile. */
ty_status ty_profile_stop(ty_profile *profile, const ty_profile_entry **entries, int64_t *count);
void ty_profile_free(ty_profile *profile);

TY_END_PUBLIC

#endif
