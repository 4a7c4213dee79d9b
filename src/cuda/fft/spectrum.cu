/* What cuFFT leaves undone. Each stage also scales.
 *
 * To mirror, each bin of the first half of a line gives its conjugate to the opposite bin, which has the negated
 * frequency along every axis. To make a half spectrum Hermitian, bin 0 and the Nyquist bin become their means with the
 * conjugates of their opposites. cuFFT's result is otherwise undefined. */
#include "cuda/fft/spectrum_job.h"

#if WIDE
typedef ty_uint64 index_type;
#else
typedef ty_uint32 index_type;
#endif

constexpr int STAGE = OPERATION;

struct alignas(2 * sizeof(T)) number {
  T re, im;
};

struct bin {
  index_type line, opposite_line, along, inner;
};

FORMULA bin bin_at(const gpu_spectrum_job &job, index_type index) {
  bin found;
  found.inner = peel(index, job.inner), found.along = peel(index, job.half), found.line = index;
  index_type second = peel(index, job.sizes[1]), first = peel(index, job.sizes[0]);
  index_type firsts = job.sizes[0].value, seconds = job.sizes[1].value;
  found.opposite_line = (index * firsts + (first ? firsts - first : 0)) * seconds + (second ? seconds - second : 0);
  return found;
}

FORMULA index_type index_of(const gpu_spectrum_job &job, index_type line, index_type along, index_type inner) {
  index_type bins = STAGE == GPU_MIRROR_SPECTRUM ? job.length : job.half.value;
  return (line * bins + along) * (index_type)job.inner.value + inner;
}

KERNEL(finish_spectrum, gpu_spectrum_job, job) {
  const number *from = in_global((const number *)job.from);
  number *to = (number *)job.to, held[GPU_BINS_PER_THREAD];
  bin bins[GPU_BINS_PER_THREAD];
  index_type first = (index_type)blockIdx.x * GPU_BINS_PER_THREAD * GPU_THREADS + threadIdx.x, length = job.length;
  index_type places[GPU_BINS_PER_THREAD], count = job.count;
  T scale = job.scale;
  UNROLLED for (int i = 0; i < GPU_BINS_PER_THREAD; i++) {
    index_type index = first + i * GPU_THREADS;
    bin at = bins[i] = bin_at(job, index);
    places[i] = STAGE == GPU_MIRROR_SPECTRUM ? index_of(job, at.line, at.along, at.inner) : index;
    if (index < count) held[i] = from[places[i]];
  }
  UNROLLED for (int i = 0; i < GPU_BINS_PER_THREAD; i++) {
    if (first + i * GPU_THREADS >= count) break;
    bin at = bins[i];
    number z = held[i];
    bool is_end = at.along == 0 || 2 * at.along == length;
    if (STAGE == GPU_MAKE_HERMITIAN && is_end) {
      number other = from[index_of(job, at.opposite_line, at.along, at.inner)];
      z = at.line == at.opposite_line ? number{z.re, 0} : number{z.re / 2 + other.re / 2, z.im / 2 - other.im / 2};
    }
    z = {z.re * scale, z.im * scale};
    if (STAGE != GPU_MIRROR_SPECTRUM || scale != 1) to[places[i]] = z;
    if (STAGE == GPU_MIRROR_SPECTRUM && !is_end)
      to[index_of(job, at.opposite_line, length - at.along, at.inner)] = {z.re, 0 - z.im};
  }
}
