/* The options of Fourier transforms along several dimensions. */
#include "binding/declared.h"

ty_status fft_over(ty_fft_kind kind, const ty_tensor *tensor, const ty_shape *n, const ty_shape *s,
                   const ty_shape *dims, int count, ty_fft_norm norm, ty_tensor **result) {
  if (n && s) return TY_REFUSE("'s' is another name for 'n', so give only one");
  const ty_shape *lengths = n ? n : s, *listed = dims ? dims : lengths;
  if (listed && listed->ndim == 0) return TY_REFUSE("expected at least one dimension, got an empty list");
  if (dims || count == 0) count = listed ? listed->ndim : 0;
  if (lengths && lengths->ndim != count)
    return TY_REFUSE("expected a length for each of %d dimensions, got %d", count, lengths->ndim);
  return ty_fft(kind, tensor, dims ? dims->sizes : NULL, lengths ? lengths->sizes : NULL, count, norm, result);
}
