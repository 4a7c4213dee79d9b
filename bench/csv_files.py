"""Times ty.load beside numpy.loadtxt on CSV files, and checks that they read the same numbers.

Each side runs in a process of its own, whose peak memory then means something. The file is in the page cache.
"""
import argparse
import os
import subprocess
import sys
import tempfile

import numpy as np

LOADS = 9

# Both print the least time that the processor spent, on all threads, and how far resident memory grew, in KiB.
TYCHO = """
local ty = require "tycho"
local function resident(field) return io.open("/proc/self/status"):read("a"):match(field .. ":%s*(%d+)") end
local before, best = resident "VmRSS", math.huge
for _ = 1, {loads} do
  ty.allocator("cpu"):trim()
  ty.scope(function()
    local started = os.clock()
    ty.load("{path}")
    best = math.min(best, os.clock() - started)
  end)
end
print(best, resident "VmHWM" - before)
local loaded, info = ty.load("{path}")
for i, name in ipairs(info and info.columns or {{}}) do info[i] = loaded[name] end
ty.save("{path}.npy", info and ty.stack(table.move(info, 1, #info, 1, {{}}), 2) or loaded)
"""
NUMPY = """
import re, time, timeit, numpy
def resident(field): return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before = resident("VmRSS")
def load(): numpy.loadtxt("{path}", delimiter={delimiter!r}, skiprows={skip})
times = timeit.repeat(load, timer=time.process_time, number=1, repeat={loads})
print(min(times), resident("VmHWM") - before)
"""


def cases(cells):
    """Each is a name, a shape, a format, a delimiter, and whether it has a header."""
    for digits, form in ("integers", "%d"), ("short", "%.2f"), ("17 digits", "%.17g"):
        yield digits + ", one column", (cells, 1), form, ",", False
        yield digits + ", tall", (cells // 10, 10), form, ",", False
        yield digits + ", tall, header", (cells // 10, 10), form, ",", True
        yield digits + ", wide", (100, cells // 100), form, ",", False
        yield digits + ", wide, header", (100, cells // 100), form, ",", True
    yield "savetxt's defaults", (cells // 10, 10), "%.18e", " ", False


def measure(*command):
    seconds, kibibytes = subprocess.check_output(command).split()
    return float(seconds), int(kibibytes) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="the cases whose names have this text")
    arguments = parser.parse_args()
    print(f"{'':26} {'tycho ms':>9} {'numpy ms':>9} {'speed':>6} {'file MiB':>9} {'tycho MiB':>10} {'numpy MiB':>10}")
    for name, shape, form, delimiter, has_header in cases(arguments.cells):
        if arguments.only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "table.csv")
            header = delimiter.join(f"c{i}" for i in range(shape[1])) if has_header else ""
            values = np.random.default_rng(0).normal(0, 100, shape)
            np.savetxt(path, values, form, delimiter, header=header, comments="")
            fields = dict(path=path, loads=LOADS, delimiter=delimiter.strip() or None, skip=int(has_header))
            ours, our_memory = measure(os.environ.get("LUA", "lua5.4"), "-e", TYCHO.format(**fields))
            theirs, their_memory = measure(sys.executable, "-c", NUMPY.format(**fields))
            wanted = np.loadtxt(path, delimiter=fields["delimiter"], skiprows=fields["skip"], ndmin=2)
            assert np.array_equal(np.load(path + ".npy"), wanted), name
            print(f"{name:26} {1e3 * ours:9.1f} {1e3 * theirs:9.1f} {theirs / ours:5.2f}x "
                  f"{os.path.getsize(path) / 2**20:9.1f} {our_memory:10.1f} {their_memory:10.1f}", flush=True)


if __name__ == "__main__":
    main()
