"""Draws the GPU kernels of a `make bench` report as an SVG chart: python3 bench/chart.py build/bench.json >chart.svg"""
import json
import sys
from html import escape

from rows import KERNELS

COLOURS = {"tycho": "#1f6fb4", "torch": "#b0b0b0"}
NAMES = {"tycho": "Tycho", "torch": "PyTorch"}
LEFT, TOP, LONGEST_BAR, ROW, BAR = 150, 60, 480, 28, 11


def text(x, y, words, anchor="start", size=12):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def bar(x, y, length, library):
    return f'<rect x="{x}" y="{y}" width="{length:.0f}" height="{BAR}" fill="{COLOURS[library]}"/>'


def chart(report):
    rows = [row for row in report["rows"] if row["name"] in KERNELS]
    limit, bottom = report["copy_bytes_per_second"], TOP + ROW * len(rows)
    card = report["versions"]["tycho"].partition(" on ")[2]
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + LONGEST_BAR + 90}" height="{bottom + 10}" '
           'font-family="sans-serif"><rect width="100%" height="100%" fill="white"/>')
    yield text(LEFT, 20, f"GB/s on an {card}", size=15)
    for place, library in enumerate(COLOURS):
        yield bar(LEFT + 80 * place, 35, BAR, library) + text(LEFT + 80 * place + 16, 45, NAMES[library])
    yield f'<path d="M{LEFT + LONGEST_BAR} {TOP - 10}V{bottom}" stroke="#999" stroke-dasharray="3"/>'
    yield text(LEFT + LONGEST_BAR, 45, f"a copy: {limit / 1e9:,.0f}", "middle")
    for number, row in enumerate(rows):
        yield text(LEFT - 8, TOP + ROW * number + 15, row["name"], "end")
        for place, library in enumerate(COLOURS):
            rate, y = row["bytes"] / row["seconds"][library], TOP + ROW * number + BAR * place
            length = LONGEST_BAR * rate / limit
            yield bar(LEFT, y, length, library) + text(LEFT + length + 4, y + 9, f"{rate / 1e9:,.0f}", size=10)
    yield "</svg>"


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        print(*chart(json.load(file)["devices"]["cuda"]), sep="\n")
