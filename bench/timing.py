"""How any row is timed, and how its results are compared."""
import math
import statistics
import time

ROUNDS = 3
BATCH_SECONDS = 0.01  # long enough to hide the clock and the wait for the GPU
SPIN_SECONDS = 0.15  # the idle threads of one library spin for a while, on cores that the next one needs
TOLERANCES = {"bfloat16": 1e-2, "float16": 2e-3, "float32": 1e-4, "float64": 1e-10}


def fills_batch(library, calls):
    """A short batch can be slow by chance, or while memory is first mapped, so it has to be slow several times."""
    seconds = library.time(calls)
    return seconds > 1 or (seconds >= BATCH_SECONDS and all(library.time(calls) >= BATCH_SECONDS for _ in range(2)))


def calls_per_batch(library):
    """Also warms the library up."""
    calls = 1
    while not fills_batch(library, calls):
        calls *= 2
    return calls


def take_turns(calls, device, seconds):
    """`calls` has each library's calls per batch. By turns, a hot card or a busy neighbour slows all alike."""
    libraries, times = list(calls), {library.name: [] for library in calls}
    for turn in range(ROUNDS):
        for library in libraries[::-1] if turn % 2 else libraries:
            if device == "cpu":
                time.sleep(SPIN_SECONDS)
            until = time.perf_counter() + seconds / ROUNDS
            while True:
                times[library.name].append(library.time(calls[library]) / calls[library])
                if time.perf_counter() >= until:
                    break
    return times


def agree(ours, theirs, tolerance):
    """Floats by the norm of their difference, integers by the share of them that differ."""
    if ours is None or theirs is None:
        return ours is theirs
    if ours["shape"] != theirs["shape"] or len(ours["values"]) != len(theirs["values"]):
        return False
    got, wanted = ours["values"], theirs["values"]
    if ours["dtype"] in TOLERANCES:
        return math.dist(got, wanted) <= (tolerance or TOLERANCES[ours["dtype"]]) * math.hypot(*wanted)
    return sum(a != b for a, b in zip(got, wanted)) <= (tolerance or 0) * len(wanted)


def summarise(row, results, times):
    medians = {name: statistics.median(each) for name, each in times.items()}
    peers, tolerance = [name for name in results if name != "tycho"], getattr(row, "tolerance", None)
    return {
        "name": row.name,
        "seconds": medians,
        "quartiles": {name: statistics.quantiles(each, method="inclusive") for name, each in times.items()},
        "ratios": {name: medians[name] / medians["tycho"] for name in peers},
        "disagrees_with": [name for name in peers if not agree(results["tycho"], results[name], tolerance)],
    }


def show_time(seconds):
    for unit in ("s", "ms", "us", "ns"):
        if seconds >= 1 or unit == "ns":
            return f"{seconds:#.4g} {unit}"
        seconds *= 1000
