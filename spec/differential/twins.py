"""PyTorch's twin of each operation, for the differential test and for bench/sweep.

A twin takes the operation's arguments in its order. It counts positions and dimensions from 0.
"""
import operator

import torch
import torch.nn.functional as F

WITHOUT_TWIN = {
    "location": "PyTorch has no word for the kind of memory",
    "tobytes": "PyTorch leaves it to NumPy",
    "ty.from_bytes": "torch.frombuffer shares the bytes, and does not copy them",
    "blas.syrk_": "PyTorch has no product that writes one triangle",
}


def rope(x, positions, base=10000, interleaved=False, frequencies=None):
    """PyTorch has none, so this composes it. The positions count from 0."""
    if frequencies is None:
        frequencies = base ** (torch.arange(0, x.shape[-1], 2, dtype=torch.float64, device=x.device) / -x.shape[-1])
    pairs = len(frequencies)
    angles = positions.double()[..., None] * frequencies.double()
    if positions.dim() == 2:
        angles = angles.reshape(len(angles), *[1] * (x.dim() - 3), *angles.shape[1:])
    turned = x[..., :2 * pairs].to(torch.promote_types(x.dtype, torch.float32))
    a, b = (turned[..., 0::2], turned[..., 1::2]) if interleaved else (turned[..., :pairs], turned[..., pairs:])
    cos, sin = angles.cos().to(a.dtype), angles.sin().to(a.dtype)
    turned = torch.stack([a * cos - b * sin, b * cos + a * sin], -1 if interleaved else -2).flatten(-2).to(x.dtype)
    return turned if 2 * pairs == x.shape[-1] else torch.cat([turned, x[..., 2 * pairs:]], -1)


def histogram(a, bins, range=None, weights=None):
    """On a GPU PyTorch has only histc, which takes equal bins and no weights."""
    if a.is_cpu:
        counts = torch.histogram(a, bins, **dict(range=range) if range else {}, weight=weights).hist
    elif weights is None and isinstance(bins, int):
        counts = torch.histc(a, bins, *range or ())
    else:
        edges = torch.linspace(*range, bins + 1, dtype=a.dtype, device=a.device) if isinstance(bins, int) else bins
        labels = torch.bucketize(a, edges, right=True).flatten()
        counts = labels.bincount(None if weights is None else weights.flatten(), len(edges) + 1)[1:-1]
    return counts.long() if weights is None else counts


def interp(x, xp, fp):
    """PyTorch has none, so this composes it."""
    at = torch.searchsorted(xp, x, right=True).clamp(1, len(xp) - 1) - 1
    return torch.lerp(fp[at], fp[at + 1], ((x - xp[at]) / xp.diff()[at]).clamp(0, 1))


def bernoulli(p, shape=None, **options):
    return torch.empty(shape, **options).bernoulli_(p) if shape else torch.bernoulli(p)


def exponential(rate, shape=None, **options):
    return torch.empty(shape, **options).exponential_(rate) if shape else torch.empty_like(rate).exponential_() / rate


def assign(a, key, value):
    a[key] = value
    return a


OTHERWISE = {
    "__index": operator.getitem,
    "__len": len,
    "__newindex": assign,
    "bernoulli": bernoulli,
    "blas.asum": lambda x: torch.linalg.vector_norm(x, 1),
    "blas.axpy_": lambda y, alpha, x: y.add_(x, alpha=alpha),
    "blas.gemm_": lambda c, a, b, alpha=1, beta=0: c.addmm_(a, b, alpha=alpha, beta=beta),
    "blas.gemv_": lambda y, a, x, alpha=1, beta=0: y.addmv_(a, x, alpha=alpha, beta=beta),
    "blas.ger_": lambda a, alpha, x, y: a.addr_(x, y, alpha=alpha),
    "blas.iamax": lambda x: x.abs().argmax(),
    "blas.nrm2": torch.linalg.vector_norm,
    "blas.scal_": torch.Tensor.mul_,
    "blas.trsm_": lambda b, a: torch.linalg.solve_triangular(a, b, upper=False, out=b),
    "byte_offset": torch.Tensor.storage_offset,
    "conj": torch.conj_physical,
    "cross": lambda a, b, dim=-1: torch.linalg.cross(a, b, dim=dim),
    "device": operator.attrgetter("device"),
    "dtype": operator.attrgetter("dtype"),
    "fft.stft": lambda *given, **options: torch.stft(*given, return_complex=True, **options),
    **{f"fft.{name}": getattr(torch, name + "_window") for name in "hann hamming blackman bartlett kaiser".split()},
    "flip": torch.Tensor.flip,
    "get": lambda a, *positions: a[positions].item(),
    "histogram": histogram,
    "interp": interp,
    "is_cpu": operator.attrgetter("is_cpu"),
    "is_cuda": operator.attrgetter("is_cuda"),
    "linalg.cholesky_solve": torch.cholesky_solve,
    "logsumexp": lambda a, dim=None, keepdim=False: a.logsumexp(tuple(range(a.dim())) if dim is None else dim, keepdim),
    "max": torch.amax,
    "min": torch.amin,
    "nbytes": operator.attrgetter("nbytes"),
    "nn.attention": lambda *given, causal=False: F.scaled_dot_product_attention(*given, is_causal=causal),
    "nn.layer_norm": lambda x, weight, bias, **options: F.layer_norm(x, weight.shape, weight, bias, **options),
    "nn.rms_norm": lambda x, weight, **options: F.rms_norm(x, weight.shape, weight, **options),
    "nn.rope": rope,
    "norm": lambda a, dim=None, keepdim=False, p=2: torch.linalg.vector_norm(a, p, dim, keepdim),
    "pin": torch.Tensor.pin_memory,
    "polygamma": torch.Tensor.polygamma,
    "set_": lambda a, *rest: assign(a, rest[:-1], rest[-1]),
    "shape": operator.attrgetter("shape"),
    "sign": torch.sgn,
    "strides": torch.Tensor.stride,
    "totable": torch.Tensor.tolist,
    "ty.assert_close": torch.testing.assert_close,
    "ty.beta": lambda a, b: torch.distributions.Beta(a, b, validate_args=False).rsample(),
    "ty.exponential": exponential,
    "ty.gamma": lambda a, rate: torch.distributions.Gamma(a, rate, validate_args=False).rsample(),
    "ty.meshgrid": lambda *vectors: torch.meshgrid(*vectors, indexing="ij"),
    "ty.randint": lambda low, high, shape, **options: torch.randint(low, high + 1, shape, **options),
    "ty.range": lambda first, last, **options: torch.arange(first, last + 1, **options),
}

HOMES = {"": (torch, torch.Tensor, F), "ty": (torch,), "nn": (F,), "linalg": (torch.linalg,), "blas": (torch,),
         "fft": (torch.fft, torch)}


def twin(name):
    """Takes the name of a declaration. Most twins have that name too."""
    if name in OTHERWISE:
        return OTHERWISE[name]
    namespace, _, key = name.rpartition(".")
    for home in HOMES[namespace]:
        if callable(getattr(home, key, None)):
            return getattr(home, key)
    raise LookupError(f"PyTorch has no {name}: add it to OTHERWISE or to WITHOUT_TWIN in spec/differential/twins.py")
