"""Draws the first table of docs/performance.md, on standard input, as SVG."""

import html
import math
import sys
from itertools import dropwhile, takewhile

UNITS = {"µs": 1e-6, "ms": 1e-3, "s": 1.0}
LEFT, DECADE, LINE = 90, 110, 15


def x_of(seconds: float) -> float:
    return LEFT + DECADE * (math.log10(seconds) + 3)


def main() -> None:
    table = list(takewhile(lambda line: line.startswith("|"), dropwhile(lambda line: line[0] != "|", sys.stdin)))
    shapes, y = [], 25
    for line in table[2:]:
        title, program, time = (cell.strip() for cell in line.split("|")[1:4])
        if title:
            y += LINE + 8
            shapes.append(f'<text x="5" y="{y}" font-weight="bold">{html.escape(title.replace("`", ""))}</text>')
        y += LINE
        number, unit = time.split()[-2:]
        end = x_of(float(number) * UNITS[unit])
        colour = "#0a7ea4" if program == "Brine" else "#b5bcc4"
        shapes += [
            f'<text x="{LEFT - 6}" y="{y}" text-anchor="end">{program}</text>',
            f'<rect x="{LEFT}" y="{y - 10}" width="{end - LEFT:.0f}" height="11" fill="{colour}"/>',
            f'<text x="{end + 5:.0f}" y="{y}">{time}</text>',
        ]
    font = 'font-family="sans-serif" font-size="12"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{y + 12}" {font}>')
    print('<rect width="100%" height="100%" fill="white"/>')
    for power, label in enumerate(["1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s"]):
        x = LEFT + DECADE * power
        print(f'<path d="M{x} 22V{y + 5}" stroke="#e4e7ea"/><text x="{x}" y="16" text-anchor="middle">{label}</text>')
    print(*shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
