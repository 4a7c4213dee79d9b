"""Cases for special functions, bins, integrals and their like. NumPy is the reference for histogram and interp."""
import numpy as np
import torch

from arranging import index_shape
from case import Case, from_one, from_zero, operation
from inputs import FLOATS, IN_TORCH
from literals import lua

WIDE_FLOATS = ["float32", "float64"]
NUMBERS = [dtype for dtype in IN_TORCH if dtype != "bool"]


def in_float64(function):
    """The result has the dtype that the first operand gives."""
    return lambda a, *rest: function(a.double(), *(x.double() for x in rest)).to(
        a.dtype if a.is_floating_point() else torch.float32)


def one(*_):
    return torch.tensor(1.0)


@operation("digamma")
def digamma(draw, _):
    """At a negative number the terms of the reflection cancel, so the error counts against them."""
    draw.tensor(draw.shape(), draw.choice(IN_TORCH + FLOATS))

    def reference(a):  # PyTorch's own reflection loses digits just above a pole
        reflected = (1 - a).digamma() - np.pi / (np.pi * (a - a.round())).tan()
        return reflected.where((a < 0) & (a != a.round()), a.digamma())

    return Case("a:digamma()", in_float64(reference), ulps=16, scale=lambda a: (2 - a.clamp(max=0)).log())


@operation("polygamma")
def polygamma(draw, _):
    """PyTorch's trigamma has only nine digits, and misses the poles. Below 0, the terms of two poles may cancel."""
    n = draw.randint(1, 5)
    is_signed = draw.chance(0.4)
    values = draw.values(draw.shape(), draw.choice(FLOATS), tame=is_signed)
    draw.operand(values.where(values != values.round(), -0.25) if is_signed else values.abs())
    reference = in_float64(lambda a: torch.special.zeta(n + 1, a) * (-1) ** (n + 1) * np.prod(range(1, n + 1)))
    return Case(f"a:polygamma({n})", lambda a: reference(a).where(~a.isinf(), 0), ulps=16, any_zero=True,
                scale=lambda a: (a < 0) * reference(a.new_tensor(0.5)).abs())


@operation("erfinv")
def erfinv(draw, _):
    values = draw.values(draw.shape(), draw.choice(FLOATS))
    draw.operand(values.tanh() if draw.chance(0.7) else values)
    steepness = lambda a: (a.erfinv() ** 2).exp()  # PyTorch refines its result by erf, whose rounding this enlarges
    return Case("a:erfinv()", in_float64(torch.erfinv), ulps=6,
                scale=lambda a: steepness(a) * a.abs() * (draw.operands[0].values.dtype == torch.float64))


@operation("logcumsumexp")
def logcumsumexp(draw, _):
    shape = draw.shape()
    dim = draw.dim(shape)
    draw.tensor(shape, draw.choice(FLOATS))
    return Case(f"a:logcumsumexp({from_one(dim)})", in_float64(lambda a: a.logcumsumexp(dim)), any_zero=True,
                ulps=8 + (shape[dim] if shape else 1) ** 0.5, scale=one)


@operation("trapezoid", "cumulative_trapezoid")
def trapezoid(draw, name):
    shape, dtype = draw.shape(1, empty=False), draw.choice(FLOATS)
    dim = draw.dim(shape)
    draw.tensor(shape, dtype, tame=True)
    has_x = draw.chance(0.6)
    if has_x:
        draw.tensor(draw.choice([[shape[dim]], shape]), dtype, tame=True)
    spacing = {} if has_x else dict(dx=0.3)

    def cumulative(y, x=None):
        """The running sums are in long double, as PyTorch's drift."""
        y = y.movedim(dim, -1)
        widths = spacing["dx"] if x is None else (x.movedim(dim, -1) if x.dim() > 1 else x).diff()
        areas = ((y[..., 1:] + y[..., :-1]) * widths / 2).numpy()
        return torch.from_numpy(areas.cumsum(-1, np.longdouble).astype(np.float64)).movedim(-1, dim)

    whole = lambda *given: torch.trapezoid(*given, dim=dim, **spacing)
    reference = in_float64(whole if name == "trapezoid" else cumulative)
    return Case(f"a:{name}({'b, ' * has_x}{lua(dict(dim=dim + (dim >= 0), **spacing))})", reference, ulps=8,
                scale=lambda *_: torch.tensor(float(shape[dim])), any_zero=True)


@operation("cosine_similarity")
def cosine_similarity(draw, _):
    shape, dtype = draw.shape(1), draw.choice(FLOATS)
    dim = draw.dim(shape)
    draw.tensor([size if draw.chance(0.7) else 1 for size in shape], dtype, tame=True)
    draw.tensor(draw.broadcastable(shape), dtype, tame=True)
    if dtype != "float16":
        draw.operands[0].values *= draw.choice([1, 1, 2.0 ** -40, 2.0 ** -100, 2.0 ** 100])
    reference = in_float64(lambda a, b: torch.cosine_similarity(a, b, dim, eps=1e-150))
    return Case(f"a:cosine_similarity(b, {from_one(dim)})", reference,
                ulps=8 + shape[dim] / 16, scale=one, any_zero=True)


@operation("mode")
def mode(draw, _):
    """PyTorch may give any position of the value."""
    shape = draw.shape(1, empty=False)
    dim, keepdim = draw.dim(shape), draw.chance(0.3)
    draw.tensor(shape, draw.choice(IN_TORCH), tame=True)

    def reference(a):
        values = a.mode(dim, True).values
        last = a.shape[dim] - (a == values).flip(dim).byte().argmax(dim, keepdim)
        return values if keepdim else values.squeeze(dim), last

    return Case(f"a:mode({from_one(dim)}, {lua(dict(keepdim=keepdim))})", reference, any_zero=True)


@operation("scatter_reduce")
def scatter_reduce(draw, _):
    reduce, include_self = draw.choice(["sum", "prod", "mean", "amax", "amin"]), draw.chance(0.5)
    in_place, tame = draw.chance(0.5), reduce not in ("amax", "amin")
    shape = draw.shape(1, empty=False)
    dtype = draw.choice(FLOATS + ["int32", "int64"] if reduce == "mean" else IN_TORCH)
    dim = draw.dim(shape)
    draw.tensor(shape, dtype, tame, repeats=not in_place)
    source = index_shape(draw, shape, dim, draw.choice([0, 1, 3, 40]))
    draw.positions(source, shape[dim])
    draw.tensor(source, dtype, tame)
    reference = lambda a, b, c: a.scatter_reduce(dim, from_zero(b), c, reduce, include_self=include_self)
    options = lua(dict(include_self=include_self))
    return Case(f"a:scatter_reduce{'_' * in_place}({from_one(dim)}, b, c, '{reduce}', {options})", reference,
                ulps=16 * tame, any_zero=True, scale=lambda a, b, c: reference(a.abs(), b, c.abs()))


def ascending(draw, fewest, dtype):
    count = draw.choice([fewest, 2, 3, 17, 300, 9000])
    return draw.operand(draw.values([count], dtype, tame=True).sort().values, repeats=False)


@operation("bucketize")
def bucketize(draw, _):
    dtype, right = draw.choice(NUMBERS), draw.chance(0.5)
    draw.tensor(draw.shape(), dtype)
    ascending(draw, 0, dtype)
    return Case(f"a:bucketize(b, {lua(dict(right=right))})", lambda a, b: torch.bucketize(a, b, right=right) + 1)


@operation("histogram")
def histogram(draw, _):
    """Tame values are often halves or whole, and so lie on edges."""
    shape, dtype = draw.shape(), draw.choice(WIDE_FLOATS + ["int16", "int64"])
    kind, bins = draw.choice(["extremes", "range", "edges"]), draw.choice([1, 3, 10, 30, 1000, 10000])
    options = dict(range=draw.choice([[-3, 3], [0.1, 0.7], [2, 2]])) if kind == "range" else {}
    draw.tensor(shape, dtype, tame=kind == "extremes" or draw.chance(0.5))
    draw.operand((draw.values(shape, "float64", tame=True) * 64).round() / 64)  # whose sums are exact
    ascending(draw, 2, dtype)
    if dtype == "int64" and kind == "edges" and draw.chance(0.5):
        for operand in draw.operands[::2]:
            operand.values = operand.values + 2 ** 60
    is_weighted = draw.chance(0.4)

    def reference(a, b, c):
        weights = b.numpy() if is_weighted else None
        edges = np.histogram_bin_edges(a.numpy(), c.numpy() if kind == "edges" else bins, **options)
        return [torch.from_numpy(x) for x in (np.histogram(a.numpy(), edges, weights=weights)[0], edges)]

    named = [f"range = {lua(options['range'])}"] if options else []
    named += ["weights = b"] * is_weighted
    return Case(f"a:histogram({'c' if kind == 'edges' else bins}, {{{', '.join(named)}}})", reference, any_zero=True)


@operation("interp")
def interp(draw, _):
    dtype = draw.choice(FLOATS)
    if draw.chance(0.3):
        ascending(draw, 0, dtype)
    else:
        draw.tensor(draw.shape(), dtype)
    draw.tensor([len(ascending(draw, 2, dtype))], dtype, tame=True)
    ends = draw.choice([{}, dict(left=7), dict(left=-1, right=0.5)])
    reference = in_float64(lambda *given: torch.as_tensor(np.interp(*(x.numpy() for x in given), **ends)))
    return Case(f"a:interp(b, c, {lua(ends)})", reference, ulps=8, scale=one, any_zero=True)
