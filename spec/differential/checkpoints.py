"""PyTorch writes checkpoints in both formats and every protocol, and Tycho must find in them what was saved.

Its arguments are the device that Tycho loads to, and the number of random checkpoints.
"""
import argparse
import collections
import itertools
import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch

DTYPES = [getattr(torch, name) for name in """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16
    float32 float64 complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz""".split()]


def random_view(base):
    view = base[random.randrange(8):][:120].view(random.choice([(120,), (4, 30), (2, 3, 4, 5), (1, 120)]))
    view = view.permute(random.sample(range(view.dim()), view.dim()))
    view = view[tuple(slice(random.randrange(size + 1) // 2, random.choice([None, size // 2]), random.randint(1, 3))
                      for size in view.shape)]
    choices = [view, view.unsqueeze(0).expand(3, *view.shape), base[5], base, base.unfold(0, 4, 2)]
    if base.is_complex():
        choices += [view.conj(), view._neg_view(), view.conj()._neg_view()]
    if base.dtype in (torch.float32, torch.bfloat16):
        choices += [view._neg_view(), torch.nn.Parameter(view), torch.nn.Buffer(view)]
    return random.choice(choices)


def random_checkpoint():
    bases = [(torch.rand(128, dtype=torch.complex128) * 100 if dtype.is_complex else torch.rand(128) * 100).to(dtype)
             for dtype in random.sample(DTYPES, 3)]

    def grow(depth):
        if depth == 0:
            return random_view(random.choice(bases))
        items = [grow(random.randrange(depth)) for _ in range(random.randint(1, 4))]
        return random.choice([items, tuple(items), dict(enumerate(items)),
                              collections.OrderedDict((f"ключ{i}", item) for i, item in enumerate(items))])
    return grow(random.randrange(4))


def training_checkpoint():
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 3))
    model[2].weight = model[0].weight
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5])
    model(torch.randn(4, 3)).sum().backward()
    optimizer.step()
    return dict(
        model=model.state_dict(), parameters=dict(model.named_parameters()), optimizer=optimizer.state_dict(),
        schedule=schedule.state_dict(), scaler=torch.amp.GradScaler("cpu").state_dict(), rng=torch.get_rng_state(),
        python_rng=random.getstate(), epoch=3, best=float("inf"), note="αβ", nothing=None, size=torch.Size([2, 3]),
        dtype=torch.bfloat16, devices=[torch.device("cuda", 1), torch.device("cpu")], version=torch.__version__,
        integers=[-1, 255, 65536, -2**31, 2**40, -2**63, 2**63 - 1, 2**63, -2**64, 3**200], raw=[b"", b"\0\xff"],
        scalars=[np.float64(0.1), np.float32(0.1), np.float16(2), np.int64(-3), np.uint64(2**64 - 1), np.bool_(True)],
        numbers=[1 + 2j, np.complex64(3j)], set={4}, counts=collections.defaultdict(int, a=1), empty=[],
        by_threshold={0.5: 1, None: 2, True: 3}, array=bytearray(b"ab"), history=[{"loss": 0.5}] * 3,
        numpy_rng=np.random.get_state(), arrays=[grid := np.arange(24.0).reshape(2, 3, 4), grid.T, grid[:, ::2], grid,
                                                 grid.astype(">i2"), grid > 3, grid * 1j,
                                                 np.array(2, "f2"), np.zeros((0, 3))])


class Own(torch.nn.Module):
    pass


def refused():
    """Each with what its error must say."""
    return [
        (torch.nn.Linear(1, 1), "torch.nn.modules.linear.Linear", "state_dict()"),
        ({"model": Own()}, "'model'", "__main__.Own", "state_dict()"),
        ({"args": argparse.Namespace(a=1)}, "'args'", "argparse.Namespace", "vars()"),
        (torch.eye(2).to_sparse(), "sparse", "to_dense()"),
        (torch.quantize_per_tensor(torch.ones(2), 1, 0, torch.qint8), "qtensor", "dequantize()"),
        (torch.ones(1, device="meta"), "meta"),
        ([np.array(["a"])], "numpy", "tolist()"),
        (torch.ones(2).to(torch.complex32), "complex32"),
        ({"f": os.system}, "posix.system"),
    ]


def describe(value):
    """As checkpoints.lua does, or None if the value is not plain."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, (torch.dtype, torch.device)) or isinstance(value, int) and not -2**63 <= value < 2**63:
        value = str(value).removeprefix("torch.")
    if isinstance(value, (str, bytes, bytearray)):
        return "string " + (value.encode() if isinstance(value, str) else value).hex()
    if isinstance(value, float):
        return "float " + struct.pack("<d", value).hex()
    return str(value).lower() if isinstance(value, int) else None


def flatten(value, keys=()):
    name = ".".join(map(str, keys))
    value = [float(value.real), float(value.imag)] if isinstance(value, (complex, np.complexfloating)) else value
    if isinstance(value, np.ndarray):
        value = torch.from_numpy(value.astype(value.dtype.newbyteorder("=")))
    if isinstance(value, torch.Tensor):
        value = value.detach().to(torch.bfloat16 if "float8" in str(value.dtype) else value.dtype)
        value = torch.empty(value.shape, dtype=value.dtype).copy_(value)
        data = value.flatten().view(torch.uint8).numpy().tobytes() if value.numel() else b""
        yield name, f"{str(value.dtype)[6:]} {{{','.join(map(str, value.shape))}}} {data.hex()}"
    elif isinstance(value, (list, tuple, set)) and all(map(describe, value)):
        yield name, "list " + ",".join(map(describe, value))
    elif isinstance(value, (list, tuple, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(item, (*keys, key))
    elif value is not None:
        yield name, describe(value)


def write_cases(folder, count):
    """Gives each path with the contents that it has, or with a list of what its error says."""
    cases = [(value, dict(flatten(value))) for value in [training_checkpoint(), {}]]
    cases += [(value, facts) for value, *facts in refused()]
    forms = list(itertools.product([True, False], range(2, 6)))
    cases = [(*case, form) for case in cases for form in forms]
    cases += [(value := random_checkpoint(), dict(flatten(value)), random.choice(forms)) for _ in range(count)]
    for number, (value, wanted, (is_zip, protocol)) in enumerate(cases):
        path = os.path.join(folder, f"модель{number}.pt")
        torch.serialization.set_crc32_options(number % 3 > 0)
        torch.save(value, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
        yield path, wanted


def fault(wanted, found):
    if isinstance(wanted, list):
        return not (isinstance(found, str) and all(fact in found for fact in wanted)) and f"{found} lacks {wanted}"
    if isinstance(found, str):
        return found
    found = found or {}
    return "; ".join(f"{name}: {found.get(name)!s:.80}, not {wanted.get(name)!s:.80}"
                     for name in {*wanted, *found} if wanted.get(name) != found.get(name))


def main(device="cpu", count=500):
    warnings.simplefilter("ignore")
    random.seed(0)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        cases = dict(write_cases(folder, int(count)))
        command = [os.environ.get("LUA", "lua5.4"), Path(__file__).with_suffix(".lua"), device]
        lines = subprocess.check_output(command, input="\n".join(cases), text=True).split("\n")[:-1]
    faults = [(path, fault(cases[path], json.loads(line))) for path, line in zip(cases, lines, strict=True)]
    faults = [f"{os.path.basename(path)}: {text}" for path, text in faults if text]
    print(*faults, f"{len(cases)} checkpoints, {len(faults)} wrong", sep="\n")
    return len(faults) > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
