/* Other ways to look at the same memory. */
#include "binding/binding.h"

static ty_status reshape(call *c) {
  ty_shape shape = shape_at(c, 2);
  return ty_reshape(self_of(c), &shape, result_of(c));
}

static ty_status view(call *c) {
  ty_shape shape = shape_at(c, 2);
  return ty_view(self_of(c), &shape, result_of(c));
}

static ty_status expand(call *c) {
  ty_shape shape = shape_at(c, 2);
  return ty_expand(self_of(c), &shape, result_of(c));
}

static ty_status permute(call *c) {
  ty_shape dims = shape_at(c, 2);
  return ty_permute(self_of(c), dims.sizes, dims.ndim, result_of(c));
}

static ty_status squeeze(call *c) {
  ty_shape dims = dims_at(c, 2);
  return ty_squeeze(self_of(c), dims.sizes, dims.ndim, result_of(c));
}

static ty_status unsqueeze(call *c) { return ty_unsqueeze(self_of(c), integer_at(c, 2), result_of(c)); }

static ty_status flatten(call *c) {
  return ty_flatten(self_of(c), integer_or(c, 2, 1), integer_or(c, 3, -1), result_of(c));
}

static ty_status transpose(call *c) {
  return ty_transpose(self_of(c), integer_at(c, 2), integer_at(c, 3), result_of(c));
}

static ty_status transpose_matrix(call *c) {
  int ndim = ty_tensor_shape(self_of(c))->ndim;
  if (ndim > 2) refuse(c, "expected at most 2 dimensions, got %d: use transpose or permute", ndim);
  return ndim == 2 ? ty_transpose(self_of(c), 1, 2, result_of(c)) : ty_share(self_of(c), result_of(c));
}

static ty_status narrow(call *c) {
  return ty_narrow(self_of(c), integer_at(c, 2), integer_at(c, 3), integer_at(c, 4), result_of(c));
}

static ty_status select_one(call *c) { return ty_select(self_of(c), integer_at(c, 2), integer_at(c, 3), result_of(c)); }

static ty_status unfold(call *c) {
  return ty_unfold(self_of(c), integer_at(c, 2), integer_at(c, 3), integer_at(c, 4), result_of(c));
}

static ty_status diagonal(call *c) {
  return ty_diagonal(self_of(c), integer_or(c, 2, 0), integer_or(c, 3, 1), integer_or(c, 4, 2), result_of(c));
}

/* ---- Lists of pieces ---- */

enum { BYTES_PER_PIECE = 512, LISTED = -1 };

static int64_t divide_up(int64_t total, int64_t divisor) { return total == 0 ? 1 : (total - 1) / divisor + 1; }

static int64_t positive_at(call *c, int index) {
  int64_t value = integer_at(c, index);
  if (value < 1) refuse_value(c, index, "1 or more");
  return value;
}

static int64_t size_to_split(call *c) {
  int64_t total;
  must(c, ty_tensor_size(self_of(c), integer_or(c, 3, 1), &total));
  return total;
}

/* All but the last are `each` long, or as argument 2 lists them. */
static ty_status push_pieces(call *c, int64_t count, int64_t each) {
  int64_t dim = integer_or(c, 3, 1), total = size_to_split(c), taken = 0;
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

static ty_status split(call *c) {
  if (lua_istable(c->L, 2)) return push_pieces(c, list_length(c, 2), LISTED);
  int64_t each = positive_at(c, 2);
  return push_pieces(c, divide_up(size_to_split(c), each), each);
}

static ty_status chunk(call *c) {
  int64_t total = size_to_split(c), count = positive_at(c, 2), each = divide_up(total, count);
  return push_pieces(c, total == 0 ? count : divide_up(total, each), each);
}

const function_row view_methods[] = {
    {"reshape", reshape, "tensor shape...", NULL, &tensor_kind},
    {"view", view, "tensor shape...", NULL, &tensor_kind},
    {"expand", expand, "tensor shape...", NULL, &tensor_kind},
    {"permute", permute, "tensor dims...", NULL, &tensor_kind},
    {"squeeze", squeeze, "tensor dims?", NULL, &tensor_kind},
    {"unsqueeze", unsqueeze, "tensor dim", NULL, &tensor_kind},
    {"flatten", flatten, "tensor first_dim? last_dim?", NULL, &tensor_kind},
    {"transpose", transpose, "tensor dim other_dim", NULL, &tensor_kind},
    {"t", transpose_matrix, "tensor", NULL, &tensor_kind},
    {"narrow", narrow, "tensor dim first length", NULL, &tensor_kind},
    {"select", select_one, "tensor dim position", NULL, &tensor_kind},
    {"unfold", unfold, "tensor dim size step", NULL, &tensor_kind},
    {"diagonal", diagonal, "tensor offset? dim? other_dim?", NULL, &tensor_kind},
    {"split", split, "tensor sizes dim?"},
    {"chunk", chunk, "tensor count dim?"},
    {NULL},
};
