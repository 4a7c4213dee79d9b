"""Times the loading of one file in a process of its own, whose peak memory then means something. loading.lua is
Tycho's side. Before each load the library gives back what it holds, so that none is spared its page faults.

As a program it is a peer's side, and takes the peer, the file and the device.
"""
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time

from libraries import LUA

LOADS = 5
TENSORS_IN_A_TABLE = 64


def runs(peer, row, device):
    """On the CPU, PyTorch's reader of safetensors only maps the file, and leaves the reading for later."""
    if row.extension == "pt":
        return peer == "torch"
    if row.extension == "safetensors":
        return peer == ("numpy" if device == "cpu" else "torch") and importlib.util.find_spec("safetensors")
    return (peer == "numpy") == (device == "cpu")


def write(path, nbytes):
    if not path.endswith(".pt"):
        return subprocess.check_call([LUA, "bench/loading.lua", "write", path, str(nbytes)])
    torch = importlib.import_module("torch")
    torch.save({str(i): torch.rand(nbytes // 4 // TENSORS_IN_A_TABLE) for i in range(TENSORS_IN_A_TABLE)}, path)


def time_loading(row, device, libraries):
    """Gives each library's result, times, and growth of resident memory. The file is in the page cache."""
    replies = {}
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "tensors." + row.extension)
        write(path, row.nbytes)
        for name in (library.name for library in libraries):
            if name == "tycho" or runs(name, row, device):
                program = [LUA, "bench/loading.lua"] if name == "tycho" else [sys.executable, __file__]
                replies[name] = json.loads(subprocess.check_output([*program, name, path, device, str(LOADS)]))
    results = {name: {"shape": [], "dtype": "float32", "values": reply["values"]} for name, reply in replies.items()}
    return results, *({name: reply[field] for name, reply in replies.items()} for field in ("seconds", "peak_bytes"))


def resident_bytes(field):
    with open("/proc/self/status") as status:
        match = re.search(field + r":\s*(\d+)", status.read())
    return int(match[1]) * 1024 if match else 0


def means_of(peer, device):
    """How it takes an array from NumPy, waits for the GPU, and gives memory back."""
    xp = importlib.import_module(peer)
    if device == "cpu":
        return lambda array: array, lambda: None, lambda: None
    if peer == "torch":
        return lambda array: xp.from_numpy(array).cuda(), xp.cuda.synchronize, xp.cuda.empty_cache
    return xp.asarray, xp.cuda.Device().synchronize, xp.get_default_memory_pool().free_all_blocks


def reader_for(peer, path, device, place):
    if path.endswith(".pt"):
        return lambda: importlib.import_module("torch").load(path, map_location=device)
    if path.endswith(".safetensors"):
        load_file = importlib.import_module("safetensors." + peer).load_file
        return lambda: load_file(path) if device == "cpu" else load_file(path, device="cuda")
    load = importlib.import_module("numpy").load
    if path.endswith(".npz"):
        return lambda: {name: place(array) for name, array in load(path).items()}
    return lambda: {"0": place(load(path))}


def main(peer, path, device, loads):
    place, synchronize, give_back = means_of(peer, device)
    read = reader_for(peer, path, device, place)
    place(importlib.import_module("numpy").ones(1))
    before, seconds = resident_bytes("VmRSS"), []
    for _ in range(int(loads)):
        tensors = None
        give_back()
        started = time.perf_counter()
        tensors = read()
        synchronize()
        seconds.append(time.perf_counter() - started)
    values = [float(tensors[str(i)][-1]) for i in range(len(tensors))]
    print(json.dumps({"seconds": seconds, "peak_bytes": resident_bytes("VmHWM") - before, "values": values}))


if __name__ == "__main__":
    main(*sys.argv[1:])
