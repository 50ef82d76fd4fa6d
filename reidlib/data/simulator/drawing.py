"""A small rasteriser for the simulator.

Pixels come from integer and correctly rounded float arithmetic alone, so every build draws the same ones.
"""

from collections.abc import Sequence

import numpy as np

from reidlib.jit import compiled

HEIGHT, WIDTH = 128, 64

Point = tuple[float, float]
Paint = tuple[float, ...]
Stroke = tuple[float, ...]


def paint(colour: Sequence[float], second: Sequence[float] = (0, 0, 0), bands: Point = (0, 0)) -> Paint:
    """An RGB colour in 0..255, crossed by `bands` of a second one: so many a pixel along x and along y."""
    return (*map(float, colour), *map(float, second), *bands)


def stroke(start: Point, end: Point, radii: Point, fill: Paint, cap: float = 1.0) -> Stroke:
    """A tapering line between two (x, y) points. Its ends are round, or flatter if `cap` is below 1."""
    return (*start, *end, *radii, cap, *fill)


@compiled(error_model="numpy")
def _draw(canvas: np.ndarray, row: np.ndarray, relief: float) -> None:
    """Lay one antialiased stroke on a (3, height, width) canvas, darkened by `relief` at its rim."""
    x0, y0, x1, y1, r0, r1, cap = row[:7]
    dx, dy, reach = x1 - x0, y1 - y0, max(r0, r1) + 1
    inverse, squash = 1 / (dx * dx + dy * dy + 1e-9), 1 / (cap * cap) - 1
    length2 = dx * dx + dy * dy
    for y in range(max(int(min(y0, y1) - reach), 0), min(int(max(y0, y1) + reach) + 1, HEIGHT)):
        for x in range(max(int(min(x0, x1) - reach), 0), min(int(max(x0, x1) + reach) + 1, WIDTH)):
            along = ((x - x0) * dx + (y - y0) * dy) * inverse
            t = min(max(along, 0.0), 1.0)
            u, v, radius = x - x0 - t * dx, y - y0 - t * dy, r0 + t * (r1 - r0) + 0.5
            distance2 = u * u + v * v + (along - t) ** 2 * length2 * squash
            if distance2 < radius * radius:
                cover = min(radius - np.sqrt(distance2), 1.0)
                shade = 1 - relief * distance2 / (radius * radius)
                band = ((int(2 * row[13] * (u + 999)) & 1) + (int(2 * row[14] * (y - y0 + 999)) & 1)) / 2
                for c in range(3):
                    colour = shade * (row[7 + c] + band * (row[10 + c] - row[7 + c]))
                    canvas[c, y, x] += cover * (colour - canvas[c, y, x])


@compiled()
def _blur(canvas: np.ndarray, weight: float) -> None:
    """Give `weight` of each inner pixel to its two neighbours, along both axes in turn."""
    side, centre = np.float32(weight), np.float32(1 - 2 * weight)
    for c in range(3):
        plane = canvas[c]
        rows = plane.copy()
        for y in range(HEIGHT):
            for x in range(WIDTH - 2):
                rows[y, x + 1] = centre * plane[y, x + 1] + side * (plane[y, x] + plane[y, x + 2])
        for y in range(HEIGHT - 2):
            for x in range(WIDTH):
                plane[y + 1, x] = centre * rows[y + 1, x] + side * (rows[y, x] + rows[y + 2, x])


@compiled()
def render(
    strokes: np.ndarray, backdrop: np.ndarray, gain: np.ndarray, haze: float, blur: float, noise: np.ndarray
) -> np.ndarray:
    """Draw strokes in order over a backdrop, and photograph them as (height, width, 3) 8-bit RGB.

    `backdrop` and `gain` hold one RGB triple a row. `blur` is a variance in square pixels, at most 1.3.
    `noise` holds one value a pixel and channel.
    """
    canvas = np.empty((3, HEIGHT, WIDTH), np.float32)
    for c in range(3):
        for y in range(HEIGHT):
            canvas[c, y] = backdrop[y, c]
    for row in strokes:
        _draw(canvas, row, 0.25)
    for _ in range(2):
        _blur(canvas, blur / 4)
    image = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    for y in range(HEIGHT):
        for x in range(WIDTH):
            for c in range(3):
                value = canvas[c, y, x] * gain[y, c] + haze + noise[y, x, c] / 32
                image[y, x, c] = min(max(value, 0.0), 255.0)
    return image
