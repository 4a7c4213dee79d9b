"""Tycho as the sweep sees it: a process that runs worker.lua."""
import json
import os
import subprocess
from dataclasses import astuple
from pathlib import Path

from calls import Key, Position
from grid import Operand
from literals import lua

NAMES = "abcde"


def argument_text(value, row):
    if isinstance(value, Operand):
        return NAMES[row.operands.index(value)]
    if isinstance(value, Position):
        return str(value.from_zero + 1)
    if isinstance(value, Key):
        return argument_text([() if entry is None else entry for entry in value.entries], row)
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(argument_text(entry, row) for entry in value) + "}"
    return lua(value)


def row_text(row):
    """The arguments of work_of."""
    options = dict(row.call.options)
    arguments = [argument_text(value, row) for value in row.call.arguments]
    arguments += [lua(options.pop("dim"))] if "dim" in options and not row.name.startswith("fft.") else []
    if row.call.creates:
        arguments.append(f"{{dtype = {lua(row.dtype)}, device = device}}")
    elif options:
        arguments.append(lua(options))
    call = f"f({', '.join(arguments)})"
    body = (f"{call} return a" if row.name == "__newindex" else
            f"return (select({row.call.result + 1}, {call}))" if row.call.result else f"return ({call})")
    operands = [f"operand({lua(f'{x} {row.writes and row.title}')}, {lua(astuple(x))[1:-1]})" for x in row.operands]
    make = f"function(f, operand, device) return function({', '.join(NAMES)}) {body} end, {{{', '.join(operands)}}} end"
    return f"{lua(row.name)}, {make}, {lua([place + 1 for place in row.wanted])}"


class Tycho:
    def __init__(self, device, threads, pool_path):
        worker = Path(__file__).with_name("worker.lua")
        self.process = subprocess.Popen([os.environ.get("LUA", "lua5.4"), worker, device, str(threads), pool_path],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def ask(self, request):
        print(request, file=self.process.stdin)
        line = self.process.stdout.readline()
        if not line:
            raise EOFError(f"Tycho ended with status {self.process.wait()} on {request}")
        answer = json.loads(line)
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["reply"] or None

    def sample(self, row):
        return self.ask(f"sample({row_text(row)})")

    def time(self, row, seconds):
        return self.ask(f"time({seconds}, {row_text(row)})")

    def release(self):
        self.ask("release()")

    def close(self):
        self.process.communicate()
