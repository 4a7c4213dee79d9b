"""Times every declared operation and its gradient beside PyTorch. A ratio above 1 means that Tycho is faster.

A gradient's time is that of the backward pass alone. A time is the least of a few short batches of calls. On
one thread of the CPU it is processor time, which other programs disturb less.
"""
import argparse
import collections
import contextlib
import fnmatch
import json
import os
import queue
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from calls import COMPLEX, NUMBERS
from grid import LAYOUTS, POOL_STEP, SHAPES, all_rows
from timing import SPIN_SECONDS, agree, show_time
from tycho import Tycho

SLOW = 0.7
TOLERANCES = {"bfloat16": 5e-2, "float32": 2e-3, "float64": 1e-7, "complex64": 2e-3, "complex128": 1e-7}


def read_options(arguments=None):
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="operations, such as 'linalg.*'")
    parser.add_argument("--skip", nargs="+", default=[], metavar="PATTERN")
    parser.add_argument("--dtypes", nargs="+", choices=NUMBERS + COMPLEX, default=NUMBERS + COMPLEX)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--every-layout", action="store_true", help="for every dtype, and not only for float32")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="takes every Nth operation, from the Ith")
    parser.add_argument("--elements", type=int, help="of a large shape: 2^20 on the CPU and 2^23 on a GPU by default")
    parser.add_argument("--seconds", type=float, default=0.002, help="for which each library runs each row")
    parser.add_argument("--passes", type=int, default=1, help="over all rows, of which each keeps its least times")
    parser.add_argument("--threads", type=int, default=cores)
    parser.add_argument("--jobs", type=int, default=cores, help="processes that compile a GPU's kernels beforehand")
    parser.add_argument("--slowest", type=int, default=40, help="how many rows to print")
    parser.add_argument("--json", type=Path, help="gets every row")
    parser.add_argument("--report", nargs="+", type=Path, metavar="JSON", help="only sums up earlier runs or shards")
    options = parser.parse_args(arguments)
    options.elements = options.elements or (2**20 if options.device == "cpu" else 2**23)
    return options


def write_pool(path, elements):
    """The numbers that both libraries make their operands from."""
    count = max(elements, 2**19) + 5 * POOL_STEP
    np.save(path, (np.random.default_rng(1).permutation(count) / (count + 1)).astype(np.float32))


def chosen(declarations, options):
    def matches(name, patterns):
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)

    shard, shards = map(int, options.shard.split("/"))
    return [declaration for declaration in declarations
            if matches(declaration["name"], options.only) and not matches(declaration["name"], options.skip)
            ][shard - 1:: shards]


def start_warming(rows_by_name, options, pool_path):
    """Each thread drives a process, which leaves the kernels of the operations that it takes in the disk cache."""
    waiting = queue.SimpleQueue()
    for rows in rows_by_name.values():
        waiting.put(rows)

    def warm():
        with contextlib.closing(Tycho(options.device, 1, pool_path)) as tycho, contextlib.suppress(queue.Empty):
            while True:
                for row in waiting.get_nowait():
                    with contextlib.suppress(RuntimeError):
                        tycho.sample(row)
                    tycho.release()

    threads = [threading.Thread(target=warm) for _ in range(options.jobs * (options.device != "cpu"))]
    for thread in threads:
        thread.start()
    return threads


def in_groups(rows, libraries):
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    for group in groups.values():
        yield group
        for library in libraries:
            library.release()


def is_same(row, ours, theirs):
    """Ties decide where the gradient of an extreme goes, and bfloat16 has many."""
    if ours is None or theirs is None:
        return True
    if row.call.gives == "anything" or row.wanted and row.dtype == "bfloat16":
        return ours["shape"] == theirs["shape"]
    return agree(ours, theirs, TOLERANCES.get(row.dtype) if "float" in ours["dtype"] else 0.02)


def check(rows, tycho, pytorch):
    """Gives the rows that both can run, and what went wrong in Tycho. Those that PyTorch refuses are left out."""
    runnable, problems = [], []
    for group in in_groups(rows, [tycho, pytorch]):
        for row in group:
            try:
                theirs = pytorch.sample(row)
            except (RuntimeError, TypeError):
                continue
            try:
                problem = None if is_same(row, tycho.sample(row), theirs) else "the results differ"
                runnable.append(row)
            except RuntimeError as error:
                problem = str(error)
            problems += [f"{row.title}, {' '.join(row.group)}: {problem}"] if problem else []
    unmatched = {row.name for row in rows} - {row.name for row in runnable}
    return runnable, problems + [f"{name}: none of these rows runs in both libraries" for name in sorted(unmatched)]


def time_group(group, libraries, options):
    """They take turns by the row, so that both meet the same load. But idle threads spin for a while, so where there
    are any, one library runs the whole group first."""
    if options.device != "cpu" or options.threads == 1:
        return [[library.time(row, options.seconds) for library in libraries] for row in group]
    times = []
    for library in libraries:
        time.sleep(SPIN_SECONDS)
        times.append([library.time(row, options.seconds) for row in group])
    return list(zip(*times))


def measure(rows, libraries, options):
    passes = []
    for _ in range(options.passes):
        timed = [(group, time_group(group, libraries, options)) for group in in_groups(rows, libraries)]
        passes.append([pair for _, pairs in timed for pair in pairs])
    return [dict(name=row.name, title=row.title, shape=row.shape, dtype=row.dtype, layout=row.layout,
                 tycho=ours, pytorch=theirs, ratio=theirs / ours, is_apart=row.is_apart(options.device))
            for row, (ours, theirs) in zip((row for group, _ in timed for row in group), np.min(passes, 0).tolist())]


def summary(results):
    ratios = [result["ratio"] for result in results]
    mean, slow = statistics.geometric_mean(ratios), sum(ratio < SLOW for ratio in ratios)
    return f"{mean:5.2f}x in {len(ratios)} rows, {slow} under {SLOW}x"


def report(results, slowest):
    counted, apart = ([result for result in results if result["is_apart"] == wanted] for wanted in (False, True))
    for result in sorted(counted, key=lambda result: result["ratio"])[:slowest]:
        print("{ratio:5.2f}x  {title:44} {dtype:9} {shape:7} {layout:11}".format(**result),
              f"{show_time(result['tycho']):>9} against {show_time(result['pytorch']):>9}")
    for field in "shape", "dtype", "layout":
        for value in dict.fromkeys(result[field] for result in counted):
            print(f"{value:>14}: {summary([result for result in counted if result[field] == value])}")
    if apart:
        print(f"convolutions and half products, not counted: {summary(apart)}")
    if counted:
        print(f"geometric mean: {summary(counted)}")


def sweep(options, pool_path):
    write_pool(pool_path, options.elements)
    if options.device == "cpu" and options.threads == 1:  # Cores may differ, so the worker inherits this one.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    tycho = Tycho(options.device, options.threads, pool_path)
    declarations = tycho.ask("declarations()")
    rows_by_name = {declared["name"]: all_rows(declared, options) for declared in chosen(declarations, options)}
    warming = start_warming(rows_by_name, options, pool_path)

    # PyTorch takes seconds to load, and the kernels compile meanwhile.
    from peer import PyTorch
    from twins import WITHOUT_TWIN, twin
    for declaration in declarations:
        if declaration["name"] not in WITHOUT_TWIN:
            twin(declaration["name"])
    for name in rows_by_name.keys() & WITHOUT_TWIN.keys():
        print(f"{name} is not timed: {WITHOUT_TWIN[name]}")
    pytorch = PyTorch(options.device, options.threads, pool_path)
    for thread in warming:
        thread.join()

    rows = [row for name, rows in rows_by_name.items() if name not in WITHOUT_TWIN for row in rows]
    runnable, problems = check(rows, tycho, pytorch)
    return measure(runnable, [tycho, pytorch], options), problems


def main(options):
    if options.report:
        report([result for path in options.report for result in json.loads(path.read_text())], options.slowest)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        results, problems = sweep(options, f"{folder}/pool.npy")
    if options.json:
        options.json.write_text(json.dumps(results))
    report(results, options.slowest)
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(read_options()))
