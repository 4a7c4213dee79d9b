/* What the backend of a GPU has beside its plans: memory, queues, events, users' kernels and graphs. */
#pragma once

#include "plans/backend.h"

/* Where an arena gets its memory. `device` is a GPU's number, and 0 for the host. */
typedef struct {
  size_t page_size;
  /* How many addresses to reserve at a time. If 0, `reserve` gives usable memory, which goes back only whole, and
   * there is no `map` or `unmap`. */
  size_t region_size;
  ty_status (*reserve)(int device, size_t bytes, char **address);
  void (*release)(int device, char *address, size_t bytes);
  ty_status (*map)(int device, char *address, size_t bytes);
  void (*unmap)(int device, char *address, size_t bytes);
  /* Bytes that the system could still give. */
  size_t (*available)(int device);
} ty_memory_source;

#define TY_HOST (-1)

/* An address, and the GPU it is on or TY_HOST. */
typedef struct {
  char *data;
  int device;
} ty_place;

typedef struct {
  bool is_pointer, is_const;
  ty_dtype dtype; /* of the number, or of what is pointed to; TY_DEFAULT_DTYPE if there is no such dtype */
  int size;       /* of the same; 0 for void */
} ty_kernel_parameter;

enum { TY_MAX_KERNEL_PARAMETERS = 64 };

struct ty_kernel {
  int parameter_count;
  ty_kernel_parameter parameters[TY_MAX_KERNEL_PARAMETERS];
};

enum { TY_GRAPH_NEEDS = 64 };

/* The work of a graph. `list_needs` is asked about each step in turn, and gives the earlier ones that it waits for. */
typedef struct {
  int count;
  ty_status (*queue)(void *context, int step, const ty_queue *queue);
  int (*list_needs)(void *context, int step, int needs[TY_GRAPH_NEEDS]);
  void *context;
} ty_graph_steps;

typedef struct {
  const char *version; /* first, so that an engine of any version can read it */
  ty_backend compute;

  ty_status (*device_count)(int *count);
  ty_status (*properties)(int device, ty_gpu_properties *properties);
  /* For TY_HOST, the source of pinned memory. */
  ty_status (*memory_source)(int device, ty_memory_source *source);

  /* Queues last as long as the process. */
  ty_status (*queue_new)(ty_queue *queue);
  ty_status (*event_new)(int device, bool timed, void **event);
  void (*event_free)(void *event);
  ty_status (*record)(const ty_queue *queue, void *event);
  ty_status (*queue_waits)(const ty_queue *queue, void *event);
  /* These two concern `event`, or the whole queue if it is NULL. */
  ty_status (*host_waits)(const ty_queue *queue, void *event);
  ty_status (*is_done)(const ty_queue *queue, void *event, bool *done);
  ty_status (*elapsed_ms)(void *earlier, void *later, double *milliseconds);
  /* Whether this thread's finished work has left a fault. Until that is taken, the thread's updates take no step. */
  bool (*has_fault)(void);
  ty_status (*take_fault)(ty_fault *fault);

  /* Pageable host memory is read before this returns, but written only by the time the queue is waited for. */
  ty_status (*copy)(const ty_queue *queue, ty_place to, ty_place from, size_t bytes);

  ty_status (*blas_handle)(const ty_queue *queue, void **handle);
  ty_status (*kernel_compile)(int device, const char *source, const char *name, const ty_kernel **kernel);
  /* Each argument is the bytes of its parameter. */
  ty_status (*kernel_launch)(const ty_queue *queue, const ty_kernel *kernel, const ty_launch *launch,
                             uint64_t *arguments);

  /* Compiles side by side the kernels that the steps will need, and runs none. What fails here fails again then. */
  void (*load_kernels)(int device, const ty_graph_steps *steps);
  /* A graph is work that is queued once, without running, and launched as a whole many times. Renewing a step queues
   * it again, with other addresses or numbers, for later launches. If that fails the graph is fit only to be freed. */
  ty_status (*graph_new)(int device, const ty_graph_steps *steps, void **graph);
  ty_status (*graph_renew)(void *graph, const ty_graph_steps *steps, int step);
  ty_status (*graph_launch)(const ty_queue *queue, void *graph);
  void (*graph_free)(void *graph);
} ty_gpu_backend;

/* The one symbol that libtycho_cuda.so exports. */
TY_FOR_BACKENDS extern const ty_gpu_backend ty_cuda_backend;

/* The engine's setting, for the products of a backend. */
TY_FOR_BACKENDS bool ty_tf32_allowed(void);
