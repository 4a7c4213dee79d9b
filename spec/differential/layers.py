"""Convolution, pooling, batch normalization, losses, attention and rope, and their gradients."""
import math

import torch
import torch.nn.functional as F

from case import Case, from_zero, operation
from inputs import FLOATS
from literals import lua
from twins import twin

CALLS = {}


def maker(*names):
    def register(make):
        CALLS.update(dict.fromkeys(names, make))
        return make

    return register


def pair(draw, low, high):
    return [draw.randint(low, high), draw.randint(low, high)]


def images(draw, channels):
    batch = [draw.choice([0, 1, 2, 5, 40 if draw.is_large else 3])] if draw.chance(0.9) else []
    return [*batch, channels, *pair(draw, 1, 70 if draw.is_large else 13)]


def keep(draw, options):
    return {name: value for name, value in options.items() if draw.chance(0.6)}


# Each gives the Lua call, the reference, how many operands have a gradient, and how many terms a result sums.


@maker("conv2d")
def convolution(draw, _, dtype):
    groups, depth, size = draw.choice([1, 1, 2, 3]), draw.choice([1, 2, 8]), pair(draw, 1, 4)
    filters = groups * draw.choice([1, 3, 8])
    options = keep(draw, dict(stride=pair(draw, 1, 3), padding=pair(draw, 0, 3), dilation=pair(draw, 1, 2)))
    shapes = [images(draw, groups * depth), [filters, depth, *size], [filters]][: draw.randint(2, 3)]
    x, weight, *_ = [draw.tensor(shape, dtype, tame=True) for shape in shapes]
    return (f"ty.nn.conv2d(a, b, c, {lua(dict(options, groups=groups))})",
            lambda *given: F.conv2d(*given, **options, groups=groups), len(shapes), x.numel() + weight.numel())


@maker("max_pool2d", "avg_pool2d")
def pooling(draw, name, dtype):
    size = pair(draw, 1, 4)
    own = dict(dilation=pair(draw, 1, 2)) if name == "max_pool2d" else dict(count_include_pad=draw.chance(0.5))
    options = keep(draw, dict(own, stride=pair(draw, 1, 3), padding=pair(draw, 0, 1), ceil_mode=draw.chance(0.5)))
    x = draw.tensor(images(draw, 3), dtype, tame=True)

    def reference(a):
        # PyTorch's gradient writes out of bounds for a window that holds nothing but padding.
        if getattr(F, name)(x.double(), size, **options).isinf().any():
            raise ValueError
        return getattr(F, name)(a, size, **options)

    return f"ty.nn.{name}(a, {lua(size)}, {lua(options)})", reference, 1, 16


@maker("batch_norm")
def normalization(draw, _, dtype):
    shape, training = draw.shape(2, empty=False), draw.chance(0.7)
    for own in [shape, shape[1:2], shape[1:2]]:
        draw.tensor(own, dtype, tame=True)
    return (f"ty.nn.batch_norm(a, b:detach():clone(), b:detach():abs(), b, c, {lua(dict(training=training, eps=0.5))})",
            lambda a, b, c: F.batch_norm(a, b.detach().clone(), b.detach().abs(), b, c, training, eps=0.5),
            3, 100 * math.prod(shape))


@maker("cross_entropy")
def entropy(draw, _, dtype):
    shape = draw.shape(1, empty=False)
    dim = min(len(shape), 2) - 1
    options = keep(draw, dict(reduction=draw.choice(["sum", "none"]), label_smoothing=0.25))
    ignored = draw.choice([-100, 2])
    draw.tensor(shape, dtype, tame=True)
    draw.positions(shape[:dim] + shape[dim + 1:], shape[dim])
    if draw.chance(0.5):
        draw.operand(draw.values([shape[dim]], dtype, tame=True).abs() + 0.5)
    return (f"ty.nn.cross_entropy(a, b, {{weight = c, {lua(dict(options, ignore_index=ignored))[1:]})",
            lambda a, b, *c: F.cross_entropy(a, from_zero(b), *c, ignore_index=ignored - 1, **options),
            1, 100 + math.prod(shape))


@maker("mse_loss")
def squared_error(draw, _, dtype):
    shape, options = draw.shape(), keep(draw, dict(reduction=draw.choice(["sum", "none"])))
    for _ in range(2):
        draw.tensor(shape, draw.choice(FLOATS[2:]) if dtype in FLOATS[:2] else dtype, tame=True)
    return f"ty.nn.mse_loss(a, b, {lua(options)})", lambda a, b: F.mse_loss(a, b, **options), 2, 100 + math.prod(shape)


@maker("attention")
def attention(draw, _, dtype):
    batch, causal = draw.choice([[], [2], [2, 3], [2, 1, 2, 2]]), draw.chance(0.5)
    queries, keys = (draw.choice([1, 1, 3, 17, 70, 129, 300]) for _ in range(2))
    depth, value_depth = (draw.choice([1, 5, 8, 24, 64, 96, 128, 160]) for _ in range(2))
    shared = draw.broadcastable(batch)
    for shape in [[*batch, queries, depth], [*shared, keys, depth], [*shared, keys, value_depth]]:
        draw.tensor(shape, dtype, tame=True)
    kind = draw.choice([None, "bool", dtype])
    if kind:
        draw.tensor(draw.broadcastable([*batch, queries, keys]), kind, tame=True)
    options = keep(draw, dict(scale=0.125))

    def reference(q, k, v, mask=torch.tensor(True)):
        seen = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries if causal else keys)
        mask = mask & seen if mask.dtype == torch.bool else mask.where(seen, -math.inf)
        return F.scaled_dot_product_attention(q, k, v, mask, **options)

    return (f"ty.nn.attention(a, b, c, {{mask = d, {lua(dict(options, causal=causal))[1:]})", reference,
            3 + (kind == dtype and draw.chance(0.5)), 100 * (queries + keys + depth))


@maker("cached_attention")
def cached_attention(draw, _, dtype):
    batch, groups, group_size = draw.randint(1, 3), draw.randint(1, 3), draw.choice([1, 2, 3, 4, 9])
    queries, slots = draw.choice([1, 1, 2, 4, 17, 70, 200]), draw.choice([1, 20, 129, 300, 1100])
    depth, window = draw.choice([5, 24, 64, 80, 96, 128, 256]), draw.choice([None, None, 1, 7, 150])
    for shape in [[batch, groups * group_size, queries, depth], *[[batch, groups, slots, depth]] * 2]:
        draw.tensor(shape, dtype, tame=True)
    draw.positions(draw.choice([[], [batch]]), slots)
    options = dict(causal=draw.chance(0.7), **({"window": window} if window else {}))

    def reference(q, k, v, length):
        last = torch.arange(1 - queries, 1)[:, None] * (options["causal"] or bool(window))
        ages = length.long().reshape(-1, 1, 1, 1) + last - torch.arange(1, slots + 1)
        return F.scaled_dot_product_attention(q, k, v, (ages >= 0) & (ages < (window or slots)), enable_gqa=True)

    return f"ty.nn.attention(a, b, c, {{length = d, {lua(options)[1:]})", reference, 3, 100 * (queries + slots + depth)


@maker("rope")
def rope(draw, _, dtype):
    batch = draw.choice([[], [2], [2, 3], [3, 2, 2]])
    tokens, pairs = draw.choice([1, 2, 9]), draw.choice([1, 3, 32, 40])
    draw.tensor([*batch, tokens, 2 * pairs], dtype, tame=True)
    draw.positions([*batch[:draw.randint(0, 1)], tokens], draw.choice([5, 131072]))
    options, has_frequencies = keep(draw, dict(base=500000, interleaved=True)), draw.chance(0.5)
    if has_frequencies:
        draw.tensor([draw.randint(0, pairs)], draw.choice(FLOATS), tame=True)

    def reference(x, positions, frequencies=None):
        return twin("nn.rope")(x, positions.long() - 1, frequencies=frequencies, **options)

    return f"ty.nn.rope(a, b, {{frequencies = c, {lua(options)[1:]})", reference, 1, 1e12 if dtype == "float64" else 100


@operation(*CALLS)
def layer(draw, name):
    """Tensor cores round the shares of attention to halves, and a bias is added to a rounded convolution."""
    dtype = draw.choice(FLOATS)
    call, reference, _, terms = CALLS[name](draw, name, dtype)
    twice = 0 if dtype in FLOATS[2:] else 2**12 if name.endswith("attention") else 2**15 if name == "conv2d" else 0
    scale = max(math.sqrt(terms), twice * (8 if dtype == "bfloat16" else 1))
    return Case(call, reference, ulps=8, scale=lambda *_: torch.tensor(scale), any_zero=True)


@operation(*(f"{name}_gradient" for name in CALLS))
def gradient(draw, name):
    """Of the sum of the result's sines, whose own gradient differs from element to element."""
    name = name.removesuffix("_gradient")
    call, reference, count, terms = CALLS[name](draw, name, "float64")
    names = ", ".join("abcd"[:count])

    def gradients(*operands):
        leaves = [x.clone().requires_grad_() for x in operands[:count]]
        return torch.autograd.grad(reference(*leaves, *operands[count:]).sin().sum(), leaves)

    picked = ", ".join(f"list[{i + 1}]" for i in range(count))
    loss = f"function(list) local {names} = {picked}; return {call}:sin():sum() end"
    return Case(f"(function(list) return {picked} end)(ty.grad({loss}){{{names}}})", gradients, ulps=1000,
                scale=lambda *_: torch.tensor(float(terms)), any_zero=True)
