"""Times Tycho against those of PyTorch, NumPy, CuPy, JAX and transformers that are installed, and compares results.

Run it through `make bench ARGS='...'`. A ratio is the peer's median time over Tycho's: above 1, Tycho is faster.
"""
import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from importlib.util import find_spec

from contests import run_programs
from libraries import LIBRARIES, PEERS, Tycho, write_pool
from loading import time_loading
from rows import HEADLINE, Load, Program, Row, Start, rows_for
from timing import ROUNDS, calls_per_batch, show_time, summarise, take_turns


def time_row(row, device, libraries, seconds):
    results, calls = {}, {}
    for library in libraries:
        library.prepare(row, device)
        results[library.name], calls[library] = library.sample(), calls_per_batch(library)
    return results, take_turns(calls, device, seconds)


def time_start(row, libraries):
    """The median of the runs leaves out a first one that filled the caches."""
    results, times = {}, {library.name: [] for library in libraries}
    for library in libraries * ROUNDS:
        started = time.perf_counter()
        output = subprocess.check_output([*library.interpreter, row.sources[library.name]])
        times[library.name].append(time.perf_counter() - started)
        results[library.name] = {"shape": [], "dtype": "float32", "values": [float(word) for word in output.split()]}
    return results, times


def time_bare_launch():
    return statistics.median(map(float, subprocess.check_output(os.environ["BARE_LAUNCH"]).split()))


def measure(row, device, libraries, seconds):
    if isinstance(row, Start):
        results, times = time_start(row, [library for library in libraries if library.name in row.sources])
    elif isinstance(row, Load):
        results, times, peaks = time_loading(row, device, libraries)
    else:
        results, times = time_row(row, device, [library for library in libraries if library.runs(row)], seconds)
    record = summarise(row, results, times)
    if isinstance(row, Load):
        record.update(bytes=row.nbytes, peak_host_bytes=peaks)
    if isinstance(row, Row):
        record["inputs"] = [{"shape": wanted.shape, "dtype": wanted.dtype} for wanted in row.inputs]
        if row.traffic:
            record["bytes"] = row.traffic * row.inputs[0].nbytes
        if row.flops:
            record["flops"] = row.flops
        if row.one_launch and device == "cuda" and os.environ.get("BARE_LAUNCH"):
            record["bare_launch_seconds"] = time_bare_launch()
    return record


def show_rate(record):
    seconds = record["seconds"]["tycho"]
    if "bare_launch_seconds" in record:
        return f"{seconds / record['bare_launch_seconds']:.2f} launches"
    if "flops" in record:
        return f"{record['flops'] / seconds / 1e9:,.0f} GFLOP/s"
    return f"{record['bytes'] / seconds / 1e9:.1f} GB/s" if "bytes" in record else ""


def print_line(name, ours, rate, share, peers, note=""):
    cells = "".join(f"{seconds:>11}{ratio:>9}" for seconds, ratio in peers)
    print(f"{name:<17}{ours:>10}{rate:>17}{share:>9}{cells}{note}".rstrip(), flush=True)


def print_record(record, peers):
    seconds, ratios, others = record["seconds"], record["ratios"], record["disagrees_with"]
    print_line(
        record["name"],
        show_time(seconds["tycho"]),
        show_rate(record),
        f"{record['share_of_copy']:.0%}" if "share_of_copy" in record else "",
        [(show_time(seconds[peer]), f"{ratios[peer]:.2f}x") if peer in ratios else ("", "") for peer in peers],
        f"  DISAGREES with {', '.join(others)}" if others else "",
    )


def select_rows(device, patterns):
    """The copy comes first, and whenever a row is to be held against it."""
    copy, *others = rows_for(device)
    chosen = [row for row in others if any(fnmatch(row.name, pattern) for pattern in patterns)]
    wants_copy = any(map(is_limited_by_copy, chosen)) or any(fnmatch(copy.name, pattern) for pattern in patterns)
    return [copy] * wants_copy + chosen


def is_limited_by_copy(row):
    return isinstance(row, Row) and row.traffic > 0 and not row.crosses_bus


def add_headline(report, names):
    """Each row counts against whichever peer is fastest on it."""
    ratios = [min(row["ratios"].values()) for row in report["rows"] if row["name"] in names and row.get("ratios")]
    if len(ratios) == len(names):
        report["headline"] = {"geometric_mean": statistics.geometric_mean(ratios), "lowest": min(ratios)}
        print("The {} kernels against the fastest peer: geometric mean {geometric_mean:.2f}x, lowest {lowest:.2f}x"
              .format(len(names), **report["headline"]))


def compare_on(device, rows, libraries, options):
    versions = {library.name: version for library in libraries if (version := library.describe(device))}
    libraries = [library for library in libraries if library.name in versions]
    peers = list(versions)[1:]
    report = {"versions": versions, "rows": []}
    print(f"\n{device}: " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    if rows:
        print_line("", "tycho", "", "of copy", [(peer, "ratio") for peer in peers])
    for row in rows:
        try:
            record = measure(row, device, libraries, options.seconds)
        except (RuntimeError, MemoryError, subprocess.CalledProcessError) as error:
            report["rows"].append({"name": row.name, "error": str(error)})
            print(f"{row.name:<17} FAILED: {error}")
            continue
        finally:
            for library in libraries:
                library.release()
        if row.name == "copy":
            report["copy_bytes_per_second"] = record["bytes"] / min(record["seconds"].values())
        if is_limited_by_copy(row) and "copy_bytes_per_second" in report:
            record["share_of_copy"] = record["bytes"] / record["seconds"]["tycho"] / report["copy_bytes_per_second"]
        report["rows"].append(record)
        print_record(record, peers)
    add_headline(report, HEADLINE[device])
    return report


def run_on(device, tycho, present, pool_path, options):
    chosen = select_rows(device, options.rows)
    rows, programs = ([row for row in chosen if isinstance(row, Program) == wanted] for wanted in (False, True))
    peers = [peer(pool_path) for name, peer in PEERS.items() if rows and name in present]
    report = compare_on(device, rows, [tycho, *peers], options)
    report["rows"] += run_programs(programs, device, present, pool_path, options)
    return report


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["*"], help="names of rows, or patterns such as 'sum*'")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: each that is present")
    parser.add_argument("--without", action="append", choices=list(LIBRARIES), default=[], help="leave a peer out")
    parser.add_argument("--alone", action="store_const", dest="without", const=list(LIBRARIES), help="leave all out")
    parser.add_argument("--patience", type=float, default=600, help="the seconds that peers get to compile")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every library")
    parser.add_argument("--seconds", type=float, default=0.2, help="least time on each row for each library")
    parser.add_argument("--json", default="build/bench.json", help="default: %(default)s")
    options = parser.parse_args()
    options.devices = [options.device] if options.device else ["cpu", "cuda"]
    names = dict.fromkeys(row.name for device in options.devices for row in rows_for(device))
    for pattern in options.rows:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no row matches '{pattern}'. The rows are: {' '.join(names)}")
    return options


def processor_name():
    with open("/proc/cpuinfo") as file:
        match = re.search(r"model name\s*: (.*)", file.read())
    return match[1] if match else platform.machine()


def main():
    options = parse_options()
    os.environ.update({f"{library}_NUM_THREADS": str(options.threads) for library in ("OMP", "OPENBLAS", "MKL")})
    report = {"processor": processor_name(), "threads": options.threads, "devices": {}}
    print(f"{report['processor']}, {options.threads} threads")
    with tempfile.NamedTemporaryFile() as pool, open(options.json, "w") as output:
        write_pool(pool)
        tycho = Tycho(pool.name, options.threads)
        present = [name for name in LIBRARIES if name not in options.without and find_spec(name)]
        if not present:
            print(f"{sys.executable} has no peer to compare with, so no result is checked. PYTHON= picks another.")
        for device in options.devices:
            if tycho.describe(device):
                report["devices"][device] = run_on(device, tycho, present, pool.name, options)
            elif options.device:
                sys.exit("Tycho finds no GPU.")
        json.dump(report, output, indent=1)
    print(f"\nWrote {options.json}")
    records = [record for device in report["devices"].values() for record in device["rows"]]
    return any(record.get("error") or record.get("failed_peers") or record["disagrees_with"] for record in records)


if __name__ == "__main__":
    sys.exit(main())
