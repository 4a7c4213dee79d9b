"""Cases for ty.fft. Rounding is relative to the largest element."""
import torch

from case import Case, from_one, operation
from inputs import COMPLEX
from literals import lua

DTYPES = ["float32", "float64"] * 4 + ["float16", "bfloat16", "int16", "int64", "uint8", "bool"]
NORMS = ["backward", "ortho", "forward"]
WINDOWS = ["hann", "hamming", "blackman", "bartlett", "kaiser"]


def promoted(x):
    """PyTorch has no transforms of halves on the CPU."""
    return x if x.dtype == torch.float64 or x.is_complex() else x.float()


def case_of(call, function):
    """On some processors PyTorch itself is dozens of roundings off at lengths with a large prime factor."""

    def reference(a, *rest):
        return function(promoted(a), *rest).resolve_conj()

    return Case(call, reference, ulps=64, any_zero=True,
                scale=lambda *given: torch.nn.functional.pad(reference(*given).abs().flatten(), (0, 1)).max())


def draw_signal(draw, shape, is_complex):
    draw.tensor(shape, draw.choice(COMPLEX if is_complex else DTYPES), tame=True)


def draw_shape(draw, least_dims):
    shape = draw.shape(least_dims, 5, empty=False)
    if not draw.is_large and max(shape) < 9:
        for dim in draw.sample(range(len(shape)), min(len(shape), 2)):
            shape[dim] = draw.randint(1, 2 ** draw.randint(3, 14 if len(shape) == 1 else 7))
    return shape


def draw_length(draw, size):
    return max(size + draw.randint(-5, 5), 1) if draw.chance(0.7) else draw.randint(1, 2 * size)


@operation(*(f"fft.{kind}{suffix}" for kind in ("fft", "ifft", "rfft", "irfft") for suffix in ("", "2", "n")),
           "fft.hfft", "fft.ihfft")
def transform(draw, name):
    key = name.removeprefix("fft.")
    shape, is_several = draw_shape(draw, 2 if key.endswith("2") else 1), key[-1] in "2n"
    draw_signal(draw, shape, not key.startswith(("rfft", "ihfft")) and draw.chance(0.7))
    count = {"2": 2, "n": draw.randint(1, len(shape))}.get(key[-1], 1)
    has_dims, options = draw.chance(0.6), dict(norm=draw.choice(NORMS))
    dims = draw.sample(range(len(shape)), count) if has_dims else list(range(-count, 0))
    theirs = dict(options)
    if has_dims:
        theirs["dim"] = dims if is_several else dims[0]
        options["dim"] = [dim + 1 for dim in dims] if is_several else dims[0] + 1
    if draw.chance(0.5):
        lengths = [draw_length(draw, shape[dim]) for dim in dims]
        options["n"] = theirs["s" if is_several else "n"] = lengths if is_several else lengths[0]
    return case_of(f"ty.{name}(a, {lua(options)})", lambda a: getattr(torch.fft, key)(a, **theirs))


@operation("fft.fftshift", "fft.ifftshift")
def shift(draw, name):
    shape = draw.shape(1)
    draw.tensor(shape, draw.choice(DTYPES))
    dims = draw.dims(shape) or None
    return Case(f"ty.{name}(a, {from_one(dims) if dims else 'nil'})", lambda a: getattr(torch.fft, name[4:])(a, dims))


@operation("fft.fftfreq", "fft.rfftfreq", *(f"fft.{window}_window" for window in WINDOWS))
def vector(draw, name):
    """The operand gives only the dtype and the device."""
    draw.tensor([1], draw.choice(DTYPES[:2]))
    n, is_window = draw.randint(0, 2 ** draw.randint(1, 11)), name.endswith("window")
    options = dict(periodic=draw.chance(0.5)) if is_window else dict(d=draw.choice([1, 0.1, 1 / 16000, -3]))
    if "kaiser" in name:
        options["beta"] = draw.choice([0, 0.5, 5, 12, 14.77, 80])
    n = n if is_window else max(n, 1)
    make = getattr(torch if is_window else torch.fft, name[4:])
    call = f"ty.{name}({n}, {lua(options)[:-1]}, dtype = a:dtype(), device = a:device()}})"
    return case_of(call, lambda a: make(n, **options, dtype=torch.float64).to(a.dtype))


def draw_framing(draw):
    n_fft = draw.choice([4, 7, 16, 25, 64, 400])
    options = dict(center=draw.chance(0.7), normalized=draw.chance(0.3))
    if draw.chance(0.3):
        options["win_length"] = draw.randint(n_fft // 2, n_fft)
    if draw.chance(0.7):
        options["hop_length"] = draw.randint(1, options.get("win_length", n_fft))
    return n_fft, options


def with_window(draw, n_fft, options):
    """Gives the options' Lua text, and PyTorch's from the operands."""
    if draw.chance(0.2):
        return lua(options), lambda given: options
    dtype = promoted(draw.operands[0].values).real.dtype
    draw.operand(torch.from_numpy(draw.arrays.uniform(0.5, 1, options.get("win_length", n_fft))).to(dtype))
    return f"{lua(options)[:-1]}, window = b}}", lambda given: dict(options, window=given[-1])


@operation("fft.stft")
def stft(draw, _):
    (n_fft, options), is_complex = draw_framing(draw), draw.chance(0.3)
    draw_signal(draw, [3] * draw.chance(0.5) + [n_fft + draw.randint(0, 300)], is_complex)
    options["pad_mode"] = draw.choice(["constant", "reflect", "replicate", "circular"])
    if draw.chance(0.3):
        options["onesided"] = False
    ours, theirs = with_window(draw, n_fft, options)
    return case_of(f"ty.fft.stft(a, {n_fft}, {ours})",
                   lambda *given: torch.stft(given[0], n_fft, return_complex=True, **theirs(given)))


@operation("fft.istft")
def istft(draw, _):
    (n_fft, options), is_onesided, frames = draw_framing(draw), draw.chance(0.6), draw.randint(2, 30)
    draw_signal(draw, [3] * draw.chance(0.5) + [n_fft // 2 + 1 if is_onesided else n_fft, frames], True)
    options["return_complex"] = not is_onesided and draw.chance(0.5)
    if draw.chance(0.5):
        options["length"] = draw.randint(1, n_fft + frames * options.get("hop_length", n_fft // 4))
    ours, theirs = with_window(draw, n_fft, options)
    case = case_of(f"ty.fft.istft(a, {n_fft}, {ours})", lambda *given: torch.istft(given[0], n_fft, **theirs(given)))
    # The part of the signal that is kept may be nothing but rounding.
    of_result = case.scale
    case.scale = lambda *given: of_result(*given).maximum(given[0].abs().max() / n_fft ** 0.5)
    return case
