"""Minimises three losses by L-BFGS in Tycho, PyTorch and SciPy. Tycho must come as close to the minimum, in about as
few evaluations. Without a line search, it must follow PyTorch's iterates.

Run it through `make differential-lbfgs ARGS='...'`.
"""
import argparse
import sys

import scipy.optimize
import torch

from inputs import Operand
from literals import lua
from run import Tycho

SETTINGS = dict(max_iter=5000, tolerance_grad=1e-7, tolerance_change=0, history_size=10)


def rosenbrock():
    return ("(100 * (x:narrow(1, 2, 19) - x:narrow(1, 1, 19) ^ 2) ^ 2 + (1 - x:narrow(1, 1, 19)) ^ 2):sum()",
            lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(), torch.zeros(20))


def logistic_regression():
    rows = torch.randn(500, 30) * torch.logspace(-1, 1, 30)
    rows *= (rows @ torch.randn(30) + 10 * torch.randn(500)).sign()[:, None]
    return ("(-b:matmul(x)):logaddexp(0):mean() + 1e-4 * x:dot(x)",
            lambda x: (-rows @ x).logaddexp(torch.zeros(())).mean() + 1e-4 * x @ x, torch.zeros(30), rows)


def ill_conditioned_quadratic():
    root = torch.logspace(0, 2, 50)[:, None] * torch.linalg.qr(torch.randn(50, 50)).Q
    return "b:matmul(x):pow(2):sum()", lambda x: (root @ x).square().sum(), torch.ones(50), root


def in_tycho(tycho, text, operands, settings):
    call = f"""(function()
      local loss, report = ty.optim.lbfgs(a, {lua(settings)}):step(ty.value_and_grad(function(x) return {text} end))
      return loss, ty.tensor(report.evaluations), a
    end)()"""
    results = tycho.run(call, [Operand(operand, "contiguous") for operand in operands])
    if isinstance(results, str):
        sys.exit(results)
    return results[0].item(), results[1].item(), results[2]


def in_pytorch(loss, start, settings):
    x = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([x], **settings)

    def closure():
        optimizer.zero_grad()
        value = loss(x)
        value.backward()
        return value
    optimizer.step(closure)
    return loss(x).item(), optimizer.state[x]["func_evals"], x.detach()


def in_scipy(loss, start):
    def evaluate(x):
        gradient, value = torch.func.grad_and_value(loss)(torch.from_numpy(x))
        return value.item(), gradient.numpy()
    limits = dict(maxcor=SETTINGS["history_size"], gtol=SETTINGS["tolerance_grad"], ftol=0)
    result = scipy.optimize.minimize(evaluate, start.numpy(), jac=True, method="L-BFGS-B", options=limits)
    return result.fun, result.nfev


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    tycho, failures = Tycho(parser.parse_args().device), 0
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    torch.manual_seed(1)
    for problem in rosenbrock, logistic_regression, ill_conditioned_quadratic:
        text, loss, start, *data = problem()
        own = in_tycho(tycho, text, [start, *data], SETTINGS)
        peers = in_pytorch(loss, start, dict(SETTINGS, line_search_fn="strong_wolfe")), in_scipy(loss, start)
        plain = dict(max_iter=12, history_size=4, lr=0.5)
        iterates = in_tycho(tycho, text, [start, *data], dict(plain, line_search_fn=False))[2]
        distance = (iterates - in_pytorch(loss, start, plain)[2]).abs().max().item()
        passes = (own[0] <= min(peer[0] for peer in peers) + 1e-10 and own[1] <= 1.25 * max(peer[1] for peer in peers)
                  and distance < 1e-8)
        failures += not passes
        print(f"{'ok  ' if passes else 'FAIL'} {problem.__name__}: {distance:.0e} from PyTorch with no line search")
        for name, (value, evaluations, *_) in zip(("Tycho", "PyTorch", "SciPy"), (own, *peers)):
            print(f"       {name:<8} loss {value:<22.15g} after {evaluations} evaluations")
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
