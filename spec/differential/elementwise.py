"""Cases for the elementwise operations and casts."""
import math

import numpy as np
import torch
import torch.nn.functional as F

from case import Case, operation
from inputs import ALL, FLOATS, IN_TORCH, INTEGERS, WIDE_UNSIGNED, Draw
from literals import lua
from twins import twin

ROUNDED = """reciprocal sqrt rsqrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh erf erfc sigmoid"""
EXACT = "neg abs sign floor ceil round trunc isnan isinf isfinite logical_not bitwise_not relu"
TESTS = "eq ne lt le gt ge logical_and logical_or logical_xor".split()
ARITHMETIC = "add sub mul div floor_divide remainder fmod pow atan2 minimum maximum".split()
BITS = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift".split()

IN_NUMPY = dict(
    neg=np.negative, abs=np.abs, sign=np.sign, logical_not=np.logical_not, bitwise_not=np.invert, add=np.add,
    sub=np.subtract, mul=np.multiply, floor_divide=np.floor_divide, remainder=np.remainder, fmod=np.fmod, pow=np.power,
    minimum=np.minimum, maximum=np.maximum, eq=np.equal, ne=np.not_equal, lt=np.less, le=np.less_equal, gt=np.greater,
    ge=np.greater_equal, logical_and=np.logical_and, logical_or=np.logical_or, logical_xor=np.logical_xor,
    bitwise_and=np.bitwise_and, bitwise_or=np.bitwise_or, bitwise_xor=np.bitwise_xor,
    bitwise_left_shift=np.left_shift, bitwise_right_shift=np.right_shift,
)


def dtypes_for(name):
    dtypes = ALL if name in IN_NUMPY else IN_TORCH
    return [dtype for dtype in dtypes if dtype not in FLOATS] if name.startswith("bitwise") else dtypes


@operation(*ROUNDED.split(), *EXACT.split())
def unary(draw, name):
    draw.tensor(draw.shape(), draw.choice(dtypes_for(name) + FLOATS * ("bitwise" not in name)))
    return Case(f"a:{name}()", twin(name), IN_NUMPY.get(name), ulps=4 * (name in ROUNDED.split()),
                any_zero=name in ("relu", "sign"))


@operation("lgamma")
def lgamma(draw, _):
    """Near its roots the error counts against 1, and not against the result."""
    draw.tensor(draw.shape(), draw.choice(dtypes_for("lgamma") + FLOATS))
    return Case("a:lgamma()", torch.lgamma, ulps=8, scale=lambda a: torch.tensor(1.0))


@operation("silu", "gelu", "gelu_tanh", "leaky_relu", "elu", "softplus")
def activation(draw, name):
    draw.tensor(draw.shape(), draw.choice(FLOATS))
    call = 'a:gelu{approximate = "tanh"}' if name == "gelu_tanh" else f"a:{name}()"
    variants = dict(gelu_tanh=lambda a: F.gelu(a, approximate="tanh"), softplus=lambda a: F.softplus(a, threshold=80))
    function = variants.get(name) or twin(name)
    return Case(call, function, ulps=4, scale=torch.abs, any_zero=True)


def divisor(draw, shape, dtype):
    """PyTorch traps on the lowest integer over -1, and both refuse 0: the specs hold those."""
    values = draw.values(shape, dtype)
    if dtype in INTEGERS:
        array = values.numpy()
        array[(array == 0) | (array.astype(np.int64) == -1)] = 3
    return draw.operand(values)


def tolerances(name):
    return dict(ulps={"pow": 4, "atan2": 4, "div": 1}.get(name, 0),
                any_zero=name in ("minimum", "maximum", "remainder"))


def unrounded(operand):
    return torch.as_tensor(operand, dtype=torch.float64)


def promoted(a, b):
    dtype = torch.result_type(a, b)
    return dtype, unrounded(a).to(dtype).double(), unrounded(b).to(dtype).double()


def float_floor_division(a, b):
    """Lua floors the quotient of two doubles. PyTorch works from the remainder, and rounds more than once."""
    dtype, a, b = promoted(a, b)
    if not dtype.is_floating_point:
        return "", torch.tensor(False)
    quotient = a / b
    near_whole = (quotient - quotient.round()).abs() <= 2 * torch.finfo(dtype).eps * quotient.abs()
    return "float // is Lua's", near_whole & (a != 0) | a.isinf() | b.isinf() | quotient.isinf()


def inexact_remainder(a, b):
    """PyTorch's vector loops give NaN where the quotient overflows, and it rounds a 0-d operand to a half."""
    dtype, left, right = promoted(a, b)
    is_rounded = dtype.itemsize == 2 and dtype.is_floating_point and 0 in (left.dim(), right.dim())
    overflows = (left / right).to(dtype if dtype.is_floating_point else torch.float64).isinf() & left.isfinite()
    has_changed = (left != unrounded(a)) | (right != unrounded(b))
    return "remainders are exact", overflows & (right != 0) | is_rounded & has_changed


def wrapped_comparison(a, b):
    """PyTorch cuts a 0-d integer to the other operand's dtype."""
    common = torch.result_type(a, b)
    is_cut = (a.to(common).long() != a.long()) | (b.to(common).long() != b.long())
    return "integers compare exactly", is_cut & (not common.is_floating_point)


EXPLAINED = dict(floor_divide=float_floor_division, remainder=inexact_remainder, fmod=inexact_remainder,
                 **dict.fromkeys(TESTS[:6], wrapped_comparison))


@operation(*TESTS, *ARITHMETIC, *BITS)
def binary(draw, name):
    dtype, shape = draw.choice(dtypes_for(name)), draw.shape()
    mixes = dtype not in WIDE_UNSIGNED and draw.chance(0.3)
    other = draw.choice([d for d in dtypes_for(name) if d not in WIDE_UNSIGNED]) if mixes else dtype
    in_place = draw.chance(0.15) and not mixes
    draw.tensor(shape if in_place else draw.broadcastable(shape), dtype, repeats=not in_place)
    make_right = divisor if name in ("floor_divide", "remainder", "fmod") else Draw.tensor
    make_right(draw, draw.broadcastable(shape), other)
    function, in_numpy, explained = twin(name), IN_NUMPY.get(name), EXPLAINED.get(name)
    if not in_place:
        return Case(f"a:{name}(b)", function, in_numpy, explained=explained, **tolerances(name))
    return Case(f"a:{name}_(b)", lambda a, b: function(a, b, out=a.clone()),
                lambda a, b: in_numpy(a, b).astype(a.dtype), explained=explained, **tolerances(name))


@operation(*(name + " with a number" for name in "add sub mul div floor_divide remainder pow eq lt ge".split()))
def with_number(draw, title):
    name = title.split()[0]
    draw.tensor(draw.shape(), draw.choice([dtype for dtype in IN_TORCH if dtype != "bool"]))
    number = draw.choice([1, 2, 3, 7, 100, 0.25, -1.5, 2.0, math.inf, math.nan])
    function = twin(name)
    explained = (lambda a: EXPLAINED[name](a, number)) if name in ("floor_divide", "remainder") else None
    return Case(f"a:{name}({lua(number)})", lambda a: function(a, number), explained=explained, **tolerances(name))


@operation("hypot", "logaddexp", "lerp")
def of_floats(draw, name):
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    for _ in range(3 if name == "lerp" else 2):
        draw.tensor(draw.broadcastable(shape), dtype, tame=name == "lerp")
    scales = dict(logaddexp=lambda a, b: torch.tensor(1.0), lerp=lambda a, b, c: (a.abs() + b.abs()) * (1 + c.abs()))
    return Case(f"a:{name}({'b, c' if name == 'lerp' else 'b'})", twin(name), ulps=4, scale=scales.get(name),
                any_zero=True)


@operation("add with alpha", "sub with alpha", "div with rounding")
def with_option(draw, title):
    name, shape, dtype = title.split()[0], draw.shape(), draw.choice([d for d in IN_TORCH if d != "bool"])
    draw.tensor(shape, dtype, tame=dtype in FLOATS)
    if name == "div":
        divisor(draw, draw.broadcastable(shape), dtype)
        return Case('a:div(b, {rounding_mode = "trunc"})', lambda a, b: a.div(b, rounding_mode="trunc"),
                    explained=float_floor_division)
    draw.tensor(draw.broadcastable(shape), dtype, tame=dtype in FLOATS)
    alpha = draw.choice([2, 3] + [-0.125] * (dtype in FLOATS))
    return Case(f"a:{name}(b, {{alpha = {alpha}}})", lambda a, b: getattr(a, name)(b, alpha=alpha), ulps=1,
                scale=lambda a, b: (b * alpha).abs(), any_zero=True)


@operation("where")
def where(draw, _):
    shape = draw.shape()
    for dtype in "bool", draw.choice(IN_TORCH), draw.choice(IN_TORCH):
        draw.tensor(draw.broadcastable(shape), dtype)
    return Case("ty.where(a, b, c)", torch.where)


@operation("clamp")
def clamp(draw, _):
    shape, dtype = draw.shape(), draw.choice([dtype for dtype in ALL if dtype != "bool"])
    for own in shape, draw.broadcastable(shape), draw.broadcastable(shape):
        draw.tensor(own, dtype)
    return Case("a:clamp(b, c)", torch.clamp, np.clip, any_zero=True)


def odd_float(a):
    """Keeps a cast to a half type from rounding twice, as some of PyTorch's do. A long double holds any int64."""
    exact = (a.double() if a.is_floating_point() else a).numpy().astype(np.longdouble)
    nearest = exact.astype(np.float32)
    other = np.nextafter(nearest, np.where(exact > nearest, np.inf, -np.inf).astype(np.float32))
    is_kept = (nearest == exact) | (nearest.view(np.uint32) % 2 == 1)
    return torch.from_numpy(np.where(is_kept, nearest, other))


@operation("to")
def cast(draw, _):
    source, target = draw.choice(ALL), draw.choice(ALL)
    draw.tensor(draw.shape(), source)

    def saturated(a):
        if source not in FLOATS or target not in INTEGERS:
            return "casts saturate", torch.tensor(False)
        limits = np.iinfo(target)
        return "casts saturate", ~((a.double() > float(limits.min) - 1) & (a.double() < float(limits.max) + 1))

    def converted(a):
        return (odd_float(a) if target in ("float16", "bfloat16") else a).to(getattr(torch, target))

    return Case(f"a:to({lua(target)})", converted, explained=saturated)
