"""Tycho and its peers behind one interface.

Every library builds its inputs by repeating one pool of random numbers, so that all get the same gigabytes without
passing them around. The pool's length is prime, which keeps the rows of a matrix distinct.
"""
import array
import dataclasses
import importlib
import json
import os
import random
import subprocess
import sys
import time
import timeit
from math import prod

POOL_LENGTH = 1_000_003
SAMPLE_LENGTH = 4096
LUA = os.environ.get("LUA", "lua5.4")


def write_pool(file):
    array.array("f", (random.gauss(0, 1) for _ in range(POOL_LENGTH))).tofile(file)
    file.flush()


def skip_for(number):
    """Where in the pool that input of a row starts."""
    return number * 314_159 % POOL_LENGTH


def to_lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={to_lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "{" + ",".join(map(to_lua, value)) + "}"
    return json.dumps(value)


class Tycho:
    name = "tycho"
    interpreter = [LUA, "-e"]

    def __init__(self, pool_path, threads):
        self.worker = subprocess.Popen(
            [LUA, "bench/worker.lua", pool_path, str(threads)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def call(self, command, *arguments):
        print(f"{command}({','.join(map(to_lua, arguments))})", file=self.worker.stdin, flush=True)
        line = self.worker.stdout.readline()
        if not line:
            sys.exit(f"bench/worker.lua ended with status {self.worker.wait()}")
        reply = json.loads(line)
        if isinstance(reply, dict) and "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    def describe(self, device):
        return self.call("describe", device)

    def runs(self, _):
        return True

    def prepare(self, row, device):
        inputs = [dict(dataclasses.asdict(wanted), skip=skip_for(i)) for i, wanted in enumerate(row.inputs)]
        self.call("prepare", row.name, device, inputs, row.first_steps)

    def sample(self):
        return self.call("sample", SAMPLE_LENGTH)

    def time(self, calls):
        return self.call("time", calls)

    def release(self):
        self.call("release")


class Peer:
    interpreter = [sys.executable, "-c"]

    def __init__(self, pool_path):
        self.module = importlib.import_module(self.name)
        self.pool = importlib.import_module("numpy").fromfile(pool_path, "float32")
        self.row = self.device = self.inputs = None

    def runs(self, row):
        return not row.only_torch

    def work(self):
        return self.row.numpy or self.row.torch

    def cast(self, values, dtype):
        return values.astype(dtype)

    def synchronize(self):
        pass

    def make_input(self, wanted, skip):
        count = prod(wanted.shape)
        source = self.place(self.pool, "cpu" if wanted.on_host else self.device)
        repeated = self.tile(source, (skip + count) // POOL_LENGTH + 1)
        values = self.cast(repeated[skip : skip + count].reshape(wanted.shape), wanted.dtype)
        if wanted.positions_in:
            return self.cast(abs(values) * (1 << 20), "int64") % wanted.positions_in
        return values.tolist() if wanted.as_list else values

    def prepare(self, row, device):
        self.row, self.device = row, device
        self.inputs = [self.make_input(wanted, skip_for(i)) for i, wanted in enumerate(row.inputs)]
        if row.first_steps:
            self.row, self.inputs = dataclasses.replace(row, torch=self.work()(self.module, *self.inputs)), []
        for _ in range(row.first_steps):
            self.work()(self.module)

    def sample(self):
        """The shape of the result, and some of its elements, evenly spread."""
        result = self.work()(self.module, *self.inputs)
        if result is None:
            return None
        if not hasattr(result, "shape"):
            result = importlib.import_module("numpy").asarray(result)
        values = result.reshape(-1)[:: prod(result.shape) // SAMPLE_LENGTH | 1].tolist()
        return {"shape": list(result.shape), "values": [v + 1 for v in values] if self.row.gives_positions else values}

    def time(self, calls):
        """The loop names each argument, as Tycho's does: unpacking them would cost as much as the smallest rows."""
        names = ", ".join(f"x{i}" for i in range(1 + len(self.inputs)))
        given = {"given": (self.work(), self.module, *self.inputs)}
        return timeit.timeit(f"work({names})", f"work, {names} = given", self.clock, calls, given)

    def clock(self):
        self.synchronize()
        return time.perf_counter()

    def release(self):
        self.row = self.inputs = None


class NumPy(Peer):
    name = "numpy"

    def describe(self, device):
        return self.module.__version__ if device == "cpu" else None

    def place(self, values, _):
        return values

    def tile(self, source, times):
        return self.module.tile(source, times)


class CuPy(Peer):
    name = "cupy"

    def describe(self, device):
        return self.module.__version__ if device == "cuda" and self.module.is_available() else None

    def place(self, values, device):
        return self.module.asarray(values) if device == "cuda" else values

    def tile(self, source, times):
        return self.module.get_array_module(source).tile(source, times)

    def synchronize(self):
        self.module.cuda.Device().synchronize()


class Torch(Peer):
    name = "torch"

    def describe(self, device):
        return self.module.__version__ if device == "cpu" or self.module.cuda.is_available() else None

    def runs(self, _):
        return True

    def work(self):
        return self.row.torch

    def place(self, values, device):
        return self.module.from_numpy(values).to(device)

    def tile(self, source, times):
        return source.repeat(times)

    def cast(self, values, dtype):
        return values.to(getattr(self.module, dtype), copy=True)

    def synchronize(self):
        if self.device == "cuda":
            self.module.cuda.synchronize()


PEERS = {peer.name: peer for peer in (Torch, NumPy, CuPy)}
