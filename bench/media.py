"""Times nn.interpolate beside PyTorch, and ty.load beside Pillow and soundfile. Above 1, Tycho is faster."""
import argparse
import fnmatch
import functools
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from literals import lua

PHOTOGRAPHS = [([1, 3, 3000, 4000], [224, 299]), ([1, 3, 1080, 1920], [540, 960]), ([1, 3, 375, 500], [224, 224]),
               ([1, 3, 480, 640], [1080, 1440])]
MAPS = [([8, 64, 56, 56], [112, 112]), ([8, 256, 7, 7], [14, 14]), ([2, 21, 65, 65], [513, 513]),
        ([8, 64, 112, 112], [56, 56])]
PLAIN, SMOOTH = ["nearest", "bilinear", "bicubic", "area"], ["bilinear antialias", "bicubic antialias"]


def resizings(device):
    for shape, size in PHOTOGRAPHS:
        # On a GPU, PyTorch only picks bytes.
        for_bytes = PLAIN[:3] + SMOOTH if device == "cpu" else PLAIN[:1]
        for dtype, modes in [("float32", PLAIN + SMOOTH), ("uint8", for_bytes)]:
            yield from (("photographs", mode, dtype, shape, size) for mode in modes)
    for shape, size in MAPS:
        yield from (("maps", mode, dtype, shape, size) for dtype in ["float32", "bfloat16"] for mode in PLAIN)
        yield from (("gradients", mode, "float32", shape, size) for mode in PLAIN)
    for shape, size in [([16, 128, 1000], [4000]), ([1, 2, 441000], [160000]), ([2, 16, 32, 32, 32], [64, 64, 64])]:
        for mode in ["nearest", "linear" if len(size) == 1 else "trilinear"]:
            yield from ((group, mode, "float32", shape, size) for group in ["others", "gradients"])


def resizing_steps(device, group, mode, dtype, shape, size):
    options = dict(size=size, mode=mode.split()[0], antialias=" " in mode)
    x = (torch.rand(shape, device=device) * 255).to(getattr(torch, dtype))
    call = f"ty.nn.interpolate(x, {lua(options)})"
    source = f"local x = (ty.rand({lua(shape)}, {{device = device}}) * 255):to('{dtype}'); "
    if group != "gradients":
        return source + f"return function() return {call} end", lambda: F.interpolate(x, **options)
    x.requires_grad_()
    return (source + f"local f = ty.grad(function(x) return {call}:sum() end); return function() return f(x) end",
            lambda: torch.autograd.grad(F.interpolate(x, **options).sum(), x))


def loading_steps(path, options):
    import soundfile
    from PIL import Image, ImageOps

    from media_files import photograph, recording

    rng, source = np.random.default_rng(0), f"return function() return (ty.load('{path}')) end"
    if path.suffix not in (".png", ".jpg"):
        soundfile.write(path, recording(rng, 5 * 44100, 2), 44100, **options)
        return source, lambda: soundfile.read(path, dtype="float32")
    image, exif = Image.fromarray(photograph(rng, *options.pop("size"))), Image.Exif()
    exif[0x112] = options.pop("orientation", 1)
    image.save(path, exif=exif, **options)

    def by_pillow():
        with Image.open(path) as opened:
            ImageOps.exif_transpose(opened, in_place=True)
            return np.asarray(opened)

    return source, by_pillow


FILES = {
    "small.png": dict(size=(64, 64)), "large.png": dict(size=(1000, 1500)), "small.jpg": dict(size=(375, 500)),
    "large.jpg": dict(size=(1500, 2000), quality=90), "turned.jpg": dict(size=(1500, 2000), quality=90, orientation=6),
    "progressive.jpg": dict(size=(1000, 1500), progressive=True), "16.wav": dict(subtype="PCM_16"),
    "float.wav": dict(subtype="FLOAT"), "a.flac": {}, "a.ogg": {}, "a.mp3": {},
}


def rows(device, folder):
    for group, mode, dtype, shape, size in resizings(device):
        name = f"{mode} {dtype} {'x'.join(map(str, shape))} to {'x'.join(map(str, size))}"
        yield group, name, functools.partial(resizing_steps, device, group, mode, dtype, shape, size)
    for name, options in FILES.items() if device == "cpu" else []:
        yield "files", name, functools.partial(loading_steps, Path(folder, name), options)


def least_time(time_calls, seconds):
    """For one call, of five batches. It first lets the other library's threads stop spinning."""
    time.sleep(0.02)
    time_calls(1)
    calls = max(int(seconds / 5 / time_calls(1)), 1)
    return min(time_calls(calls) for _ in range(5)) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.02, help="for each library on each row")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="rows, such as 'maps: bilinear *'")
    options, ratios = parser.parse_args(), {}
    torch.set_num_threads(options.threads)
    command = [os.environ.get("LUA", "lua5.4"), Path(__file__).with_suffix(".lua"), options.device,
               str(options.threads)]
    tycho = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    wait = torch.cuda.synchronize if options.device == "cuda" else lambda: None

    def time_peer(step, calls):
        wait()
        started = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        return time.perf_counter() - started

    def time_tycho(source, calls):
        print(source, calls, file=tycho.stdin, flush=True)
        return float(tycho.stdout.readline())

    with tempfile.TemporaryDirectory() as folder:
        for group, name, prepare in rows(options.device, folder):
            if fnmatch.fnmatch(f"{group}: {name}", options.only):
                source, step = prepare()
                ours = least_time(functools.partial(time_tycho, source), options.seconds)
                theirs = least_time(functools.partial(time_peer, step), options.seconds)
                ratios.setdefault(group, []).append(theirs / ours)
                print(f"{group + ': ' + name:68}{ours * 1e6:10.1f} us{ratios[group][-1]:8.2f}", flush=True)
    for group, each in ratios.items():
        print(f"{group:12} geometric mean {statistics.geometric_mean(each):5.2f}, least {min(each):4.2f}")


if __name__ == "__main__":
    main()
