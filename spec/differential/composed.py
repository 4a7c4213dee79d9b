"""Cases for the operations that Lua puts together from others."""
import math

import numpy as np
import torch

from arranging import subject
from case import Case, from_one, moving, operation
from inputs import FLOATS, IN_TORCH, NUMERIC
from literals import lua
from reducing import SUMMING, draw_reduction, overflows_on_the_way, product_case
from twins import twin


@operation("median")
def median(draw, _):
    shape, _ = subject(draw, dtypes=[dtype for dtype in IN_TORCH if dtype != "bool"], empty=False)
    if draw.chance(0.3):
        return Case("a:median()", torch.median, any_zero=True)
    dim, keepdim = draw.dim(shape), draw.chance(0.3)
    return Case(f"(a:median({from_one(dim)}, {lua(dict(keepdim=keepdim))}))", lambda a: a.median(dim, keepdim)[0],
                any_zero=True)


@operation("quantile")
def quantile(draw, _):
    shape, _ = subject(draw, dtypes=["float32", "float64"], empty=False, tame=True)
    dim, q = draw.dim(shape) if draw.chance(0.7) else None, draw.choice([0, 0.5, 1, 0.375, [0.25, 0.75], [0.5]])
    options = dict(keepdim=draw.chance(0.3), interpolation=draw.choice("linear lower higher nearest midpoint".split()))
    return Case(f"a:quantile({lua(q)}, {'nil' if dim is None else from_one(dim)}, {lua(options)})",
                lambda a: a.quantile(torch.tensor(q, dtype=a.dtype), dim, **options), ulps=4, any_zero=True,
                scale=lambda a: torch.tensor(1.0))


@operation("searchsorted")
def searchsorted(draw, _):
    """NumPy is the reference for a vector, as it places NaN."""
    shape, dtype, right = draw.shape(1), draw.choice(IN_TORCH), draw.chance(0.5)
    is_vector = len(shape) == 1
    draw.tensor(shape, dtype, tame=not is_vector)
    draw.tensor(draw.shape() if is_vector else shape[:-1] + [draw.randint(0, 9)], dtype, tame=not is_vector)

    def reference(a, b):
        if not is_vector:
            return torch.searchsorted(a.sort()[0], b, right=right) + 1
        a, b = ((x.double() if x.is_floating_point() else x).numpy() for x in (a, b))
        return torch.from_numpy(np.array(np.searchsorted(np.sort(a), b, "right" if right else "left") + 1))

    return Case(f"a:sort():searchsorted(b, {lua(dict(right=right))})", reference)


@operation("isin", "isclose")
def membership(draw, name):
    shape, dtype = subject(draw, dtypes=NUMERIC if name == "isin" else ["float64"])
    draw.tensor(draw.shape(0, 2) if name == "isin" else draw.broadcastable(shape), dtype)
    if name == "isin":
        return Case("a:isin(b)", torch.isin, np.isin)
    return Case("a:isclose(b, {rtol = 0.5, atol = 0.25})", lambda a, b: a.isclose(b, 0.5, 0.25))


@operation("diag", "diag_embed")
def diagonal(draw, name):
    draw.tensor([draw.randint(0, 7) for _ in range(draw.randint(1, 2))], draw.choice(IN_TORCH))
    offset = draw.randint(-3, 3)
    return Case(f"a:{name}({offset})", lambda a: getattr(a, name)(offset))


@operation("diff")
def diff(draw, _):
    shape, _ = subject(draw, 1, IN_TORCH)
    times, dim = draw.randint(0, 3), draw.dim(shape)

    def reference(a):
        """PyTorch subtracts by a complex product with -1, which spreads NaN from one part to the other."""
        return torch.complex(a.real.diff(times, dim), a.imag.diff(times, dim)) if a.is_complex() else a.diff(times, dim)

    return Case(f"a:diff({times}, {from_one(dim)})", reference)


@operation("repeat_interleave")
def repeat_interleave(draw, _):
    shape, _ = subject(draw, 1)
    dim, count = draw.dim(shape), draw.randint(0, 3)
    if draw.chance(0.5):
        return Case(f"a:repeat_interleave({count}, {from_one(dim)})", moving(lambda a: a.repeat_interleave(count, dim)))
    draw.positions([shape[dim]], 3)
    return Case(f"a:repeat_interleave(b - 1, {from_one(dim)})",
                lambda a, b: moving(lambda x: x.repeat_interleave(b.long() - 1, dim))(a))


@operation("nan_to_num")
def nan_to_num(draw, _):
    subject(draw, dtypes=IN_TORCH)
    options = draw.choice([{}, dict(nan=2.0, neginf=-7.0)])
    return Case(f"a:nan_to_num({lua(options)})", lambda a: a.nan_to_num(**options))


@operation("nansum", "nanmean")
def past_nan(draw, name):
    arguments, dims, keepdim = draw_reduction(draw, FLOATS)
    function = twin(name)
    return Case(f"a:{name}({arguments})", lambda a: function(a, dims, keepdim), ulps=SUMMING, any_zero=True,
                scale=lambda a: function(a.abs(), dims, keepdim),
                explained=overflows_on_the_way(lambda a: a.double().abs().nansum(dims, keepdim)))


def small_shape(draw, most_dims):
    return [draw.choice([0] + [1, 2, 3, 5] * 4) for _ in range(draw.randint(0, most_dims))]


@operation("kron")
def kron(draw, _):
    dtype = draw.choice(NUMERIC)
    for own in dtype, draw.choice(["int64", "float64"]) if dtype in IN_TORCH and draw.chance(0.3) else dtype:
        draw.tensor(small_shape(draw, 3), own)
    return Case("a:kron(b)", torch.kron, np.kron)


@operation("cross")
def cross(draw, _):
    shape, dtype = draw.shape(1), draw.choice([dtype for dtype in IN_TORCH if dtype != "bool"])
    dim = draw.dim(shape)
    for sizes in list(shape), [draw.choice([1, size]) for size in shape]:
        sizes[dim] = 3
        draw.tensor(sizes, dtype, tame=dtype in FLOATS)
    return Case(f"a:cross(b, {from_one(dim)})", lambda a, b: twin("cross")(a, b, dim), ulps=2, any_zero=True,
                scale=lambda a, b: a.norm(dim=dim, keepdim=True) * b.norm(dim=dim, keepdim=True))


@operation("tensordot")
def tensordot(draw, _):
    dtype, summed, places = draw.choice(FLOATS + ["int64", "uint32"]), small_shape(draw, 2), []
    for _ in range(2):
        sizes = summed + small_shape(draw, 2)
        order = draw.sample(range(len(sizes)), len(sizes))
        draw.tensor([sizes[dim] for dim in order], dtype, tame=dtype in FLOATS)
        places.append([order.index(dim) for dim in range(len(summed))])
    return product_case(f"a:tensordot(b, {{{from_one(places[0])}, {from_one(places[1])}}})",
                        lambda a, b: torch.tensordot(a, b, places), lambda a, b: np.tensordot(a, b, places))


@operation("matrix_power")
def matrix_power(draw, _):
    order, n, dtype = draw.randint(0, 6), draw.randint(0, 7), draw.choice(["float32", "float64", "int32", "int64"])
    draw.tensor(small_shape(draw, 2) + [order, order], dtype, tame=dtype in FLOATS)
    return product_case(f"a:matrix_power({n})", lambda a: a.matrix_power(n))


@operation("matrix_rank")
def matrix_rank(draw, _):
    batch, rank, dtype = small_shape(draw, 1), draw.randint(0, 6), draw.choice(["float32", "float64"])
    a, b = (draw.values(batch + [draw.randint(0, 9), rank], "int8", tame=True).double() for _ in range(2))
    draw.operand((a @ b.mT).to(getattr(torch, dtype)))
    options = draw.choice([dict(rtol=1e-5), dict(atol=math.e), dict(atol=1e-3, rtol=1 / math.pi)])
    return Case(f"ty.linalg.matrix_rank(a, {lua(options)})", lambda a: torch.linalg.matrix_rank(a, **options))


@operation("cov", "corrcoef")
def covariances(draw, name):
    """Both sides add through BLAS, whose rounding grows with the number of observations."""
    shape = [draw.randint(1, 6)] * draw.chance(0.8) + [draw.choice([2, 3, 8, 100, 4099])]
    draw.tensor(shape, draw.choice(["float32", "float64"] + ["int8"] * (name == "cov")), tame=True, repeats=name == "cov")
    options = dict(correction=draw.randint(0, 1)) if name == "cov" else {}
    return Case(f"a:{name}({lua(options) if options else ''})", lambda a: twin(name)(a, **options),
                ulps=SUMMING + shape[-1] / 32, any_zero=True, scale=lambda a: a.square().mean() + 1)


@operation("rot90")
def rot90(draw, _):
    shape, turns = [draw.randint(0, 5) for _ in range(draw.randint(2, 4))], draw.randint(-5, 5)
    draw.tensor(shape, draw.choice(IN_TORCH))
    first = draw.randint(0, len(shape) - 1)
    dims = [first, (first + draw.randint(1, len(shape) - 1)) % len(shape)]
    return Case(f"a:rot90({turns}, {lua([dim + 1 for dim in dims])})", lambda a: a.rot90(turns, dims))


@operation("cdist")
def cdist(draw, _):
    dtype, length, p = draw.choice(["float32", "float64"]), draw.randint(1, 40), draw.choice([0, 0.5, 1, 2, 2, 3])
    batch = [draw.randint(1, 3) for _ in range(draw.randint(0, 2))]
    for _ in range(2):
        draw.tensor(draw.broadcastable(batch) + [draw.randint(1, 20), length], dtype, tame=True)
    return Case(f"a:cdist(b, {lua(dict(p=p))})",
                lambda a, b: torch.cdist(a.double(), b.double(), p, "donot_use_mm_for_euclid_dist").to(a.dtype), ulps=32)
