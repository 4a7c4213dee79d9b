"""Cases for reductions, scans, sorting, norms and products."""
import math

import numpy as np
import torch

from case import Case, from_one, operation
from inputs import ALL, FLOATS, IN_TORCH, NUMERIC
from literals import lua
from twins import twin

SUMMING = 16  # ulps of the sum of the magnitudes


def draw_reduction(draw, dtypes, tame=False, **options):
    """Gives the Lua arguments, and PyTorch's."""
    shape, keepdim = draw.shape(), draw.chance(0.3)
    draw.tensor(shape, draw.choice(dtypes), tame)
    dims = draw.dims(shape)
    return f"{from_one(dims)}, {lua(dict(keepdim=keepdim, **options))}", tuple(dims or range(len(shape))), keepdim


def overflows_on_the_way(magnitude):
    return lambda *operands: ("sums may overflow in another order", magnitude(*operands) >= torch.finfo(
        torch.float64 if operands[0].dtype == torch.float64 else torch.float32).max)


@operation("sum", "mean")
def total(draw, name):
    arguments, dims, keepdim = draw_reduction(draw, ALL if name == "sum" else FLOATS)
    function = twin(name)
    as_tycho = lambda a, sums: sums.astype(np.uint64 if a.dtype == np.uint64 else np.int64)
    return Case(f"a:{name}({arguments})", lambda a: function(a, dims, keepdim),
                lambda a: as_tycho(a, np.asarray(a.sum(dims, keepdims=keepdim))), ulps=SUMMING, any_zero=True,
                scale=lambda a: function(a.abs(), dims, keepdim),
                explained=overflows_on_the_way(lambda a: a.double().abs().sum(dims, keepdim)))


def factors(draw, shape, dtype):
    """Near 1, so that a long product neither overflows nor vanishes."""
    values = draw.values(shape, dtype, tame=True)
    return draw.operand(1 + values / 64 if dtype in FLOATS else values)


@operation("prod")
def product(draw, _):
    shape = draw.shape(1)
    dim = draw.dim(shape)
    factors(draw, shape, draw.choice(IN_TORCH))
    return Case(f"a:prod({from_one(dim)})", lambda a: a.prod(dim), ulps=2 + shape[dim] / 2)


@operation("min", "max", "any", "all")
def extreme(draw, name):
    arguments, dims, keepdim = draw_reduction(draw, ALL)
    function = twin(name) if name in ("min", "max") else lambda *given: twin(name)(*given).bool()
    return Case(f"a:{name}({arguments})", lambda a: function(a, dims, keepdim),
                lambda a: getattr(a, name)(dims, keepdims=keepdim), any_zero=True)


@operation("argmin", "argmax")
def position(draw, name):
    shape = draw.shape()
    dim = draw.dim(shape) if draw.chance(0.7) else None
    draw.tensor(shape, draw.choice(NUMERIC))
    reference = lambda a: getattr(a, name)(dim) + 1
    return Case(f"a:{name}({'' if dim is None else from_one(dim)})", reference, reference)


def drift(draw):
    """PyTorch adds these up one by one, and for float64 there is no wider dtype to settle it in."""
    values = draw.operands[0].values
    return values.numel() / 16 if values.dtype == torch.float64 else 0


@operation("var", "std")
def spread(draw, name):
    correction = draw.choice([0, 1, 1, 2])
    arguments, dims, keepdim = draw_reduction(draw, FLOATS, tame=True, correction=correction)
    return Case(f"a:{name}({arguments})", lambda a: getattr(a, name)(dims, correction=correction, keepdim=keepdim),
                ulps=SUMMING + drift(draw), scale=lambda a: torch.tensor(1.0))


@operation("norm")
def norm(draw, _):
    p = draw.choice([0, 1, 2, 2, 3, 0.5, -1, math.inf, -math.inf])
    arguments, dims, keepdim = draw_reduction(draw, FLOATS, tame=p not in (0, math.inf, -math.inf), p=p)
    return Case(f"a:norm({arguments})", lambda a: twin("norm")(a, dims, keepdim, p=p),
                ulps=4 * SUMMING + drift(draw))


@operation("logsumexp")
def logsumexp(draw, _):
    arguments, dims, keepdim = draw_reduction(draw, IN_TORCH)
    return Case(f"a:logsumexp({arguments})", lambda a: torch.logsumexp(a, dims, keepdim), ulps=SUMMING,
                scale=lambda a: torch.tensor(1.0), any_zero=True)


@operation("cumsum")
def cumsum(draw, _):
    shape = draw.shape()
    dim = draw.dim(shape)
    draw.tensor(shape, draw.choice(IN_TORCH + ["uint64"]))
    magnitude = lambda a: a.double().abs().cumsum(dim)
    return Case(f"a:cumsum({from_one(dim)})", lambda a: a.cumsum(dim), lambda a: a.cumsum(dim).reshape(a.shape),
                ulps=SUMMING, scale=magnitude, any_zero=True, explained=overflows_on_the_way(magnitude))


@operation("cumprod")
def cumprod(draw, _):
    shape = draw.shape(1)
    dim = draw.dim(shape)
    factors(draw, shape, draw.choice(IN_TORCH))
    return Case(f"a:cumprod({from_one(dim)})", lambda a: a.cumprod(dim), ulps=2 + shape[dim] / 2)


@operation("cummax", "cummin")
def running_extremes(draw, name):
    shape = draw.shape()
    dim = draw.dim(shape)
    draw.tensor(shape, draw.choice(IN_TORCH))

    def reference(a):
        values, positions = getattr(a, name)(dim)
        return values, positions + 1

    return Case(f"a:{name}({from_one(dim)})", reference, any_zero=True)


@operation("softmax", "log_softmax")
def softmax(draw, name):
    shape = draw.shape()
    dim = draw.dim(shape)
    draw.tensor(shape, draw.choice(FLOATS))
    scale = (lambda a: a.softmax(dim) * (1 - a.log_softmax(dim))) if name == "softmax" else lambda a: torch.tensor(1.0)
    return Case(f"a:{name}({from_one(dim)})", lambda a: getattr(a, name)(dim), ulps=8 + drift(draw), scale=scale,
                any_zero=True)


@operation("layer_norm", "rms_norm")
def normalization(draw, name):
    shape, dtype = draw.shape(1), draw.choice(FLOATS)
    row = shape[-draw.randint(1, min(len(shape), 2)):]
    for own in [shape, row, row][: 2 + (name == "layer_norm")]:
        draw.tensor(own, dtype, tame=True)
    operands = "a, b, c" if name == "layer_norm" else "a, b"
    return Case(f"ty.nn.{name}({operands}, {{eps = 0.01}})", lambda *given: twin(f"nn.{name}")(*given, eps=0.01),
                ulps=SUMMING, scale=lambda *_: torch.tensor(4.0), any_zero=True)


@operation("sort", "topk")
def order(draw, name):
    shape, descending = draw.shape(), draw.chance(0.5)
    dim = draw.dim(shape)
    draw.tensor(shape, draw.choice(ALL))
    length = shape[dim] if shape else 1
    kept = length if name == "sort" or not shape else draw.choice([min(length, 5), draw.randint(0, length)])

    def reference(a):
        values, positions = torch.sort(a, dim=dim, descending=descending, stable=True)
        return [x.narrow(dim, 0, kept) if shape else x for x in (values, positions + 1)]

    if name == "sort":
        return Case(f"a:sort({from_one(dim)}, {lua(dict(descending=descending))})", reference)
    return Case(f"a:topk({kept}, {from_one(dim)}, {lua(dict(largest=descending))})", reference)


@operation("unique")
def unique(draw, _):
    dtype = draw.choice(ALL)
    draw.tensor(draw.shape(), dtype, tame=dtype in FLOATS)

    def reference(a):
        values, inverse, counts = torch.unique(a, return_inverse=True, return_counts=True)
        return values, inverse + 1, counts

    return Case("a:unique{return_inverse = true, return_counts = true}", reference, any_zero=True)


def product_case(call, function, in_numpy=None):
    return Case(call, function, in_numpy, ulps=SUMMING, any_zero=True,
                scale=lambda *operands: function(*(x.abs() for x in operands)))


def side(draw):
    return draw.choice([0, 1, 1, 2, 3, 5, 8, 17, 33, 64, 130] if draw.chance(0.5) else [1, 2, 3, 4, 8])


@operation("matmul")
def matmul(draw, _):
    dtype, inner = draw.choice(NUMERIC), side(draw)
    batch = [draw.randint(1, 3) for _ in range(draw.randint(0, 2))]
    for matrix in [side(draw), inner], [inner, side(draw)]:
        draw.tensor([inner] if draw.chance(0.15) else draw.broadcastable(batch) + matrix, dtype, tame=dtype in FLOATS)
    return product_case("a:matmul(b)", torch.matmul, np.matmul)


@operation("dot", "outer")
def of_vectors(draw, name):
    dtype, length = draw.choice(NUMERIC), draw.shape(1, 1)
    for shape in length, length if name == "dot" else [side(draw)]:
        draw.tensor(shape, dtype, tame=dtype in FLOATS)
    return product_case(f"a:{name}(b)", twin(name), getattr(np, name))


@operation("addmm", "linear")
def with_addend(draw, name):
    dtype, rows, inner, columns = draw.choice(FLOATS + ["int32", "int64"]), side(draw), side(draw), side(draw)
    shapes = {"addmm": [draw.broadcastable([rows, columns]), [rows, inner], [inner, columns]],
              "linear": [draw.choice([[], [rows], [2, rows]]) + [inner], [columns, inner], [columns]]}[name]
    for shape in shapes:
        draw.tensor(shape, dtype, tame=True)
    if name == "linear":
        return product_case("ty.nn.linear(a, b, c)", twin("nn.linear"))
    scales = dict(alpha=draw.choice([1, 2]), beta=draw.choice([0, 1, 3]))
    return product_case(f"a:addmm(b, c, {lua(scales)})", lambda a, b, c: torch.addmm(a, b, c, **scales))


EQUATIONS = ["ij,jk->ik", "ii->i", "ii", "ij->", "ij->ji", "bij,bjk->bik", "i,j->ij", "ij,ij->i", "ij,jk,kl->il",
             "...ij,...jk->...ik", "bhqd,bhkd->bhqk", "i...,i...->...", "ijk,kj", "bn,anm,bm->ba", "iij,jk->ki", "Ba,aC"]


@operation("einsum")
def einsum(draw, _):
    equation, dtype = draw.choice(EQUATIONS), draw.choice(["float32", "float64", "int64"])
    sizes, batch = {letter: draw.randint(1, 6) for letter in equation}, draw.shape(0, 2)[:1]
    terms = equation.split("->")[0].replace("...", ".").split(",")
    for term in terms:
        parts = [draw.broadcastable(batch) if letter == "." else [sizes[letter]] for letter in term]
        draw.tensor(sum(parts, []), dtype, tame=True)
    return product_case(f"ty.einsum({lua(equation)}, {', '.join('abc'[: len(terms)])})",
                        lambda *operands: torch.einsum(equation, *operands))
