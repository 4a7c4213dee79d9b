"""Runs the rows that are whole programs. Their peers all compile side by side, and nothing is timed until they have."""
import contextlib
import tempfile
import time

from libraries import DistantPeer, Tycho
from timing import calls_per_batch, show_time, summarise, take_turns


class Contest:
    """One row. A peer that fails drops out, and the others go on."""

    def __init__(self, row, device, present, pool_path, cleanup):
        self.row, self.device, self.pool_path, self.cleanup = row, device, pool_path, cleanup
        self.first_seconds, self.failures, self.versions = {}, {}, {}
        self.peers = [self.start(DistantPeer, device, row, name)
                      for name, (library, _) in row.peers.items() if library in present]

    def start(self, kind, *arguments):
        cache = self.cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        worker = kind(self.pool_path, *arguments, cache)
        self.cleanup.callback(worker.stop)
        return worker

    def with_each_peer(self, action):
        for peer in list(self.peers):
            try:
                if action(peer) is not None:
                    continue
            except RuntimeError as error:
                self.failures[peer.name] = str(error)
            self.peers.remove(peer)
            peer.stop()

    def await_peers(self, deadline):
        def await_peer(peer):
            self.first_seconds[peer.name] = peer.receive(max(0, deadline - time.monotonic()))
            return self.first_seconds[peer.name]

        self.with_each_peer(await_peer)

    def measure(self, options):
        tycho, results, calls = self.start(Tycho, options.threads), {}, {}
        self.first_seconds["tycho"] = tycho.prepare(self.row, self.device)

        def warm_up(library):
            results[library.name], calls[library] = library.sample(), calls_per_batch(library)
            return self.versions.setdefault(library.name, library.call("describe", self.device))

        warm_up(tycho)
        self.with_each_peer(warm_up)
        times = take_turns({library: calls[library] for library in [tycho, *self.peers]}, self.device, options.seconds)
        peaks = {library.name: library.call("peak_bytes") for library in [tycho, *self.peers]}
        for library in [tycho, *self.peers]:
            library.stop()
        return {
            **summarise(self.row, {name: results[name] for name in times}, times),
            "first_steps_seconds": {name: self.first_seconds[name] for name in times},
            "peak_bytes": peaks,
            "versions": self.versions,
            "failed_peers": self.failures,
        }


def print_line(row, side, step, rate, ratio, first, peak, note=""):
    print(f"{row:<27}{side:<20}{step:>10}{rate:>10}{ratio:>9}{first:>13}{peak:>10}{note}".rstrip(), flush=True)


def print_record(record):
    for name, seconds in record["seconds"].items():
        peak = record["peak_bytes"][name]
        print_line(record["name"] * (name == "tycho"), name, show_time(seconds), f"{1 / seconds:,.1f}",
                   f"{record['ratios'][name]:.2f}x" if name != "tycho" else "",
                   show_time(record["first_steps_seconds"][name]), f"{peak / 1e9:.2f} GB" if peak else "",
                   "  DISAGREES" * (name in record["disagrees_with"]))
    for name, error in record["failed_peers"].items():
        print(f"{'':<27}{name:<20} FAILED: {error}", flush=True)


def run_programs(rows, device, present, pool_path, options):
    records, deadline = [], time.monotonic() + options.patience
    if rows:
        print_line("", "", "a step", "a second", "ratio", "first steps", "memory")
    with contextlib.ExitStack() as cleanup:
        contests = [Contest(row, device, present, pool_path, cleanup) for row in rows]
        for contest in contests:
            contest.await_peers(deadline)
        for contest in contests:
            try:
                records.append(contest.measure(options))
                print_record(records[-1])
            except RuntimeError as error:
                records.append({"name": contest.row.name, "error": str(error)})
                print(f"{contest.row.name:<27} FAILED: {error}", flush=True)
    return records
