"""Tycho and its peers behind one interface.

Every library builds its inputs by repeating one pool of random numbers, so that all get the same gigabytes without
passing them around. The pool's length is prime, which keeps the rows of a matrix distinct.
"""
import array
import contextlib
import dataclasses
import importlib
import json
import os
import random
import select
import subprocess
import sys
import time
import timeit
from math import prod

POOL_LENGTH = 1_000_003
SAMPLE_LENGTH = 4096
LUA = os.environ.get("LUA", "lua5.4")
CACHE_VARIABLES = "XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"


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


class Worker:
    """A process that answers each line with a line of JSON. Given a `cache` folder, it keeps its kernels there."""

    def __init__(self, command, cache=None):
        caches = dict.fromkeys(CACHE_VARIABLES, cache) if cache else {}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                                        env={**os.environ, **caches, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"})

    def send(self, line):
        with contextlib.suppress(BrokenPipeError):
            print(line, file=self.process.stdin, flush=True)

    def receive(self, patience=None):
        if not select.select([self.process.stdout], [], [], patience)[0]:
            raise RuntimeError("it took too long")
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args[1]} ended with status {self.process.wait()}")
        reply = json.loads(line)
        if isinstance(reply, dict) and "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    def stop(self):
        self.process.kill()
        self.process.wait()


class Tycho(Worker):
    name = "tycho"
    interpreter = [LUA, "-e"]

    def __init__(self, pool_path, threads, cache=None):
        super().__init__([LUA, "bench/worker.lua", pool_path, str(threads)], cache)

    def call(self, command, *arguments):
        self.send(f"{command}({','.join(map(to_lua, arguments))})")
        return self.receive()

    def describe(self, device):
        return self.call("describe", device)

    def runs(self, _):
        return True

    def prepare(self, row, device):
        inputs = [dict(dataclasses.asdict(wanted), skip=skip_for(i)) for i, wanted in enumerate(row.inputs)]
        return self.call("prepare", row.name, device, inputs, row.first_steps)

    def sample(self):
        return self.call("sample", SAMPLE_LENGTH)

    def time(self, calls):
        return self.call("time", calls)

    def release(self):
        self.call("release")


class DistantPeer(Worker):
    """It starts to prepare at once, and its first reply is the time of its first steps, or None without the device."""

    PATIENCE = 60

    def __init__(self, pool_path, device, row, name, cache):
        super().__init__([sys.executable, "bench/worker.py", pool_path, device, row.name, name], cache)
        self.name = name
        self.send('["prepare"]')

    def call(self, *request):
        self.send(json.dumps(request))
        return self.receive(self.PATIENCE)

    def sample(self):
        return self.call("sample")

    def time(self, calls):
        return self.call("time", calls)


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
        self.reset_peak()
        return self.time(row.first_steps)

    def trim(self):
        """Gives idle memory back, as the peers of all programs wait on one card."""

    def reset_peak(self):
        pass

    def peak_bytes(self):
        """The most that its tensors have taken since the inputs were made, if the library counts that."""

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

    def trim(self):
        if self.device == "cuda":
            self.module.cuda.empty_cache()

    def reset_peak(self):
        if self.device == "cuda":
            self.module.cuda.reset_peak_memory_stats()

    def peak_bytes(self):
        return self.module.cuda.max_memory_allocated() if self.device == "cuda" else None


class Transformers(Torch):
    def describe(self, device):
        return super().describe(device) and importlib.import_module("transformers").__version__


class Jax(NumPy):
    """It gets NumPy's arrays, since each of its own operations would be compiled. A step keeps its `latest` result."""

    name = "jax"

    def describe(self, device):
        if device == "cpu":
            self.module.config.update("jax_platforms", "cpu")
        return self.module.__version__ if (self.module.default_backend() == "cpu") == (device == "cpu") else None

    def tile(self, source, times):
        return importlib.import_module("numpy").tile(source, times)

    def synchronize(self):
        self.module.block_until_ready(getattr(self.work(), "latest", None))


PEERS = {peer.name: peer for peer in (Torch, NumPy, CuPy)}
LIBRARIES = {**PEERS, "jax": Jax, "transformers": Transformers}
