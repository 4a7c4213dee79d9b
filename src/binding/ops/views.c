/* Other ways to look at the same memory. */
#include "binding/declared.h"

ty_status transpose_matrix(const ty_tensor *tensor, ty_tensor **result) {
  int ndim = ty_tensor_shape(tensor)->ndim;
  if (ndim > 2) return TY_REFUSE("expected at most 2 dimensions, got %d: use transpose or permute", ndim);
  return ndim == 2 ? ty_transpose(tensor, 1, 2, result) : ty_share(tensor, result);
}

/* ---- Lists of pieces ---- */

enum { BYTES_PER_PIECE = 512, LISTED = -1 };

static int64_t divide_up(int64_t total, int64_t divisor) { return total == 0 ? 1 : (total - 1) / divisor + 1; }

static int64_t positive_at(call *c, int index) {
  int64_t value = integer_at(c, index);
  if (value < 1) refuse_value(c, index, "1 or more");
  return value;
}

static int64_t size_to_split(call *c, int64_t dim) {
  int64_t total;
  must(c, ty_tensor_size(self_of(c), dim, &total));
  return total;
}

/* All but the last are `each` long, or as argument 2 lists them. */
static ty_status push_pieces(call *c, int64_t dim, int64_t count, int64_t each) {
  int64_t total = size_to_split(c, dim), taken = 0;
  check_room(c, (double)count * BYTES_PER_PIECE);
  lua_newtable(c->L);
  for (int64_t i = 1; i <= count; i++) {
    int64_t length = each == LISTED ? integer_in(c, 2, i) : each < total - taken ? each : total - taken;
    if (length < 0 || length > total - taken) refuse(c, "the sizes do not add up to %lld", (long long)total);
    object *piece = push_object(c, &tensor_kind);
    TRY(ty_narrow(self_of(c), dim, taken + 1, length, &piece->tensor));
    lua_rawseti(c->L, -2, i);
    taken += length;
  }
  if (taken != total) refuse(c, "the sizes add up to %lld, not to %lld", (long long)taken, (long long)total);
  return TY_OK;
}

ty_status push_split(call *c, int sizes, int64_t dim) {
  if (lua_istable(c->L, sizes)) return push_pieces(c, dim, list_length(c, sizes), LISTED);
  int64_t each = positive_at(c, sizes);
  return push_pieces(c, dim, divide_up(size_to_split(c, dim), each), each);
}

ty_status push_chunks(call *c, int count, int64_t dim) {
  int64_t total = size_to_split(c, dim), most = positive_at(c, count), each = divide_up(total, most);
  return push_pieces(c, dim, total == 0 ? most : divide_up(total, each), each);
}

ty_status push_slices(call *c, int64_t dim) {
  int64_t count = size_to_split(c, dim);
  check_room(c, (double)count * BYTES_PER_PIECE);
  lua_newtable(c->L);
  for (int64_t i = 1; i <= count; i++) {
    object *slice = push_object(c, &tensor_kind);
    TRY(ty_select(self_of(c), dim, i, &slice->tensor));
    lua_rawseti(c->L, -2, i);
  }
  return TY_OK;
}
