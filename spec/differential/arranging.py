"""Cases for views, indexing and the operations that move elements."""
import torch
import torch.nn.functional as F

from case import Case, from_one, from_zero, moving, operation
from inputs import ALL, COMPLEX, FLOATS, IN_TORCH
from literals import lua


def subject(draw, least_dims=0, dtypes=ALL, **options):
    """Complex numbers move as all others do."""
    shape, dtype = draw.shape(least_dims, empty=options.pop("empty", True)), draw.choice(dtypes + COMPLEX)
    draw.tensor(shape, dtype, **options)
    return shape, dtype


def resized(shape, dim, size):
    return [size if axis == dim % len(shape) else own for axis, own in enumerate(shape)]


@operation("reshape", "permute", "diagonal", "unfold")
def view(draw, name):
    shape, _ = subject(draw, 2)
    dims, number = draw.sample(range(len(shape)), len(shape)), draw.randint(-3, 3)
    window, step = draw.randint(0, min(shape[dims[0]], 4)), draw.randint(1, 3)
    shuffled = [shape[dim] for dim in dims]
    in_lua, arguments = {
        "reshape": (lua(shuffled), [shuffled]),
        "permute": (from_one(dims), [dims]),
        "diagonal": (f"{number}, {from_one(dims[0])}, {from_one(dims[1])}", [number, *dims[:2]]),
        "unfold": (f"{from_one(dims[0])}, {window}, {step}", [dims[0], window, step]),
    }[name]
    return Case(f"a:{name}({in_lua})", moving(lambda a: getattr(a, name)(*arguments)))


@operation("cat", "stack")
def join(draw, name):
    shape, dtype = subject(draw, name == "cat")
    dim = draw.dim(shape + [1] * (name == "stack"))
    for _ in range(2):
        draw.tensor(resized(shape, dim, draw.randint(0, 4)) if name == "cat" else shape,
                    draw.choice(IN_TORCH + COMPLEX) if dtype in IN_TORCH + COMPLEX and draw.chance(0.2) else dtype)
    return Case(f"ty.{name}({{a, b, c}}, {from_one(dim)})", moving(lambda *parts: getattr(torch, name)(parts, dim)))


@operation("tile", "flip", "roll", "tril", "triu")
def rearrange(draw, name):
    shape, _ = subject(draw, 2 if name.startswith("tri") else 1)
    dims = draw.dims(shape) or [0]
    numbers = [draw.randint(0, 2) if name == "tile" else draw.randint(-9, 9) for _ in dims]
    in_lua, arguments = {
        "tile": (lua(numbers), [numbers]),
        "flip": (from_one(dims), [dims]),
        "roll": draw.choice([(f"{lua(numbers)}, {from_one(dims)}", [numbers, dims]), (numbers[0], numbers[:1])]),
    }.get(name, (numbers[0], numbers[:1]))
    return Case(f"a:{name}({in_lua})", moving(lambda a: getattr(a, name)(*arguments)))


@operation("pad")
def pad(draw, _):
    mode = draw.choice(["constant", "constant", "reflect", "replicate", "circular"])
    shape, _ = subject(draw, 2, ALL if mode == "constant" else FLOATS)
    padded = shape[::-1][: draw.randint(1, len(shape)) if mode == "constant" else len(shape) - 1]
    limits = [(-(size // 2), 3) if mode == "constant" else (0, min(max(size - 1, 0), 3)) for size in padded]
    amounts = [draw.randint(*limit) for limit in limits for _ in range(2)]
    options = dict(value=1) if mode == "constant" else dict(mode=mode)
    return Case(f"a:pad({lua(amounts)}, {lua(options)})", moving(lambda a: F.pad(a, amounts, **options)))


def with_index(function):
    """The second operand is an index tensor, which must not be taken for values."""
    return lambda a, b, *rest: moving(lambda *values: function(values[0], from_zero(b), *values[1:]))(a, *rest)


def index_shape(draw, shape, dim, count):
    return resized([draw.randint(1, size) if draw.chance(0.3) else size for size in shape], dim, count)


@operation("index_select", "gather")
def pick(draw, name):
    shape, _ = subject(draw, 1, empty=False)
    dim, count = draw.dim(shape), draw.randint(0, 9)
    draw.positions([count] if name == "index_select" else index_shape(draw, shape, dim, count), shape[dim])
    return Case(f"a:{name}({from_one(dim)}, b)", with_index(lambda a, b: getattr(a, name)(dim, b)))


@operation("scatter", "scatter_add", "index_copy", "index_add")
def place(draw, name):
    adds, in_place = name.endswith("add"), draw.chance(0.5)
    shape, dtype = subject(draw, 1, empty=False, tame=adds, repeats=not in_place)
    dim = draw.dim(shape)
    count = draw.choice([0, 1, 3, 40]) if adds else draw.randint(0, shape[dim])
    source = index_shape(draw, shape, dim, count) if "scatter" in name else resized(shape, dim, count)
    draw.positions(source if "scatter" in name else [count], shape[dim], None if adds else dim * ("scatter" in name))
    draw.tensor(source, dtype, tame=adds)
    reference = with_index(lambda a, b, c: getattr(a, name)(dim, b, c))
    return Case(f"a:{name}{'_' * in_place}({from_one(dim)}, b, c)", reference, ulps=8 * adds, any_zero=adds,
                scale=lambda a, b, c: reference(a.abs(), b, c.abs()))


@operation("masked_fill", "masked_select")
def masked(draw, name):
    shape, _ = subject(draw)
    draw.tensor(draw.broadcastable(shape), "bool")
    if name == "masked_fill":
        return Case("a:masked_fill(b, 1)", moving(lambda a, b: a.masked_fill(b, 1)))
    return Case("a:masked_select(b)", moving(torch.masked_select))


@operation("nonzero")
def nonzero(draw, _):
    subject(draw, dtypes=IN_TORCH)
    return Case("a:nonzero()", lambda a: a.nonzero() + 1)


@operation("one_hot", "bincount", "embedding")
def labelled(draw, name):
    classes = draw.randint(1, 12)
    shape = draw.shape(1, 1) if name == "bincount" else draw.shape(0, 2)
    draw.positions(shape, classes)
    if name == "one_hot":
        return Case(f"a:one_hot({classes})", lambda a: F.one_hot(from_zero(a), classes))
    if name == "embedding":
        draw.tensor([classes, draw.choice([1, 3, 8])], draw.choice(IN_TORCH))
        return Case("ty.nn.embedding(a, b)", lambda a, b: F.embedding(from_zero(a), b))
    if draw.chance(0.5):
        return Case("a:bincount{minlength = 5}", lambda a: from_zero(a).bincount(minlength=5))
    dtype = draw.choice(["float32", "float64"])
    draw.tensor(shape, dtype, tame=True)

    def scale(a, b):
        """PyTorch adds a bin's weights one by one, so in float64 its own error grows with their number."""
        labels = from_zero(a)
        return labels.bincount(b.abs()) * (1 + (dtype == "float64") * labels.bincount() / 32)

    return Case("a:bincount(b)", lambda a, b: from_zero(a).bincount(b).to(b.dtype), ulps=16, any_zero=True, scale=scale)


def draw_key(draw, shape, distinct):
    """Gives the Lua text of a key, and for each entry PyTorch's, or the number of its operand."""
    texts, entries, count = [], [], draw.randint(0, min(shape))
    for size in shape[: draw.randint(1, len(shape))]:
        first = draw.randrange(size)
        last, step = draw.randint(first, size), draw.randint(1, 3)
        is_room = len(draw.operands) < 3 and not any(x.values.dtype == torch.bool for x in draw.operands[1:])
        kinds = ["position", "range", "all"] + ["tensor"] * is_room + ["mask"] * (len(draw.operands) == 1)
        kind = draw.choice(kinds)
        if kind == "tensor":
            draw.positions([count], size, 0 if distinct else None)
        elif kind == "mask":
            draw.tensor([size], "bool")
        plain = {"position": (str(first + 1), first), "range": (lua([first + 1, last, step]), slice(first, last, step)),
                 "all": ("{}", slice(None))}
        text, entry = plain.get(kind, ("abc"[len(draw.operands) - 1],) * 2)
        texts.append(text)
        entries.append(entry)

    def in_torch(*indices):
        by_name = dict(zip("bc", (x if x.dtype == torch.bool else from_zero(x) for x in indices)))
        return tuple(by_name[entry] if isinstance(entry, str) else entry for entry in entries)

    return "{" + ", ".join(texts) + "}", in_torch


@operation("index")
def read(draw, _):
    shape, dtype = subject(draw, 1, IN_TORCH, empty=False)
    key, in_torch = draw_key(draw, shape, False)
    return Case(f"ty.tensor(a[{key}], {lua(dict(dtype=dtype))})", lambda a, *indices: a[in_torch(*indices)])


@operation("index assignment")
def write(draw, _):
    shape, dtype = subject(draw, 1, IN_TORCH, empty=False, repeats=False)
    key, in_torch = draw_key(draw, shape, True)
    values, *indices = (operand.values for operand in draw.operands)
    draw.tensor(draw.broadcastable(list(values[in_torch(*indices)].shape)), dtype)

    def reference(a, *rest):
        a = a.clone()
        a[in_torch(*rest[:-1])] = rest[-1]
        return a

    return Case(f"(function() a[{key}] = {'abcd'[len(indices) + 1]} return a end)()", reference)
