"""Holds Tycho against PyTorch, and against NumPy for the unsigned dtypes, on seeded random cases.

A case depends on the seed, its operation and its number alone, so --only and --first repeat one that failed.
"""
import argparse
import collections
import functools
import multiprocessing
import os
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import torch

import complex_numbers  # noqa: F401
import fourier  # noqa: F401
import reducing, arranging, composed, elementwise, layers  # noqa: E401, F401 (each registers its operations)
import linear_algebra  # noqa: F401
import resizing  # noqa: F401
import numerical  # noqa: F401
from case import MAKERS
from inputs import Draw, name_of
from judge import reference_results, verdict
from literals import lua


class Tycho:
    def __init__(self, device):
        command = [os.environ.get("LUA", "lua5.4"), Path(__file__).with_name("worker.lua"), device]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, block):
        self.process.stdin.write(struct.pack("<q", len(block)) + block)

    def receive(self):
        header = self.process.stdout.read(8)
        if not header:
            raise EOFError(f"Tycho ended with status {self.process.wait()}")
        return self.process.stdout.read(struct.unpack("<q", header)[0])

    def run(self, call, operands):
        """Gives the results, or the error's message."""
        self.send(f"return function(a, b, c, d) return {call} end, {describe(operands)}".encode())
        for operand in operands:
            self.send(operand.values.reshape(-1).view(torch.uint8).numpy().tobytes() if operand.values.numel() else b"")
        self.process.stdin.flush()
        answers = [(self.receive().decode().split(), self.receive()) for _ in range(int(self.receive()))]
        if answers[0][0] == ["error"]:
            return answers[0][1].decode()
        return [decode(contents, getattr(torch, dtype), list(map(int, shape))) for (dtype, *shape), contents in answers]


def describe(operands):
    return lua([dict(dtype=name_of(x.values.dtype), shape=list(x.values.shape), layout=x.layout) for x in operands])


def decode(contents, dtype, shape):
    return (torch.frombuffer(bytearray(contents), dtype=dtype) if contents else torch.empty(0, dtype=dtype)).view(shape)


@functools.cache
def tycho_on(device):
    return Tycho(device)


def try_case(device, case, draw, wanted):
    try:
        results = tycho_on(device).run(case.lua, draw.operands)
    except EOFError as crash:
        tycho_on.cache_clear()
        results = str(crash)
    return verdict(case, [operand.values for operand in draw.operands], results, wanted)


def run_operation(options, name):
    """Tries numbered cases until the reference has answered enough of them."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    tally, number = collections.Counter(), options.first
    while tally.total() < options.each:
        draw = Draw(f"{options.seed} {name} {number}")
        draw.is_large = options.large
        case = MAKERS[name](draw)
        wanted = reference_results(case, [operand.values for operand in draw.operands])
        if wanted is not None:
            outcome, why = try_case(options.device, case, draw, wanted)
            tally[outcome] += 1
            if why:
                print(f"{name} #{number}: {case.lua} on {describe(draw.operands)}\n    {why}", flush=True)
        number += 1
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=200, help="cases for each operation")
    parser.add_argument("--large", action="store_true", help="with up to 20 million elements")
    parser.add_argument("--first", type=int, default=1, help="the number of the first case")
    parser.add_argument("--only", nargs="+", choices=MAKERS, default=list(MAKERS), metavar="OPERATION")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    with multiprocessing.Pool(options.jobs) as pool:
        tally = sum(pool.imap_unordered(functools.partial(run_operation, options), options.only), collections.Counter())
    print(f"{tally.total()} cases of {len(options.only)} operations on {options.device}:")
    for outcome, count in tally.most_common():
        print(f"{count:8} {outcome}")
    return 1 if tally["DIFFERENT"] else 0


if __name__ == "__main__":
    sys.exit(main())
