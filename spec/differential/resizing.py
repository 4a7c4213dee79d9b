"""nn.interpolate and its gradient."""
import torch
import torch.nn.functional as F

from case import Case, operation
from inputs import FLOATS
from literals import lua

COUNTS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3, "nearest": 0, "nearest-exact": 0, "area": 0}
# Exact in binary. With others, PyTorch's nearest elements depend on the dtype and on which of its kernels runs.
EXACT_FACTORS = [0.125, 0.25, 0.5, 1, 2, 4]


def resizing(draw, dtype):
    """Gives the Lua call, the reference, and the longest side."""
    mode = draw.choice(list(COUNTS))
    count = COUNTS[mode] or draw.randint(1, 3)
    longest = [3000, 150, 20][count - 1] if draw.is_large or draw.chance(0.3) else 12
    sizes = [draw.randint(1, longest) for _ in range(count)]
    draw.tensor([draw.choice([0, 1, 1, 2, 5]), draw.choice([1, 3, 16]), *sizes], dtype, tame=True)
    options, is_nearest = dict(mode=mode), mode.startswith("nearest")
    if is_nearest and dtype == "float64":
        options["scale_factor"] = [draw.choice(EXACT_FACTORS) for _ in sizes]
    elif draw.chance(0.6):
        options["size"] = [draw.randint(1, draw.choice([4, longest])) for _ in sizes]
    else:
        options["scale_factor"] = [draw.choice(EXACT_FACTORS + [0.3, 1.7, 3] * (not is_nearest)) for _ in sizes]
        options["recompute_scale_factor"] = not is_nearest and draw.chance(0.3)
    if COUNTS[mode]:
        options.update(align_corners=draw.chance(0.3), antialias=COUNTS[mode] == 2 and draw.chance(0.5))

    def reference(a):
        # PyTorch finds positions in float32, and has not every mode for halves.
        result = F.interpolate(a if is_nearest else a.double(), **options).to(a.dtype)
        # In PyTorch 2.11 on the CPU, an antialiased result of one column has the weights of its first row in all.
        if 0 in result.shape[2:] or (options.get("antialias") and result.shape[-1] == 1):
            raise ValueError
        return result

    return f"ty.nn.interpolate(a, {lua(options)})", reference, longest


@operation("interpolate")
def interpolation(draw, _):
    dtype = draw.choice(FLOATS)
    call, reference, longest = resizing(draw, dtype)
    scale = torch.tensor(4.0 * longest if dtype == "float64" else 4.0)
    return Case(call, reference, ulps=8, scale=lambda *_: scale, any_zero=True)


@operation("interpolate_gradient")
def gradient(draw, _):
    call, reference, longest = resizing(draw, "float64")

    def by_autograd(a):
        leaf = a.clone().requires_grad_()
        return torch.autograd.grad(reference(leaf).sin().sum(), leaf)

    return Case(f"ty.grad(function(a) return {call}:sin():sum() end)(a)", by_autograd, ulps=1000,
                scale=lambda *_: torch.tensor(float(longest**2)), any_zero=True)
