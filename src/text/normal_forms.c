/* NFC, NFD, NFKC and NFKD, for one starter and its marks at a time. utf8proc's own would sort a run of marks in
 * quadratic time, and could not tell which bytes came from which. */
#include "text/parts.h"

enum { COMBINING_CLASSES = 256 };

/* By combining class, and stably. */
static ty_status sort_marks(int32_t *marks, size_t count, ty_array *scratch) {
  size_t places[COMBINING_CLASSES + 1] = {0};
  TY_TRY(ty_array_resize(scratch, count * sizeof *marks));
  const int32_t *unsorted = memcpy(scratch->data, marks, scratch->size);
  for (size_t i = 0; i < count; i++) places[ty_combining_class(unsorted[i]) + 1]++;
  for (int class = 1; class < COMBINING_CLASSES; class ++) places[class] += places[class - 1];
  for (size_t i = 0; i < count; i++) marks[places[ty_combining_class(unsorted[i])]++] = unsorted[i];
  return TY_OK;
}

static ty_status put_in_order(int32_t *codes, size_t count, ty_array *scratch) {
  for (size_t start = 0, end; start < count; start = end + 1) {
    bool is_sorted = true;
    int last = 0, class;
    for (end = start; end < count && (class = ty_combining_class(codes[end])) > 0; end++, last = class)
      is_sorted &= class >= last;
    if (!is_sorted) TY_TRY(sort_marks(codes + start, end - start, scratch));
  }
  return TY_OK;
}

/* Gives the new count. A character joins the last starter, unless one of its class or a higher one lies between. */
static size_t compose(int32_t *codes, size_t count) {
  int32_t *starter = NULL;
  size_t kept = 0;
  int last_class = -1;
  for (size_t i = 0; i < count; i++) {
    int class = ty_combining_class(codes[i]);
    int32_t composed = starter && last_class < class ? ty_compose(*starter, codes[i]) : 0;
    if (composed) {
      *starter = composed;
      continue;
    }
    if (class == 0) starter = &codes[kept];
    last_class = class == 0 ? -1 : class;
    codes[kept++] = codes[i];
  }
  return kept;
}

static ty_status settle_codes(ty_step *step) {
  size_t count = TY_LENGTH(step->codes, int32_t);
  if (count < 2) return TY_OK;
  TY_TRY(put_in_order(step->codes.data, count, &step->sorted));
  if (step->settings.compose) step->codes.size = compose(step->codes.data, count) * sizeof(int32_t);
  return TY_OK;
}

/* As Hangul's letters do, though all of them are starters. */
static bool joins_last_code(const ty_step *step, int32_t starter) {
  size_t count = TY_LENGTH(step->codes, int32_t);
  return step->settings.compose && count > 0 && ty_compose(((int32_t *)step->codes.data)[count - 1], starter);
}

/* The codes are the normal form of the source from `start` to `end`. Their bytes take their place in the array. */
static ty_status write_codes(ty_rewriter *rewriter, size_t start, size_t end) {
  ty_array *codes = &rewriter->step->codes;
  ty_slice normal = {codes->data, 0}, source = ty_subslice(rewriter->source.text, start, end);
  for (size_t i = 0; i < TY_LENGTH(*codes, int32_t); i++)
    normal.length += ty_write_char(((int32_t *)codes->data)[i], (char *)codes->data + normal.length).length;
  codes->size = 0;
  if (start == end || (normal.length == source.length && ty_starts_with(source, normal))) return TY_OK;
  return ty_substitute(rewriter, start, end, normal);
}

ty_status ty_normalize_unicode(ty_rewriter *rewriter) {
  ty_step *step = rewriter->step;
  ty_slice text = rewriter->source.text;
  size_t start = 0;
  step->codes.size = 0;
  for (size_t at = 0, end = 0; at < text.length; at = end) {
    int32_t parts[TY_LONGEST_DECOMPOSITION];
    int count = ty_decompose(ty_next_char(text, &end), step->settings.compatibly, parts);
    if (ty_combining_class(parts[0]) == 0) {
      TY_TRY(settle_codes(step));
      if (!joins_last_code(step, parts[0])) {
        TY_TRY(write_codes(rewriter, start, at));
        start = at;
      }
    }
    TY_TRY(ty_array_append(&step->codes, parts, (size_t)count * sizeof *parts));
  }
  TY_TRY(settle_codes(step));
  return write_codes(rewriter, start, text.length);
}
