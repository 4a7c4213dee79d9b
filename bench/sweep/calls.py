"""The calls that the sweep times.

Most follow from the declaration: its first sample, with a large tensor for each small one, along each dimension. CALLS
has those whose operands must fit each other, and further calls that take other paths. Dimensions count from the end,
as that means the same in Lua and in Python.
"""
import math
from dataclasses import dataclass, field, replace

FLOATS = ("float32", "bfloat16", "float64")
WIDE_FLOATS = ("float32", "float64")
INTEGERS = ("int64",)
NUMBERS = FLOATS + INTEGERS
COMPLEX = ("complex64", "complex128")


@dataclass(frozen=True)
class Tensor:
    """A recipe is both Lua and, with dots for colons, Python. In it `u` is uniform from 0 to 1, with no two elements
    equal, and `first` is the first position. With no dtype of its own a tensor gets the row's."""
    shape: tuple
    recipe: str = "u:mul(2):add(-1)"
    integer_recipe: str = "u:mul(1000):floor()"
    dtype: str = None
    has_gradient: bool = True
    on_host: bool = False


@dataclass(frozen=True)
class Position:
    from_zero: int


@dataclass(frozen=True)
class Key:
    """An index with an entry for each dimension. None takes all of one."""
    entries: tuple


@dataclass
class Call:
    arguments: tuple
    options: dict = field(default_factory=dict)
    label: str = ""
    dtypes: tuple = NUMBERS
    result: int = 0  # which one is compared and differentiated
    gives: str = "values"  # or "positions", or "anything" where chance or ties decide
    has_gradient: bool = True
    creates: bool = False  # it gets the dtype and the device as options
    needs_gpu: bool = False
    is_packed: bool = False  # it takes no other layout


def call(*arguments, **fields):
    return Call(arguments, **fields)


def floats(*arguments, **fields):
    return Call(arguments, dtypes=FLOATS, **fields)


def values(*shape):
    return Tensor(shape)


def between(low, high, *shape):
    return Tensor(shape, f"u:mul({high - low}):add({low})", "u:mul(9):floor():add(1)")


def fixed(tensor):
    return replace(tensor, has_gradient=False)


def positions(size, *shape):
    return Tensor(shape, f"u:mul({size}):floor():add(first)", dtype="int64")


def distinct(dim, *shape):
    return Tensor(shape, f"u:argsort({dim})", dtype="int64")


def mask(*shape):
    return Tensor(shape, "u:gt(0.5)", dtype="bool")


def ordered(*shape):
    return Tensor(shape, "u:gather(-1, u:argsort(-1))", "u:gather(-1, u:argsort(-1)):mul(1000):floor()")


def definite(*shape):
    """Its determinant stays in range."""
    identity = "u:select(-1, -1):ge(0):diag_embed()"
    return Tensor(shape, f"u:add(u:transpose(-2, -1)):add(-1):div({shape[-1]}):add({identity})")


def along(make):
    return [replace(make(dim), label=f"dim {dim}") for dim in (-1, -2)]


def matrices(r, c):
    """A factorisation costs the cube of its order. The tall shape stands for a batch of small matrices."""
    return (min(r, 256),) * 2 if r == c else (1024, 16, 16) if r > c else (16, 64, 64)


def oblong(r, c):
    return (min(r, 256),) * 2 if r == c else (min(r, 4096), min(c, 4096))


def images(r, c):
    """The tall shape stands for many small images, and the wide one for few large ones."""
    if r * c < 1024:
        return 1, 2, 8, 8
    side, channels = (32, 32) if r == c else (8, 64) if r > c else (128, 4)
    return max(r * c // 4 // (channels * side * side), 1), channels, side, side


def heads(r, c):
    length = 8 if r * c < 1024 else 256 if r == c else 32 if r > c else 1024
    return values(max(r * c // 4 // (4 * 64 * length), 1), 4, length, 64)


def linalg(*arguments, **fields):
    return [Call(arguments, dtypes=WIDE_FLOATS, **fields)]


def writes(*arguments, **fields):
    return [Call(arguments, has_gradient=False, **fields)]


def creates(*arguments, **fields):
    return [Call(arguments, creates=True, **fields)]


def size_of(dim, r, c):
    return (r, c)[dim]


def factors(r, c):
    return values(r, c), values(c, min(r, c))


def normalized(x):
    channels = x[1]
    statistics = fixed(values(channels)), fixed(between(1, 2, channels))
    return [floats(values(*x), *statistics, values(channels), values(channels), options=dict(training=training),
                   label=f"{len(x)}-d" + " training" * training) for training in (True, False)]


CALLS = {
    "ty.cat": lambda r, c: along(lambda dim: call([values(r, c // 2), values(r, c // 2)], dim)),
    "ty.stack": lambda r, c: [call([values(r // 2, c), values(r // 2, c)], dim, label=f"dim {dim}")
                              for dim in (-1, -3)],
    "tile": lambda r, c: [call(values(r // 2, c // 2), [2, 2])],
    "repeat_interleave": lambda r, c: along(lambda dim: call(values(r // 2, c), 2, dim)),
    "flip": lambda r, c: along(lambda dim: call(values(r, c), dim)),
    "roll": lambda r, c: along(lambda dim: call(values(r, c), 3, dim)),
    "pad": lambda r, c: [call(values(r - 2, c - 2), [1, 1, 1, 1])] + [
        floats(values(1, r - 2, c - 2), [1, 1, 1, 1], options=dict(mode=mode), label=mode)
        for mode in ("reflect", "replicate", "circular")],
    "diag_embed": lambda r, c: [call(values(max(r // c, 1), min(r, c)))],
    "diag": lambda r, c: [call(values(r, c), label="of a matrix"), call(values(min(r, c)), label="of a vector")],

    "blas.dot": lambda r, c: [floats(values(r * c), values(r * c))],
    "blas.nrm2": lambda r, c: [floats(values(r * c))],
    "blas.asum": lambda r, c: [floats(values(r * c))],
    "blas.iamax": lambda r, c: [floats(values(r * c), gives="anything")],
    "blas.axpy_": lambda r, c: writes(values(r * c), 0.5, values(r * c), dtypes=FLOATS),
    "blas.scal_": lambda r, c: writes(values(r * c), -1, dtypes=FLOATS),
    "blas.ger_": lambda r, c: writes(values(r, c), 0.5, values(r), values(c), dtypes=FLOATS),
    "blas.gemv_": lambda r, c: writes(values(r), values(r, c), values(c), dtypes=FLOATS),
    "blas.gemm_": lambda r, c: writes(values(r, min(r, c)), *factors(r, c), dtypes=FLOATS),
    "blas.trsm_": lambda r, c: writes(values(min(r, 512), c), definite(min(r, 512), min(r, 512)), dtypes=WIDE_FLOATS),

    "nn.attention": lambda r, c: [floats(*[heads(r, c)] * 3, options=dict(causal=True))],
    "nn.rope": lambda r, c: [floats(heads(r, c), positions(4096, heads(r, c).shape[2]))],
    "nn.conv2d": lambda r, c: [floats(values(*images(r, c)), values(*[images(r, c)[1]] * 2, 3, 3),
                                      values(images(r, c)[1]), options=dict(padding=1))],
    "nn.max_pool2d": lambda r, c: [floats(values(*images(r, c)), 2)],
    "nn.avg_pool2d": lambda r, c: [floats(values(*images(r, c)), 2)],
    "nn.interpolate": lambda r, c: [floats(values(*images(r, c)), options=dict(scale_factor=factor, mode=mode))
                                    for mode, factor in [("nearest", 2), ("bilinear", 2), ("bicubic", 1.5)]],
    "nn.batch_norm": lambda r, c: normalized((r, c)) + normalized(images(r, c)),
    "nn.layer_norm": lambda r, c: [floats(values(r, c), values(c), values(c))],
    "nn.rms_norm": lambda r, c: [floats(values(r, c), values(c), options=dict(eps=1e-5))],
    "nn.cross_entropy": lambda r, c: [floats(values(r, c), positions(c, r))],
    "nn.dropout": lambda r, c: [floats(values(r, c), 0.1, gives="anything")],

    "cuda": lambda r, c: [call(Tensor((r, c), on_host=True), needs_gpu=True)],
    "pin": lambda r, c: [call(Tensor((r, c), on_host=True), needs_gpu=True, has_gradient=False)],
    "to": lambda r, c: [call(values(r, c), dtype, label=dtype) for dtype in ("float16", "float32")],
    "copy_": lambda r, c: writes(values(r, c), values(r, c)),
    "fill_": lambda r, c: writes(values(r, c), 2),
    "item": lambda r, c: writes(values(1)),
    "get": lambda r, c: writes(values(8, 8), Position(1), Position(2)),
    "set_": lambda r, c: writes(values(8, 8), Position(1), Position(2), 5),
    "totable": lambda r, c: writes(values(min(r, 128), min(c, 128))),

    "ty.tensor": lambda r, c: creates([[1, 2, 3, 4]] * 4, has_gradient=False),
    "ty.empty": lambda r, c: creates([r, c], gives="anything"),
    "empty_like": lambda r, c: [call(values(r, c), gives="anything")],
    "ty.zeros": lambda r, c: creates([r * c]),
    "ty.ones": lambda r, c: creates([r * c]),
    "ty.full": lambda r, c: creates([r * c], 2),
    "ty.eye": lambda r, c: creates(r, c),
    "ty.range": lambda r, c: creates(1, r * c),
    "ty.linspace": lambda r, c: creates(0, 1, r * c, dtypes=FLOATS),
    "ty.rand": lambda r, c: creates([r * c], dtypes=FLOATS, gives="anything"),
    "ty.randn": lambda r, c: creates([r * c], dtypes=FLOATS, gives="anything"),
    "ty.randint": lambda r, c: creates(1, 1000, [r * c], dtypes=INTEGERS, gives="anything"),
    "ty.randperm": lambda r, c: creates(r * c, dtypes=INTEGERS, gives="anything"),
    "bernoulli": lambda r, c: [floats(fixed(between(0, 1, r, c)), gives="anything"),
                               *creates(0.3, [r * c], dtypes=FLOATS, gives="anything", label="one p")],
    "poisson": lambda r, c: [floats(fixed(between(0, most, r, c)), gives="anything", label=f"rates up to {most}")
                             for most in (10, 1000)],
    "ty.exponential": lambda r, c: [floats(between(1, 2, r, c), gives="anything"),
                                    *creates(2.0, [r * c], dtypes=FLOATS, gives="anything", label="one rate")],
    "ty.gamma": lambda r, c: [call(between(0.1, 9, r, c), between(1, 2, r, c), dtypes=WIDE_FLOATS, gives="anything")],
    "ty.beta": lambda r, c: [call(between(0.1, 9, r, c), between(1, 4, r, c), dtypes=WIDE_FLOATS, gives="anything")],
    "multinomial": lambda r, c: [
        floats(between(0.5, 1, r, c), count, options=dict(replacement=again), gives="anything", label=label)
        for count, again, label in [(1, False, "one"), (4, False, "four"), (c, True, "with replacement")]],

    "polygamma": lambda r, c: [floats(between(0.5, 20, r, c), n, label=f"n = {n}") for n in (1, 2)],
    "clamp": lambda r, c: [call(values(r, c), 0, 1)],
    "where": lambda r, c: [call(mask(r, c), values(r, c), values(r, c))],

    "__index": lambda r, c: [call(values(r, c), positions(r, r), label="rows"),
                             call(values(r, c), Key((None, positions(c, c))), label="columns"),
                             call(values(r, c), Key((positions(r, r * c // 4), positions(c, r * c // 4))),
                                  label="pairs"),
                             call(values(r, c), mask(r, c), label="mask")],
    "__newindex": lambda r, c: writes(values(r, c), distinct(-1, r), values(r, c), label="rows")
        + writes(values(r, c), Key((None, distinct(-1, c))), values(r, c), label="columns")
        + writes(values(r, c), mask(r, c), 2, label="mask"),
    "masked_fill": lambda r, c: [call(values(r, c), mask(r, c), 2)],
    "masked_select": lambda r, c: [call(values(r, c), mask(r, c))],
    "nonzero": lambda r, c: [call(Tensor((r, c), "u:round()", "u:round()"), gives="positions")],
    "one_hot": lambda r, c: [call(positions(c, r), c, dtypes=INTEGERS)],
    "bincount": lambda r, c: [call(positions(c, r * c), dtypes=INTEGERS),
                              call(positions(c, r * c), values(r * c), dtypes=WIDE_FLOATS, has_gradient=False,
                                   label="weighted")],
    "index_select": lambda r, c: along(lambda dim: call(values(r, c), dim, positions(*[size_of(dim, r, c)] * 2))),
    "index_copy": lambda r, c: along(
        lambda dim: call(values(r, c), dim, distinct(-1, size_of(dim, r, c)), values(r, c))),
    "index_add": lambda r, c: along(
        lambda dim: call(values(r, c), dim, positions(*[size_of(dim, r, c)] * 2), values(r, c))),
    "nn.embedding": lambda r, c: [floats(positions(r, r), values(r, c))],
    "gather": lambda r, c: along(lambda dim: call(values(r, c), dim, positions(size_of(dim, r, c), r, c))),
    "scatter": lambda r, c: along(lambda dim: call(values(r, c), dim, distinct(dim, r, c), values(r, c))),
    "scatter_add": lambda r, c: along(
        lambda dim: call(values(r, c), dim, positions(size_of(dim, r, c), r, c), values(r, c))),
    "scatter_reduce": lambda r, c: [
        call(between(0.99, 1.01, r, c), dim, positions(size_of(dim, r, c), r, c), between(0.99, 1.01, r, c), reduce,
             options=dict(include_self=reduce != "mean"), label=f"{reduce}, dim {dim}")
        for reduce in ("prod", "mean", "amax") for dim in (-1, -2)],

    "linalg.det": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.slogdet": lambda r, c: linalg(definite(*matrices(r, c)), result=1),
    "linalg.cholesky": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.inv": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.eigh": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.solve": lambda r, c: linalg(definite(*matrices(r, c)), values(*matrices(r, c)[:-1], 4)),
    "linalg.eig": lambda r, c: linalg(values(*matrices(r, c)), gives="anything", has_gradient=False),
    "linalg.eigvals": lambda r, c: linalg(values(*matrices(r, c)), gives="anything", has_gradient=False),
    "linalg.eigvalsh": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.svdvals": lambda r, c: linalg(values(*oblong(r, c))),
    "linalg.lu": lambda r, c: linalg(definite(*matrices(r, c)), result=2),
    "linalg.matrix_exp": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.cond": lambda r, c: linalg(definite(*matrices(r, c))),
    "linalg.norm": lambda r, c: linalg(values(r, c)),
    "linalg.vector_norm": lambda r, c: linalg(values(r, c)),
    "linalg.matrix_norm": lambda r, c: linalg(values(r, c)) + linalg(values(r, c), 1, label="1"),
    "linalg.solve_triangular": lambda r, c: linalg(definite(*matrices(r, c)), values(*matrices(r, c)),
                                                   options=dict(upper=False)),
    "linalg.cholesky_solve": lambda r, c: linalg(values(*matrices(r, c)[:-1], 4), definite(*matrices(r, c))),
    "linalg.qr": lambda r, c: linalg(values(*oblong(r, c)), result=1),
    "linalg.svd": lambda r, c: linalg(values(*oblong(r, c)), options=dict(full_matrices=False), result=1),
    "linalg.pinv": lambda r, c: linalg(definite(*oblong(r, c)) if r == c else values(*oblong(r, c))),
    "linalg.matrix_rank": lambda r, c: linalg(values(*oblong(r, c))),
    "linalg.lstsq": lambda r, c: linalg(definite(*oblong(r, c)) if r == c else values(*oblong(r, c)),
                                        values(oblong(r, c)[0], 4)),

    "matmul": lambda r, c: [floats(*factors(r, c)), floats(values(r, c), values(c), label="by a vector"),
                            floats(values(r), values(r, c), label="of a vector"),
                            floats(*[values(*matrices(r, c))] * 2, label="batched")],
    "vdot": lambda r, c: [floats(values(r * c), values(r * c))],
    "dot": lambda r, c: [floats(values(r * c), values(r * c))],
    "outer": lambda r, c: [call(values(r), values(c))],
    "addmm": lambda r, c: [floats(values(min(r, c)), *factors(r, c))],
    "nn.linear": lambda r, c: [floats(values(r, c), values(min(r, c), c), values(min(r, c)))],
    "tensordot": lambda r, c: [floats(*factors(r, c), 1)],
    "ty.einsum": lambda r, c: [floats("ij,jk->ik", *factors(r, c), label="product"),
                               floats("ij,ij->i", values(r, c), values(r, c), label="rows")],
    "kron": lambda r, c: [call(values(r // 4, c // 4), values(4, 4))],
    "cross": lambda r, c: [call(values(r * c // 4, 3), values(r * c // 4, 3))],
    "matrix_power": lambda r, c: [floats(definite(*matrices(r, c)), 5)],
    "cdist": lambda r, c: [Call((values(min(r, 512), min(c, 4096 if r < c else 64)),) * 2, dict(p=p), f"p = {p}",
                                WIDE_FLOATS) for p in (1, 2)],
    "cosine_similarity": lambda r, c: along(lambda dim: floats(values(r, c), values(r, c), dim)) + [
        floats(values(min(r, 128), 1, min(c, 128)), values(min(r, 128), min(c, 128)), -1, label="all pairs")],
    "nn.cosine_similarity": lambda r, c: [floats(values(r, c), values(c), -1, label="with one vector")],
    "cov": lambda r, c: [floats(values(min(r, c), c))],
    "corrcoef": lambda r, c: [floats(values(min(r, c), c))],

    "prod": lambda r, c: [call(between(0.999, 1.001, r, c), *dim, label=f"dim {dim[0]}" if dim else "")
                          for dim in ([], [-1], [-2])],
    "cumprod": lambda r, c: along(lambda dim: call(between(0.999, 1.001, r, c), dim)),
    "diff": lambda r, c: along(lambda dim: call(values(r, c), 1, dim)),
    **dict.fromkeys(["trapezoid", "cumulative_trapezoid"],
                    lambda r, c: [floats(values(r, c)), floats(values(r, c), ordered(c), label="with x")]),
    "sort": lambda r, c: along(lambda dim: call(values(r, c), options=dict(dim=dim, stable=True))),
    "argsort": lambda r, c: along(
        lambda dim: call(values(r, c), options=dict(dim=dim, stable=True), gives="positions")),
    "unique": lambda r, c: writes(values(r * c)) + writes(
        values(r * c), options=dict(return_inverse=True, return_counts=True), label="inverse and counts"),
    "searchsorted": lambda r, c: [call(ordered(c), values(r, c), gives="positions"),
                                  call(ordered(r, c), values(r, c), gives="positions", label="by rows"),
                                  call(ordered(r * c), 0.5, gives="anything", label="a number")],
    "bucketize": lambda r, c: [call(values(r, c), ordered(c), gives="positions")],
    "histogram": lambda r, c: [
        Call((values(r * c), bins), options, label, WIDE_FLOATS, has_gradient=False, gives="anything")
        for bins, options, label in [(min(c, 10000), {}, ""), (ordered(min(c, 10000)), {}, "edges"),
                                     (min(c, 10000), dict(range=[0, 1]), "range")]],
    "interp": lambda r, c: linalg(values(r, c), Tensor((c,), f"u:add(0.5):cumsum(-1):div({c / 2}):add(-1)"), values(c)),
    "mode": lambda r, c: along(lambda dim: call(Tensor((r, c), *["u:mul(100):floor()"] * 2), dim, has_gradient=False)),
    "isin": lambda r, c: [call(Tensor((r, c), "u:mul(100000):floor()"), Tensor((c,), "u:mul(100000):floor()"))],
    "equal": lambda r, c: [call(*[Tensor((r, c), "u:mul(0)", "u:mul(0)")] * 2)],
    "ty.assert_close": lambda r, c: [call(*[between(1, 1, r, c)] * 2, dtypes=FLOATS)],

    "reshape": lambda r, c: [call(values(r, c), [c, r])],
    "ty.complex": lambda r, c: [Call((values(r, c), values(r, c)), dtypes=WIDE_FLOATS)],
    "ty.polar": lambda r, c: [Call((values(r, c), values(r, c)), dtypes=WIDE_FLOATS)],
    "real": lambda r, c: [Call((values(r, c),), dtypes=COMPLEX)],
    "imag": lambda r, c: [Call((values(r, c),), dtypes=COMPLEX)],
    "conj": lambda r, c: [Call((values(r, c),), dtypes=COMPLEX)],
    "view_as_real": lambda r, c: [Call((values(r, c),), dtypes=COMPLEX)],
    "view_as_complex": lambda r, c: [Call((values(2),), dtypes=WIDE_FLOATS, is_packed=True)],
    "view": lambda r, c: [call(values(r, c), [r, 2, c // 2])],
    "transpose": lambda r, c: [call(values(r, c), -1, -2)],
    "permute": lambda r, c: [call(values(r, c), [-1, -2])],
    "squeeze": lambda r, c: [call(values(r, 1, c))],
    "expand": lambda r, c: [call(values(1, c), [r, c], label="a row"), call(values(r, 1), [r, c], label="a column")],
    "narrow": lambda r, c: along(lambda dim: call(values(r, c), dim, Position(1), size_of(dim, r, c) // 2)),
    "select": lambda r, c: along(lambda dim: call(values(r, c), dim, Position(1))),
    "unfold": lambda r, c: along(lambda dim: call(values(r // 2, c), dim, 4, 2)),
    "diagonal": lambda r, c: [call(values(r, c))],
    "split": lambda r, c: along(lambda dim: call(values(r, c), size_of(dim, r, c) // 2, dim)),
    "unbind": lambda r, c: [call(values(4, r * c // 4), -2)],
    "ty.meshgrid": lambda r, c: [call(values(r), values(c))],
}

QUERIES = """shape strides dim numel dtype element_size nbytes byte_offset is_contiguous is_complex device is_cpu is_cuda
    is_pinned size __len data_ptr detach""".split()
CALLS.update(dict.fromkeys(QUERIES, lambda r, c: writes(values(8, 8), dtypes=("float32",))))


def transform(kind, r, c, dim=None):
    """One that gives reals takes half a spectrum."""
    shape = [r, c]
    if kind.startswith(("irfft", "hfft")):
        shape[dim or -1] = shape[dim or -1] // 2 + 1
    return call(values(*shape), options=dict(dim=dim) if dim else {}, dtypes=WIDE_FLOATS)


CALLS.update({f"fft.{kind}": lambda r, c, kind=kind: along(lambda dim: transform(kind, r, c, dim))
              for kind in "fft ifft rfft irfft hfft ihfft".split()})
CALLS.update({f"fft.{kind}{suffix}": lambda r, c, kind=kind: [transform(kind, r, c)]
              for kind in "fft ifft rfft irfft".split() for suffix in "2n"})
CALLS.update({f"fft.{name}{suffix}": lambda r, c: creates(c, dtypes=WIDE_FLOATS)
              for name in "hann hamming blackman bartlett kaiser".split() for suffix in ("", "_window")})
CALLS.update(dict.fromkeys(["fft.fftfreq", "fft.rfftfreq"], lambda r, c: creates(c, dtypes=WIDE_FLOATS)))
CALLS["fft.stft"] = lambda r, c: [call(values(r * c // 4), min(r * c // 8, 512), dtypes=WIDE_FLOATS)]
CALLS["fft.istft"] = lambda r, c: [call(Tensor((257, max(r * c // 512, 2)), dtype=dtype), 512, label=dtype,
                                        dtypes=("float32",)) for dtype in ("complex64", "complex128")]

# These take other paths than the calls above or the declared ones.
FURTHER = {
    "add": lambda r, c: [call(values(r, c), values(c), label="a row"),
                         call(values(r, c), values(r, 1), label="a column"), call(values(r, c), 2, label="a number")],
    "mul": lambda r, c: [call(values(r, c), values(c), label="a row"), call(values(r, c), 2, label="a number")],
    "div": lambda r, c: [floats(values(r, c), between(1, 2, r, 1), label="a column"),
                         floats(values(r, c), 3, label="a number")],
    "remainder": lambda r, c: [call(between(-99, 99, r, c), 7, label="a number")],
    "floor_divide": lambda r, c: [call(between(-99, 99, r, c), 7, label="a number")],
    "gt": lambda r, c: [call(values(r, c), 0, label="a number")],
    "pow": lambda r, c: [call(values(r, c), n, label=f"to {n}") for n in (2, 3)]
        + [floats(between(0.5, 2, r, c), n, label=f"to {n}") for n in (0.5, -1, 1.5)],
    "digamma": lambda r, c: [floats(between(0.5, 50, r, c), label="up to 50")],
    "gelu": lambda r, c: [floats(values(r, c), options=dict(approximate="tanh"), label="tanh")],
    "norm": lambda r, c: [floats(values(r, c), options=dict(p=p), label=f"p = {p}") for p in (1, 3, math.inf)],
}

GIVE_POSITIONS = {"argmin", "argmax"}
OF_FLOATS = {"mean", "nanmean", "var", "std", "norm", "logsumexp", "softmax", "log_softmax", "quantile", "nn.mse_loss",
             "nansum", "nan_to_num", "logcumsumexp"}
OF_COMPLEX_TOO = set("""add mul div abs angle sign pow sqrt exp log sin tanh acos eq sum mean prod var norm cumsum
    cumprod clone flip tril gather index_select index_add where""".split())
DTYPES_OF_RULES = dict(real=FLOATS, bits=INTEGERS, shift=INTEGERS)


def declared_calls(declaration, r, c):
    name, rule = declaration["name"], declaration.get("rule")
    operand = between(*declaration.get("domain", (-1, 1)), r, c) if rule else values(r, c)
    arguments = tuple(operand if isinstance(given, dict) else given for given in declaration["arguments"])
    plain = Call(arguments, dtypes=FLOATS if name in OF_FLOATS else DTYPES_OF_RULES.get(rule, NUMBERS),
                 gives="positions" if name in GIVE_POSITIONS else "values")
    if not declaration.get("takes_dim"):
        return [plain]
    return [plain] * declaration.get("takes_whole", 0) + along(lambda dim: replace(plain, arguments=(*arguments, dim)))


def calls_of(declaration, r, c):
    """For operands of about r rows and c columns."""
    name = declaration["name"]
    calls = CALLS[name](r, c) if name in CALLS else declared_calls(declaration, r, c)
    if name in OF_COMPLEX_TOO:
        calls = [replace(each, dtypes=each.dtypes + COMPLEX) for each in calls]
    return calls + (FURTHER[name](r, c) if name in FURTHER else [])
