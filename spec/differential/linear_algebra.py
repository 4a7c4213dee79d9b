"""Cases for ty.linalg and for complex products: their values or their gradients, compiled or not.

A call is written in x and y. A complex one is made of two operands, and a complex result is compared as pairs.
"""
import math

import torch
from torch import linalg

from case import Case, operation
from literals import lua

ULPS = 300  # of the largest result

CALL = """(function()
  local function pairs_of(t, ...) if t then return t:is_complex() and t:view_as_real() or t, pairs_of(...) end end
  local function weighed(t, ...)
    local weights = ty.range(1, t:numel(), {device = t:device()}):to(t:dtype()):cos()
    return (t:reshape(-1) * weights):sum() + (... and weighed(...) or 0)
  end
  local function H(t) return t:transpose(-2, -1):conj() end
  local function values(x, y) %s end
  local function gradients(x, y)
    local found = ty.grad(function(p) return weighed(pairs_of(values(p[1], p[2]))) end)({x, y})
    return found[1], found[2]
  end
  local f, x, y = %s, %s
  f(x, y)
  return pairs_of(f(x, y))
end)()"""


def pairs_of(results):
    results = results if isinstance(results, (tuple, list)) else [results]
    return [torch.view_as_real(t.resolve_conj()) if t.is_complex() else t for t in results]


def gradients_of(function, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    results = pairs_of(function(*inputs))
    loss = sum((t.reshape(-1) * torch.arange(1, t.numel() + 1).double().cos()).sum() for t in results)
    return torch.autograd.grad(loss, inputs, materialize_grads=True)


def case_of(draw, text, function, *inputs, ulps=ULPS, is_smooth=True, only_complex=False):
    """The inputs are complex128. They lose their imaginary parts for a real case, and one may do so for a mixed one."""
    dtype, is_complex = draw.choice([torch.float32, torch.float64]), only_complex or draw.chance(0.5)
    are_complex = [is_complex] * len(inputs)
    if len(inputs) == 2 and is_complex and draw.chance(0.3):
        are_complex[draw.randrange(2)] = False
    names, makers = iter("abcd"), []
    for x, has_both in zip(inputs, are_complex):
        for part in [x.real, x.imag] if has_both else [x.real]:
            draw.operand(part.to(dtype), repeats=False)
        maker = f"ty.complex({next(names)}, {next(names)})" if has_both else next(names)
        by_columns = x.dim() > 1 and draw.chance(0.3)
        makers.append(maker + ":transpose(-2, -1):contiguous():transpose(-2, -1)" * by_columns)
    differentiates = is_smooth and all(x.numel() for x in inputs) and draw.chance(0.4)

    def joined(*given):
        return function(*(x.to(torch.complex128) if is_complex else x for x in given))

    def reference(*operands):
        rest = iter(x.double() for x in operands)
        given = [torch.complex(next(rest), next(rest)) if has_both else next(rest) for has_both in are_complex]
        results = pairs_of(gradients_of(joined, given) if differentiates else joined(*given))
        return [t.to(operands[0].dtype) if t.is_floating_point() else t for t in results]

    def scale(*operands):
        return torch.cat([t.abs().flatten() for t in reference(*operands)] + [torch.ones(1)]).max()

    chosen = "gradients" if differentiates else "values"
    text = CALL % (text if "return" in text else "return " + text,
                   f"ty.compile({chosen})" if draw.chance(0.3) else chosen, ", ".join(makers))
    ulps *= 10 if differentiates else 1
    return Case(" ".join(text.split()), reference, ulps=ulps, scale=scale, any_zero=True)


# ---- Inputs ----


def side(draw, least=0):
    sides = [130, 200] if draw.is_large else [0] + [1, 2, 3, 4, 5, 8, 17, 33, 40] * 3
    return max(draw.choice(sides), least)


def batch(draw):
    return draw.choice([[], [2]] if draw.is_large else [[], [], [1], [3], [2, 2], [19]] * 4 + [[0]])


def normal(draw, *shape):
    return torch.view_as_complex(torch.from_numpy(draw.arrays.standard_normal([*shape, 2]))) if math.prod(shape) \
        else torch.zeros(shape, dtype=torch.complex128)


def spaced(draw, *shape):
    """Its singular values, and those of its real part, are apart from each other and from 0."""
    *_, rows, columns = shape
    steps = torch.eye(rows, columns) * (1 + 3 * torch.arange(columns) / max(min(rows, columns), 1))
    return steps + normal(draw, *shape) * 0.3 / max(rows, columns, 1)


def square(draw, least=0):
    n = side(draw, least)
    return spaced(draw, *batch(draw), n, n)


def oblong(draw, least=0):
    return shuffled(draw, spaced(draw, *batch(draw), side(draw, least), side(draw, least)))


def shuffled(draw, a):
    return a[..., draw.sample(range(a.shape[-2]), a.shape[-2]), :]


def hermitian(draw):
    a = square(draw)
    return (a + a.mH) / 2


def sides_for(draw, a, left=True):
    shape = [a.shape[-2], side(draw)]
    own_batch = draw.choice([[], list(a.shape[:-2]), [2] + [1] * (a.dim() - 2)])
    return normal(draw, *own_batch, *(shape if left else shape[::-1]))


# ---- Systems ----


@operation("linalg.solve")
def solve(draw, _):
    a, left = shuffled(draw, square(draw)), draw.chance(0.7)
    b = sides_for(draw, a, left)
    b = b[None] if b.shape == a.shape[:-1] else b
    return case_of(draw, f"ty.linalg.solve(x, y, {lua(dict(left=left))})",
                   lambda x, y: linalg.solve(x, y, left=left), a, b)


@operation("linalg.solve_triangular")
def solve_triangular(draw, _):
    a, options = square(draw), {name: draw.chance(0.5) for name in ("upper", "left", "unitriangular")}
    return case_of(draw, f"ty.linalg.solve_triangular(x, y, {lua(options)})",
                   lambda x, y: linalg.solve_triangular(x, y, **options), a, sides_for(draw, a, options["left"]))


@operation("linalg.cholesky_solve")
def cholesky_solve(draw, _):
    """PyTorch's gradient counts the triangle that was not read, so that is dropped first."""
    a, upper = square(draw), draw.chance(0.5)
    return case_of(draw, f"ty.linalg.cholesky_solve(y, x, {lua(dict(upper=upper))})",
                   lambda x, y: torch.cholesky_solve(y, x.triu() if upper else x.tril(), upper), a, sides_for(draw, a))


@operation("linalg.inv", "linalg.det", "linalg.slogdet")
def of_square(draw, name):
    return case_of(draw, f"ty.{name}(x)", getattr(linalg, name.split(".")[1]), shuffled(draw, square(draw) / 2.3))


@operation("linalg.matrix_exp")
def matrix_exp(draw, _):
    a, size = square(draw), draw.choice([1e-20, 0.01, 1, 5, 400])
    a = normal(draw, *a.shape) / math.sqrt(a.shape[-1] + 1) * normal(draw, *a.shape[:-2], 1, 1).real.sin()
    a = (a - a.mH if size > 5 else a) * size

    def reference(x):
        """PyTorch's series is too short for some small matrices."""
        return linalg.matrix_exp(x + 4 * torch.eye(x.shape[-1])) / math.exp(4)

    return case_of(draw, "ty.linalg.matrix_exp(x)", reference, a, ulps=ULPS + 20 * size)


@operation("linalg.pinv")
def pinv(draw, _):
    return case_of(draw, "ty.linalg.pinv(x)", linalg.pinv, oblong(draw))


@operation("linalg.lstsq")
def lstsq(draw, _):
    a = oblong(draw)
    b = normal(draw, *a.shape[:-1], 2)
    return case_of(draw, "(ty.linalg.lstsq(x, y))", lambda x, y: linalg.pinv(x) @ y, a, b)


# ---- Factors. What is compared does not depend on the signs of vectors, or on the order of eig ----


@operation("linalg.cholesky")
def cholesky(draw, _):
    upper = draw.chance(0.5)
    return case_of(draw, f"ty.linalg.cholesky(x, {lua(dict(upper=upper))})", lambda x: linalg.cholesky(x, upper=upper),
                   hermitian(draw))


@operation("linalg.lu")
def lu(draw, _):
    """The pivots are clear, as rounding could choose between close ones."""
    return case_of(draw, "ty.linalg.lu(x)", linalg.lu, oblong(draw))


@operation("linalg.qr")
def qr(draw, _):
    def reference(x):
        q, r = linalg.qr(x)
        return q * q, r * r

    return case_of(draw, "local q, r = ty.linalg.qr(x); return q * q, r * r", reference, oblong(draw))


@operation("linalg.eigh")
def eigh(draw, _):
    triangle = draw.choice("LU")

    def reference(x):
        values, vectors = linalg.eigh(x, triangle)
        return values, vectors * values.sin()[..., None, :] @ vectors.mH

    return case_of(draw, f"local w, v = ty.linalg.eigh(x, {lua(dict(UPLO=triangle))}); "
                   "return w, (v * w:sin():unsqueeze(-2)):matmul(H(v))", reference, hermitian(draw))


@operation("linalg.svd")
def svd(draw, _):
    def reference(x):
        u, values, vh = linalg.svd(x, full_matrices=False)
        return values, u @ vh

    return case_of(draw, "local u, s, vh = ty.linalg.svd(x, {full_matrices = false}); return s, u:matmul(vh)",
                   reference, oblong(draw))


@operation("linalg.eig")
def eig(draw, _):
    """Its corners give a real matrix complex eigenvalues."""
    a = square(draw)
    a = a + 2 * torch.eye(a.shape[-1]).flip(0) * torch.linspace(-1, 1, a.shape[-1]).sign()

    def reference(x):
        values, vectors = linalg.eig(x)
        return (vectors * values.sin()[..., None, :]) @ linalg.inv(vectors), vectors.abs().square().sum(-1)

    return case_of(draw, "local w, v = ty.linalg.eig(x); "
                   "return (v * w:sin():unsqueeze(-2)):matmul(ty.linalg.inv(v)), (v:abs() ^ 2):sum(-1)", reference, a,
                   ulps=100 * ULPS)


@operation("linalg.eigvals")
def eigvals(draw, _):
    a = square(draw)
    return case_of(draw, "(ty.linalg.eigvals(x) ^ 3):sum(-1)", lambda x: (linalg.eigvals(x) ** 3).sum(-1),
                   normal(draw, *a.shape) / math.sqrt(a.shape[-1] + 1), ulps=30 * ULPS)


@operation("linalg.eigvalsh", "linalg.svdvals")
def real_values(draw, name):
    a = hermitian(draw) if name == "linalg.eigvalsh" else oblong(draw)
    return case_of(draw, f"ty.{name}(x)", getattr(linalg, name.split(".")[1]), a)


# ---- Norms ----

ORDERS = ["fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf]


@operation("linalg.matrix_norm", "linalg.norm")
def matrix_norm(draw, name):
    a, order, keepdim = oblong(draw, 1), draw.choice(ORDERS), draw.chance(0.3)
    dims = draw.sample(range(a.dim()), 2) if a.numel() else [a.dim() - 2, a.dim() - 1]
    options = dict(dim=[dim + 1 for dim in dims], keepdim=keepdim)
    return case_of(draw, f"ty.{name}(x, {lua(order)}, {lua(options)})", lambda x: linalg.norm(x, order, dims, keepdim),
                   a.movedim([-2, -1], dims))


@operation("linalg.vector_norm")
def vector_norm(draw, _):
    a, order = oblong(draw, 1), draw.choice([0.5, 1, 2, 3, math.inf])
    return case_of(draw, f"ty.linalg.vector_norm(x, {lua(order)}, {{dim = -1}})",
                   lambda x: linalg.vector_norm(x, order, -1), a)


@operation("linalg.cond")
def cond(draw, _):
    order = draw.choice(ORDERS)
    return case_of(draw, f"ty.linalg.cond(x, {lua(order)})", lambda x: linalg.cond(x, order), square(draw, 1))


# ---- Complex products. A letter is a size, and B a batch ----

PRODUCTS = [
    ("x:matmul(y)", torch.matmul, "Bmk Bkn"), ("x:matmul(y)", torch.matmul, "Bmk kn"),
    ("x:matmul(y)", torch.matmul, "Bmk k"), ("x:matmul(y)", torch.matmul, "k Bkn"),
    ("x:dot(y)", torch.dot, "k k"), ("x:vdot(y)", torch.vdot, "k k"), ("x:outer(y)", torch.outer, "m n"),
    ("x:kron(y)", lambda x, y: torch.kron(x.contiguous(), y.contiguous()), "m3 3n"),
    ("x:cross(y)", linalg.cross, "Bm3 Bm3"), ("x:tensordot(y)", torch.tensordot, "mk3 k3n"),
    ("ty.einsum('ijk,lkj->li', x, y)", lambda x, y: torch.einsum("ijk,lkj->li", x, y), "m3k nk3"),
    ("y:addmm(x, y, {alpha = 2, beta = -3})", lambda x, y: y.addmm(x, y, alpha=2, beta=-3), "kk kn"),
    ("ty.nn.linear(x, y, y:sum(2))", lambda x, y: x @ y.T + y.sum(1), "Bmk nk"),
    ("x:matrix_power(3)", lambda x: x.matrix_power(3), "Bkk"),
]


@operation("complex_products")
def complex_products(draw, _):
    text, function, shapes = draw.choice(PRODUCTS)
    sizes = {"B": batch(draw), "3": [3]} | {letter: [side(draw)] for letter in "mnk"}
    inputs = [normal(draw, *(size for letter in shape for size in sizes[letter])) for shape in shapes.split()]
    return case_of(draw, text, function, *inputs, ulps=50, only_complex=True)
