"""Cases for the operations that Lua puts together from others."""
import numpy as np
import torch

from arranging import subject
from case import Case, from_one, lua, moving, operation
from inputs import FLOATS, IN_TORCH, NUMERIC
from reducing import SUMMING, draw_reduction, overflows_on_the_way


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
    return Case(f"a:diff({times}, {from_one(dim)})", lambda a: a.diff(times, dim))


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
    function = getattr(torch, name)
    return Case(f"a:{name}({arguments})", lambda a: function(a, dims, keepdim), ulps=SUMMING, any_zero=True,
                scale=lambda a: function(a.abs(), dims, keepdim),
                explained=overflows_on_the_way(lambda a: a.double().abs().nansum(dims, keepdim)))
