"""NumPy and the safetensors package write files, Tycho says what it finds in them and saves that, and they read it back.

It needs NumPy, PyTorch and safetensors. Its one argument is the device that Tycho loads to.
"""
import itertools
import json
import os
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import safetensors.torch
import torch

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = ["bool", *INTEGERS, "float16", "float32", "float64"]
FLOAT8S = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
SHAPES = [(), (0,), (3, 0, 2), (7,), (2, 3, 4), (1,) * 15 + (2,)]
STRINGS = {"U": ["", "a", "αβ\0😀", "\n'\""], "S": [b"", b"\xff\0b", b"\xfe", b"\x80abc"]}
NAMES = ["", "a.0", "a/b", "ключ😀", '"\\', "\x01\n", "x.npy"]
RANDOM = np.random.default_rng(0)


def random_array(dtype, shape):
    """Any bits, so NaNs with payloads too."""
    count = int(np.prod(shape))
    if dtype in STRINGS:
        return np.array([STRINGS[dtype][(i + 1) % 4] for i in range(count)], dtype).reshape(shape)
    if dtype == "bool":
        return np.asarray(RANDOM.integers(0, 2, shape), bool)
    return np.frombuffer(RANDOM.bytes(count * np.dtype(dtype).itemsize), dtype).reshape(shape)


def describe(value):
    """As worker.lua does."""
    if isinstance(value, torch.Tensor):
        value = value.to(torch.bfloat16) if str(value.dtype)[6:] in FLOAT8S else value
        data = value.flatten().view(torch.uint8).numpy().tobytes() if value.numel() else b""
        return [str(value.dtype)[6:], list(value.shape), [data.hex()]]
    if value.dtype.kind in STRINGS:
        strings = [s.encode() if isinstance(s, str) else s for s in value.flatten().tolist()]
        return ["string", list(value.shape), [s.hex() for s in strings]]
    return [value.dtype.name, list(value.shape), [value.astype(value.dtype.newbyteorder("<")).tobytes().hex()]]


def describe_all(values):
    return {name: describe(value) for name, value in values.items()}


def arrays():
    for dtype, shape, order, byte_order in itertools.product([*NUMBERS, *STRINGS], SHAPES, "CF", "<>"):
        array = random_array(dtype, shape)
        yield array.astype(array.dtype.newbyteorder(byte_order), order=order)


def npy_files():
    for array, version in zip(arrays(), itertools.cycle([(1, 0), (2, 0), (3, 0)])):
        with open("theirs.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        yield "theirs.npy", {"": array}, lambda path: {"": np.load(path)}


def read_npz(path):
    assert zipfile.ZipFile(path).testzip() is None
    return dict(np.load(path))


def npz_files():
    named = dict(zip(itertools.chain(NAMES, map(str, itertools.count())), arrays()))
    many = {str(i): np.array(i) for i in range(70000)}  # more than a zip without zip64 can list
    for values, save in [(named, np.savez), (named, np.savez_compressed), ({}, np.savez), (many, np.savez)]:
        save(f"theirs_{save.__name__}.npz", **values)
        yield f"theirs_{save.__name__}.npz", values, read_npz


def safetensors_files():
    metadata = {name: name + "\0" for name in NAMES}
    tensors = [torch.tensor(random_array(dtype, shape)) for dtype in NUMBERS for shape in SHAPES]
    tensors += [torch.tensor(random_array("int16", shape)).view(torch.bfloat16) for shape in SHAPES]
    for dtype in FLOAT8S:
        every = torch.arange(256).to(torch.uint8).view(getattr(torch, dtype))
        tensors.append(every[~every.float().isnan()])
    values = dict(zip(itertools.chain(NAMES, map(str, itertools.count())), tensors))

    def read(path):
        assert safetensors.safe_open(path, "pt").metadata() == metadata
        return safetensors.torch.load_file(path)

    safetensors.torch.save_file(values, "theirs.safetensors", metadata)
    yield "theirs.safetensors", values, read


def check(worker, files):
    count = 0
    for path, values, read in files:
        print(os.path.abspath(path), file=worker.stdin, flush=True)
        wanted = describe_all(values)
        assert dict(json.loads(worker.stdout.readline())) == wanted, f"Tycho misread {path}"
        assert describe_all(read(path.replace("theirs", "ours"))) == wanted, f"Tycho miswrote {path}"
        count += len(values)
    print(f"{files.__name__}: {count} tensors went there and back")


def main():
    command = [os.environ.get("LUA", "lua5.4"), "spec/interop/worker.lua", *sys.argv[1:]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as worker:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for files in (npy_files(), npz_files(), safetensors_files()):
                check(worker, files)


if __name__ == "__main__":
    main()
