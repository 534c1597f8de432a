"""PSNR against splat count, as an SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

_WIDTH, _HEIGHT = 720, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 700, 40, 330


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]  # splats, dB
    colour: str
    line: bool = True
    dots: bool = True


def short_count(count: float) -> str:
    return f"{count / 1e6:.3g}M" if count >= 999_500 else f"{count / 1e3:.3g}k" if count >= 1000 else f"{count:.0f}"


def quality_plot(series: Sequence[Series]) -> str:
    series = [each for each in series if each.points]
    counts, decibels = np.array([point for each in series for point in each.points]).T
    across, down = np.log10([counts.min() / 1.3, counts.max() * 1.3]), [decibels.min() - 1, decibels.max() + 1]

    def x(count: float) -> str:
        return f"{np.interp(math.log10(count), across, [_LEFT, _RIGHT]):.1f}"

    def y(value: float) -> str:
        return f"{np.interp(value, down, [_BOTTOM, _TOP]):.1f}"

    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>']
    for count in (digit * 10**power for power in range(10) for digit in (1, 2, 5)):
        if across[0] <= math.log10(count) <= across[1]:
            parts.append(f'<path d="M{x(count)} {_TOP}V{_BOTTOM}" stroke="#e4e4e4"/>')
            parts.append(f'<text x="{x(count)}" y="{_BOTTOM + 18}" text-anchor="middle">{short_count(count)}</text>')
    step = next(step for step in (1, 2, 5, 10, 50) if down[1] - down[0] <= 10 * step)
    for value in range(math.ceil(down[0] / step) * step, math.floor(down[1]) + 1, step):
        parts.append(f'<path d="M{_LEFT} {y(value)}H{_RIGHT}" stroke="#e4e4e4"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y(value)}" dy="4" text-anchor="end">{value} dB</text>')
    parts.append(f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 10}" text-anchor="middle">Splats</text>')
    legend = _LEFT
    for name, points, colour, line, dots in series:
        places = [(x(count), y(value)) for count, value in sorted(points)]
        if line:
            path, dashes = " ".join(map(",".join, places)), "none" if dots else "6 4"
            parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-dasharray="{dashes}"/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="{3 if line else 5}" fill="{colour}"/>' for a, b in places if dots]
        parts.append(f'<text x="{legend}" y="24" fill="{colour}">● {escape(name)}</text>')
        legend += 7 * len(name) + 30
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif"'
    return "\n".join([f'{opening} font-size="12" fill="#444">', *parts, "</svg>"])
