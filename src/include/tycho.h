/* Tycho's engine: tensors and their memory, on the CPU and on CUDA GPUs. Include this header, and not its parts.
 *
 * - A function that can fail returns a ty_status. On failure it has changed no tensor, owes the caller nothing, and
 *   ty_error_message() says why. The others cannot fail. The engine never prints, raises or aborts.
 * - Arguments are borrowed for the length of the call, and pointers must not be NULL, unless a comment says otherwise.
 * - What a ty_X_new gives is the caller's, to pass once to ty_X_free or ty_X_release, which also take NULL.
 * - A pointer that is returned is borrowed. It lasts as long as the object asked, or else as long as the process.
 * - Positions and dimensions count from 1, and from -1 at the end, as they do in Lua.
 * - A `ty_tensor **result` receives a new handle, which the caller frees with ty_free. Where a function also takes
 *   `out` and that is not NULL, the values go there instead, and `result` is not used.
 * - Any thread may call any function. Threads may share a tensor as long as none writes it while another uses it.
 * - Fill a struct with an initialiser, so that the fields which you leave out are 0. No field has any other default:
 *   an `epsilon` or a `scale` that is left out is 0.
 *
 * A program that follows these headers and the manual still compiles and works with later releases. Structs may gain
 * fields and enums may gain values, so expect values that are not listed. A release that changes a layout raises the
 * SONAME: an older binary then does not load it, and has to be recompiled. Exported names that no installed header
 * declares are the libraries' own, and may change. */
#ifndef TYCHO_H
#define TYCHO_H

#define TY_VERSION "0.1.0"

#include "tycho_base.h"     /* errors, dtypes, devices, shapes and scalars */
#include "tycho_devices.h"  /* GPUs, streams, events, kernels, threads and profiles */
#include "tycho_fft.h"      /* Fourier transforms */
#include "tycho_files.h"    /* loading and saving */
#include "tycho_linalg.h"   /* BLAS, solving and factoring */
#include "tycho_memory.h"   /* arenas, budgets and synced memory */
#include "tycho_ops.h"      /* indexing, arranging, arithmetic, reductions, ordering and products */
#include "tycho_tensor.h"   /* handles, creation, your own memory, elements, copies and views */
#include "tycho_training.h" /* layers, losses and optimisers */

#endif
