"""Holds the draws from distributions against SciPy's distribution functions, and their gradients against differences
of its quantile functions. With --device, it also checks that the device gives the CPU's bits.

Run it through `make differential-distributions ARGS='...'`.
"""
import argparse
import sys

import numpy as np
import torch
from scipy import stats

from inputs import Operand
from run import Tycho

LEAST_P_VALUE = 1e-5
CONTINUOUS = {
    "exponential": (lambda rate: stats.expon(scale=1 / rate), [(1,), (1e-6,), (3e5,)]),
    "gamma": (lambda a, rate: stats.gamma(a, scale=1 / rate),
              [(a, 1) for a in (1e-3, 0.05, 0.5, 0.999, 1, 1.5, 7, 99, 101, 1e4, 1e8)] + [(2, 1e-3), (0.01, 1e-15)]),
    "beta": (stats.beta, [(1e-3, 1e-3), (1e-5, 2e-5), (0.5, 0.5), (0.1, 4), (1, 1), (2, 5), (30, 0.7), (3, 1e6),
                          (500, 2), (400, 900), (1e6, 3e6)]),
}
DISCRETE = {
    "bernoulli": (stats.bernoulli, [1e-3, 0.3, 0.5, 0.999]),
    "poisson": (stats.poisson, [1e-3, 0.5, 3, 9.99, 10, 14.5, 40, 1e3, 1e6, 1e9, 1e12]),
}


def continuous_fit(draws, law, dtype):
    """Kolmogorov and Smirnov's test. A draw stands for all that rounds or is clamped to it, and is spread over that."""
    below, above = (np.nextafter(draws, dtype(end)).astype(float) for end in (0, np.inf))
    low, high = law.cdf((draws + below) / 2), law.cdf((draws + above) / 2)
    low[draws == np.finfo(dtype).tiny] = 0
    high[above == law.support()[1]] = 1
    return stats.kstest(np.random.default_rng(1).uniform(low, np.maximum(low, high)), "uniform").pvalue


def discrete_fit(draws, law):
    """The chi-square test, in bins that end at quantiles."""
    levels = np.concatenate([[1e-4, 1e-3], np.linspace(0.01, 0.99, 99), [1 - 1e-3, 1 - 5e-5]])
    ends = np.unique(np.floor(law.mean() + law.std() * stats.norm.ppf(levels)).clip(0))
    ends = ends[law.sf(ends) * len(draws) >= 5]
    expected = np.diff(np.concatenate([[0], law.cdf(ends), [1]])) * len(draws)
    return stats.chisquare(np.bincount(np.searchsorted(ends, draws), minlength=len(expected)), expected).pvalue


def slope_error(tycho, name, parameters, which, dtype, seed):
    """The largest relative error in the gradients of some draws by one parameter."""
    given = [repr(float(parameter)) for parameter in parameters]
    given[which] = "p"
    draw = f"ty.{name}({', '.join(given)}, {{generator = ty.generator({seed})}})"
    values = torch.full((200,), parameters[which], dtype=getattr(torch, dtype.__name__))
    slopes, draws = (result.double().numpy() for result in tycho.run(
        f"ty.grad(function(p) local x = {draw}; return x:sum(), x end)(a)", [Operand(values, "contiguous")]))

    def law(change):
        return CONTINUOUS[name][0](*(values[0].item() + change if i == which else p for i, p in enumerate(parameters)))
    is_gammas_rate = name == "gamma" and which == 1
    step = 1e-4 * parameters[which] / max(1, parameters[0 if is_gammas_rate else which]) ** 0.5
    is_low = law(0).cdf(draws) < 0.5
    rise = np.where(is_low, law(step).cdf(draws) - law(-step).cdf(draws), law(-step).sf(draws) - law(step).sf(draws))
    usable = (draws > 1e-30) & (np.abs(draws - 1) > 1e-6)
    want = -rise[usable] / (2 * step) / law(0).pdf(draws[usable])
    return np.abs(slopes[usable] / want - 1).max(initial=0) if np.isfinite(slopes).all() else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--draws", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    tycho, failures, seeds = Tycho(options.device), 0, iter(range(options.seed * 1000, sys.maxsize))

    def drawn(name, parameters, dtype):
        settings = f"dtype = '{dtype}', generator = ty.generator({next(seeds)})"
        calls = (f"ty.{name}({', '.join(map(repr, parameters))}, {{{options.draws}, device = '{device}', {settings}}})"
                 for device in (options.device, "cpu"))
        draws, on_cpu = tycho.run(", ".join(calls), [])
        return draws.numpy(), torch.equal(draws, on_cpu)

    def report(label, is_same, p_value, error=0.0):
        nonlocal failures
        passes = is_same and p_value > LEAST_P_VALUE and error < 1e-4
        failures += not passes
        print(f"{'ok  ' if passes else 'FAIL'} {label:<40} p {p_value:.3f}" + f"  gradient {error:.0e}" * bool(error)
              + "  differs from the CPU" * (not is_same))

    for name, (law, cases) in CONTINUOUS.items():
        for parameters in cases:
            for dtype in np.float32, np.float64:
                draws, is_same = drawn(name, parameters, dtype.__name__)
                error = max(slope_error(tycho, name, parameters, i, dtype, next(seeds)) for i in range(len(parameters)))
                report(f"{name}{parameters} {dtype.__name__}", is_same, continuous_fit(draws, law(*parameters), dtype),
                       error)
    for name, (law, cases) in DISCRETE.items():
        for parameter in cases:
            draws, is_same = drawn(name, [parameter], "int64")
            report(f"{name}({parameter})", is_same, discrete_fit(draws, law(parameter)))
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
