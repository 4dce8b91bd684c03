"""Draws goodput and p99 against the offered load."""

import math
from html import escape

COLOURS = ["#2468b4", "#d9730d"]
TOP, BOTTOM, WIDTH = 64, 264, 350


def text(x, y, words, anchor="middle", colour="#333", size=12):
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}" '
            f'font-size="{size}">{escape(words)}</text>')


def panel(left, title, ticks, unit, figure, results):
    """`results` is {contender: {load: figures}}. A figure that is None has no point."""
    loads = sorted(next(iter(results.values())))

    def x(load):
        return left + WIDTH * math.log(load / loads[0]) / (math.log(loads[-1] / loads[0]) or 1)

    def y(value):
        return BOTTOM - (BOTTOM - TOP) * value / ticks[-1]

    shapes = [text(left, TOP - 14, title, "start", size=13),
              text(left + WIDTH / 2, BOTTOM + 36, "offered load, as a multiple of capacity")]
    for tick in ticks:
        shapes += [f'<path d="M{left} {y(tick):.0f}h{WIDTH}" stroke="#ddd"/>',
                   text(left - 8, y(tick) + 4, f"{tick}{unit}", "end")]
    shapes += [text(x(load), BOTTOM + 18, f"{load:g}x") for load in loads]
    for colour, by_load in zip(COLOURS, results.values()):
        points = [(round(x(load)), round(y(by_load[load][figure])))
                  for load in loads if by_load[load][figure] is not None]
        path = " ".join(f"{px},{py}" for px, py in points)
        shapes.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        shapes += [f'<circle cx="{px}" cy="{py}" r="3.5" fill="{colour}"/>' for px, py in points]
    return shapes


def draw(title, results):
    legend = [text(760 + 70 * index, 24, f"● {name}", "start", colour, 14)
              for index, (colour, name) in enumerate(zip(COLOURS, results))]
    return "\n".join([
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 314" font-family="sans-serif">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(16, 24, title, "start", size=16), *legend,
        *panel(60, "Goodput: pages served within 2 s, as a share of capacity",
               [0, 25, 50, 75, 100], "%", "goodput %", results),
        *panel(520, "p99 of the pages that were served",
               [0, 500, 1000, 1500, 2000], " ms", "p99 ms", results),
        "</svg>\n"])
