"""One peer of one program, in a process of its own. It answers as worker.lua does, but its requests are JSON."""
import json
import os
import sys
import traceback

from libraries import LIBRARIES
from rows import Row, rows_for


def serve(pool_path, device, row_name, peer_name):
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries print too
    program = next(row for row in rows_for(device) if row.name == row_name)
    library, set_up = program.peers[peer_name]
    peer = LIBRARIES[library](pool_path)
    row = Row(program.name, program.inputs, set_up, first_steps=program.first_steps)

    def prepare():
        seconds = peer.prepare(row, device) if peer.describe(device) else None
        peer.trim()
        return seconds

    commands = {"prepare": prepare, "describe": peer.describe, "sample": peer.sample, "time": peer.time,
                "peak_bytes": peer.peak_bytes}
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        try:
            reply = commands[command](*arguments)
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
