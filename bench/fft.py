"""Times ty.fft beside scipy.fft and torch.fft, with equal threads. A ratio above 1 means that Tycho is faster."""
import argparse
import collections
import fnmatch
import functools
import os
import statistics
import subprocess
import time
from pathlib import Path

import scipy.fft
import torch

ROUNDS = 5
SHAPES = {
    "powers of two": [(2**bits,) for bits in (3, 6, 8, 10, 12, 14, 16, 18, 20, 22)],
    "mixed": [(n,) for n in (30, 360, 1000, 2310, 3**9, 44100, 10**6)],
    "primes": [(n,) for n in (17, 97, 257, 1009, 10007, 65537, 1000003)],
    "batches": [(16384, 8), (4096, 64), (3000, 400), (1024, 243), (1024, 251), (1024, 1024), (4, 512), (32, 48000)],
    "2-D": [(32, 32), (256, 256), (480, 640), (509, 509), (2048, 2048), (64, 96, 96)],
}


class Tycho:
    def __init__(self, device, threads):
        command = [os.environ.get("LUA", "lua5.4"), Path(__file__).with_suffix(".lua"), device, str(threads)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def time(self, case, calls):
        print(case, calls, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def timer(step, wait, clock):
    def time_calls(calls):
        wait()
        start = clock()
        for _ in range(calls):
            step()
        wait()
        return clock() - start

    return time_calls


def peers(name, dtype, shape, device, threads):
    x, options = torch.randn(shape, dtype=getattr(torch, dtype), device=device), {}
    if name.startswith("irfft"):
        x, options = getattr(torch.fft, name[1:])(x), {"n": shape[-1]} if name == "irfft" else {"s": shape[-2:]}
    elif not name.startswith("rfft"):
        x = torch.complex(x, x)
    wait = torch.cuda.synchronize if x.is_cuda else lambda: None
    clock = time.thread_time if device == "cpu" and threads == 1 else time.perf_counter
    steps = {"torch": functools.partial(getattr(torch.fft, name), x, **options)}
    if not x.is_cuda:
        steps["scipy"] = functools.partial(getattr(scipy.fft, name), x.numpy(), workers=threads, **options)
    return {library: timer(step, wait, clock) for library, step in steps.items()}


def measure(time_calls, seconds, rest):
    """The least time for a call. Each library starts once the threads of the one before have stopped spinning."""
    time.sleep(rest)
    time_calls(1)
    calls = max(int(seconds / ROUNDS / max(time_calls(1), 1e-6)), 1)
    return min(time_calls(calls) for _ in range(ROUNDS)) / calls


def show_ratios(label, ratios):
    cells = (f"{library} {statistics.geometric_mean(each):5.2f} (least {min(each):4.2f})"
             for library, each in ratios.items())
    print(f"{label:32}", *cells, sep="  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.02, help="for each library on each row")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="rows, such as 'primes: rfft float32 *'")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    tycho = Tycho(options.device, options.threads)
    rest = 0.02 if options.device == "cpu" and options.threads > 1 else 0
    groups = collections.defaultdict(lambda: collections.defaultdict(list))
    for group, shapes in SHAPES.items():
        for name in (kind + "2" * (group == "2-D") for kind in ("fft", "ifft", "rfft", "irfft")):
            for dtype, shape in ((dtype, shape) for dtype in ("float32", "float64") for shape in shapes):
                case = f"{name} {dtype} {'x'.join(map(str, shape))}"
                if not fnmatch.fnmatch(f"{group}: {case}", options.only):
                    continue
                ours = measure(functools.partial(tycho.time, case), options.seconds, rest)
                theirs = peers(name, dtype, shape, options.device, options.threads)
                ratios = {library: measure(each, options.seconds, rest) / ours for library, each in theirs.items()}
                cells = (f"{library} {ratio:5.2f}" for library, ratio in ratios.items())
                print(f"{case:32}{ours * 1e6:12.2f} us", *cells, sep="  ")
                for library, ratio in ratios.items():
                    for label in (group, name.rstrip("2"), dtype, "all"):
                        groups[label][library].append(ratio)
    print("\nGeometric means")
    for label in sorted(groups, key=lambda label: (label == "all", label not in SHAPES, label.startswith("float"))):
        show_ratios(label, groups[label])


if __name__ == "__main__":
    main()
