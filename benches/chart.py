#!/usr/bin/env python3
"""Draw the overheads at one thread per core, from `benches/run --json`, as an SVG on the output."""

import argparse
import json
import math
from html import escape
from pathlib import Path

import table

COLOURS = {"gcc": "#1f6fb2", "clang": "#e08a1e"}
TICKS = [0.5, 1, 2, 4, 8, 16, 32]
LEFT, TOP, DOUBLING, ROW, BAR = 110, 52, 90, 30, 11


def position(ratio: float) -> float:
    """Return where a ratio lies on the logarithmic axis."""
    return LEFT + DOUBLING * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0])


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = "#222") -> str:
    """Return a label."""
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}"'
    return f"<text {place}>{escape(content)}</text>"


def read_ratios(file: Path) -> dict[str, dict[str, float]]:
    """Return the best peer's time over Onward's, by row and compiler."""
    ratios: dict[str, dict[str, float]] = {}
    for record in json.loads(file.read_text()):
        if (record["suite"], record["mode"]) == ("overheads", "1x"):
            peers = [name for name in record["nanoseconds"] if name != "onward"]
            ratio = table.ratio(record["nanoseconds"], peers, "onward")
            ratios.setdefault(record["row"], {})[record["compiler"]] = ratio
    return ratios


def draw(ratios: dict[str, dict[str, float]]) -> list[str]:
    """Return the lines of a chart whose bars start at a ratio of one."""
    bottom, width = TOP + ROW * len(ratios), position(TICKS[-1]) + 50
    size = f'viewBox="0 0 {width:.0f} {bottom + 26}" width="{width:.0f}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 18, "The best peer's time over Onward's, at one thread per core"),
    ]
    for index, (compiler, colour) in enumerate(COLOURS.items()):
        lines.append(text(LEFT + 130 * index, 38, f"■ built by {compiler}", colour=colour))
    for tick in TICKS:
        shade = "#222" if tick == 1 else "#ddd"
        lines.append(f'<path d="M{position(tick):.0f} {TOP}V{bottom}" stroke="{shade}"/>')
        lines.append(text(position(tick), bottom + 16, f"{tick:g}", "middle"))
    for index, (row, by_compiler) in enumerate(ratios.items()):
        lines.append(text(LEFT - 10, TOP + ROW * index + 19, row, "end"))
        for place, (compiler, ratio) in enumerate(by_compiler.items()):
            y = TOP + ROW * index + 4 + BAR * place
            start, end = sorted([position(1), position(ratio)])
            box = f'x="{start:.0f}" y="{y}" width="{end - start:.0f}" height="{BAR - 1}"'
            lines.append(f'<rect {box} fill="{COLOURS[compiler]}"/>')
            lines.append(text(end + 4, y + BAR - 2, f"{ratio:.1f}"))
    return [*lines, "</svg>"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timings", type=Path)
    print("\n".join(draw(read_ratios(parser.parse_args().timings))))
