/* Fourier transforms. A part of tycho.h, whose rules hold here. */
#ifndef TYCHO_FFT_H
#define TYCHO_FFT_H

#include "tycho_base.h"

TY_BEGIN_PUBLIC

/* TY_RFFT takes reals, and leaves out the negative frequencies of its last dimension. TY_IRFFT is its inverse. */
typedef enum { TY_FFT, TY_IFFT, TY_RFFT, TY_IRFFT } ty_fft_kind;

/* Which direction is divided by the number of points. With TY_FFT_ORTHO both are, by its square root. */
typedef enum { TY_FFT_BACKWARD, TY_FFT_ORTHO, TY_FFT_FORWARD } ty_fft_norm;

/* Transforms `count` dimensions, or all for a count of 0. If `dims` is NULL they are the last ones. The signal is cut
 * or padded with zeros to `lengths`. If that is NULL or has -1, a length is the size of its dimension, or for the last
 * one of TY_IRFFT 2 * (size - 1). */
ty_status ty_fft(ty_fft_kind kind, const ty_tensor *tensor, const int64_t *dims, const int64_t *lengths, int count,
                 ty_fft_norm norm, ty_tensor **result);

TY_END_PUBLIC

#endif
