/* OpenBLAS reads past some arrays, and vector loops could too. Here each operand ends where an unmapped page begins. */
#include "scripts.h"

#include <sys/mman.h>

/* Gives a copy of a tensor, which is never unmapped. */
static int at_page_end(lua_State *L) {
  enum { FENCE = 1 << 16 };
  ty_tensor *given = ty_lua_check_tensor(L, 1), *copy;
  size_t bytes = (size_t)ty_tensor_numel(given) * ty_dtype_size(ty_tensor_dtype(given));
  size_t room = (bytes / FENCE + 1) * FENCE;
  char *pages = mmap(NULL, room + FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages, room, PROT_READ | PROT_WRITE) == 0);
  ty_external_memory memory = {pages + room - bytes, bytes};
  CHECK_OK(ty_from_memory(&memory, 0, ty_tensor_shape(given), NULL, ty_tensor_dtype(given), &copy));
  CHECK_OK(ty_copy(copy, given, false));
  CHECK_LUA(L, ty_lua_push_tensor(L, copy));
  ty_free(&copy);
  return 1;
}

static const char script[] =
    "local function agree(f, ...)\n"
    "  local fenced = {...}\n"
    "  for i, each in ipairs(fenced) do fenced[i] = at_page_end(each) end\n"
    "  ty.assert_close(f(fenced[1], fenced[2], fenced[3]), f(...), {atol = 1e-3})\n"
    "end\n"
    "for _, dtype in ipairs{'float32', 'float64', 'complex64', 'complex128'} do\n"
    "  local function random(...) return ty.randn{dtype = dtype, ...} end\n"
    "  for _, n in ipairs{1, 2, 3, 6, 9, 66, 71} do\n"
    "    local a, x, y = random(n, n) / n + 3 * ty.eye(n, {dtype = dtype}), random(n), random(n)\n"
    "    for _, turn in ipairs{ty.contiguous, ty.t} do\n"
    "      agree(function(a, x) return turn(a)[n]:dot(x) + x:dot(turn(a)[n]) end, a, x)\n"
    "      agree(function(a, b) return turn(a):matmul(turn(b)[n]) + turn(b)[n]:matmul(turn(a)) end, a, a)\n"
    "      agree(function(a, x, y) return ty.blas.gemv_(y, turn(a), x) end, a, x, y)\n"
    "      agree(function(a, x, c) return ty.blas.gemv_(turn(c)[n], a, x) end, a, x, a:clone())\n"
    "      agree(function(a, b, c) return ty.blas.gemm_(c, turn(a), b) end, a, a, a:clone())\n"
    "      for _, upper in ipairs{true, false} do\n"
    "        for _, b in ipairs{x, random(n, 3)} do\n"
    "          agree(function(a, b) return ty.linalg.solve_triangular(turn(a), b, {upper = upper}) end, a, b)\n"
    "        end\n"
    "      end\n"
    "      agree(function(a) return ty.fft.irfft2(ty.fft.fft(turn(a)), {n = {n, n}}) end, a)\n"
    "    end\n"
    "    agree(function(x) return ty.fft.irfft(x, {n = 2 * n - 1}) + ty.fft.fft(x)[{{1, 1}}] end, x)\n"
    "    agree(function(a) return (select(2, ty.linalg.svd(a))) end, a)\n"
    "  end\n"
    "end\n";

static void products_solutions_and_transforms_stay_within_their_operands(void) {
  lua_State *L = new_sandbox(0, NULL);
  lua_register(L, "at_page_end", at_page_end);
  CHECK_RUNS(L, script);
  lua_close(L);
}

int main(void) {
  RUN(products_solutions_and_transforms_stay_within_their_operands, NO_GPU);
  return finish();
}
