"""Cases for complex arithmetic, functions and reductions. Those that only move elements are in arranging.py."""
import math

import numpy as np
import torch

from case import Case, from_one, operation
from inputs import COMPLEX, IN_TORCH
from literals import lua
from reducing import SUMMING, draw_reduction
from twins import twin

FUNCTIONS = """sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh abs angle"""
OF_MODERATE_VALUES = "reciprocal rsqrt exp2 expm1 log1p sigmoid sign"
EXACT = "neg conj real imag view_as_real isnan isinf isfinite logical_not nan_to_num"


def complex_operation(*names):
    def register(make):
        return operation(*("complex " + name for name in names))(lambda draw, title: make(draw, title.split()[1]))

    return register


@complex_operation(*FUNCTIONS.split())
def function(draw, name):
    """PyTorch's vector loops overflow, and miss some special values. C's own long double functions do not."""
    draw.tensor(draw.shape(), draw.choice(COMPLEX))

    def reference(a):
        exact = getattr(np, name)(a.numpy().astype(np.clongdouble))
        return torch.from_numpy(np.array(exact).astype((a if np.iscomplexobj(exact) else a.real).numpy().dtype))

    return Case(f"a:{name}()", reference, ulps=4)


@complex_operation(*OF_MODERATE_VALUES.split())
def of_moderate_values(draw, name):
    """The sigmoid has poles, beside which an error grows with its square."""
    draw.tensor(draw.shape(), draw.choice(COMPLEX), tame=True)
    scales = dict(sigmoid=lambda a: a.sigmoid() ** 2, exp2=lambda a: a * a.exp2())
    return Case(f"a:{name}()", twin(name), ulps=8, scale=scales.get(name))


@complex_operation(*EXACT.split())
def exact(draw, name):
    draw.tensor(draw.shape(), draw.choice(COMPLEX))
    return Case(f"a:{name}()", twin(name), any_zero=name == "neg")


@complex_operation("complex", "polar")
def from_reals(draw, name):
    shape, dtype = draw.shape(), draw.choice(["float32", "float64"])
    for _ in range(2):
        draw.tensor(draw.broadcastable(shape), dtype)
    return Case(f"ty.{name}(a, b)", twin(name), ulps=4 * (name == "polar"))


def draw_pair(draw, in_place=False, tame=True):
    """One is complex, and the other anything."""
    shape, dtypes = draw.shape(), [draw.choice(COMPLEX), draw.choice(COMPLEX * 4 + IN_TORCH)]
    dtypes = dtypes if in_place else draw.sample(dtypes, 2)
    draw.tensor(shape if in_place else draw.broadcastable(shape), dtypes[0], tame, repeats=not in_place)
    draw.tensor(draw.broadcastable(shape), dtypes[1], tame)
    if torch.result_type(*(x.values for x in draw.operands)) not in (torch.complex64, torch.complex128):
        draw.operands.clear()
        draw_pair(draw, in_place, tame)


@complex_operation("add", "sub", "mul", "div", "eq", "ne", "logical_and", "isclose")
def binary(draw, name):
    is_arithmetic = name in ("add", "sub", "mul", "div")
    in_place = is_arithmetic and draw.chance(0.2)
    draw_pair(draw, in_place, tame=is_arithmetic)
    if in_place:
        return Case(f"a:{name}_(b)", lambda a, b: twin(name)(a, b, out=a.clone()), ulps=4)
    if name == "isclose":
        return Case("a:isclose(b, {atol = 1.3})", lambda a, b: a.cdouble().isclose(b.cdouble(), atol=1.3))
    return Case(f"a:{name}(b)", twin(name), ulps=4)


@complex_operation("pow")
def power(draw, _):
    """An error in the logarithm grows with it and with the exponent."""
    shape, dtype = draw.shape(), draw.choice(COMPLEX)
    draw.operand(draw.values(shape, dtype, tame=True) + 0.125j)
    if draw.chance(0.5):
        number = draw.choice([0, 1, 2, 3, 7, -1, -4, 0.5, -0.5, 1.25])
        return Case(f"a ^ {number}", lambda a: a ** number, ulps=32)
    draw.tensor(draw.broadcastable(shape), draw.choice([dtype, "float32", "int32"]), tame=True)
    return Case("a ^ b", torch.pow, ulps=4, scale=lambda a, b: a ** b * (1 + b.abs()) * (1 + a.log().abs()))


@complex_operation("lerp", "where")
def ternary(draw, name):
    shape, dtype = draw.shape(), draw.choice(COMPLEX)
    for own in [dtype] * 3 if name == "lerp" else ["bool", dtype, draw.choice(COMPLEX + ["float32", "int8"])]:
        draw.tensor(draw.broadcastable(shape), own, tame=name == "lerp")
    return Case(f"ty.{name}(a, b, c)", twin(name), ulps=4 * (name == "lerp"),
                scale=lambda a, b, c: (a.abs() + b.abs()) * (1 + c.abs()))


@complex_operation("to")
def cast(draw, _):
    source = draw.choice(COMPLEX * 4 + IN_TORCH)
    target = draw.choice(COMPLEX + ["bool"] * (source in COMPLEX))
    draw.tensor(draw.shape(), source)
    return Case(f"a:to({lua(target)})", lambda a: a.to(getattr(torch, target)))


@complex_operation("sum", "mean", "any", "all")
def total(draw, name):
    arguments, dims, keepdim = draw_reduction(draw, COMPLEX, tame=True)
    return Case(f"a:{name}({arguments})", lambda a: twin(name)(a, dims, keepdim), ulps=SUMMING,
                scale=lambda a: twin(name)(a.abs(), dims, keepdim))


@complex_operation("var", "std", "norm")
def statistic(draw, name):
    choices = dict(p=draw.choice([0, 1, 2, 3, -1, math.inf])) if name == "norm" else dict(correction=draw.randint(0, 1))
    arguments, dims, keepdim = draw_reduction(draw, COMPLEX, tame=True, **choices)
    return Case(f"a:{name}({arguments})", lambda a: twin(name)(a, dims, keepdim=keepdim, **choices),
                ulps=4 * SUMMING + draw.operands[0].values.numel() / 16, scale=lambda a: torch.tensor(1.0))


@complex_operation("cumsum", "cumprod", "prod")
def along(draw, name):
    """Factors are near 1, so that a long product neither overflows nor vanishes."""
    shape = draw.shape(1)
    dim, values = draw.dim(shape), draw.values(shape, draw.choice(COMPLEX), tame=True)
    draw.operand(values if name == "cumsum" else 1 + values / 64)
    return Case(f"a:{name}({from_one(dim)})", lambda a: twin(name)(a, dim), ulps=SUMMING + shape[dim] / 2,
                scale=(lambda a: a.abs().cumsum(dim)) if name == "cumsum" else None)
