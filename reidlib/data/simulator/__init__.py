"""A seeded simulator of people who walk past cameras, with a known step period.

What makes matching hard comes at four levels. People wear dull clothes, and some dress alike. Each camera
has its own light, view, blur and scenery. Each pass has its own exposure, tint, heading, backdrop, clutter
and obstacles. Each frame has its own crop and noise.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.data.dataset import Dataset, Tracklet
from reidlib.data.simulator import body, drawing
from reidlib.data.simulator.drawing import HEIGHT, WIDTH, paint, stroke
from reidlib.errors import ReidError

STEP_FRAMES = (7.0, 14.0)  # the range to search; true periods lie between 8 and 12
LESSONS: dict[str, Any] = {"n_people": 120, "gap": 2.0}  # the data set "synthetic"; see notebook 11
DRIFT_FRAMES = 60  # the period of the slow change in light and crop within a pass
SCENERY = ((150, 146, 138), (118, 120, 126), (160, 140, 118), (104, 120, 96), (138, 108, 96), (176, 178, 182))
OUTFIT, PERSON, CAMERA, PASS, GAIT, LENGTH, FRAME, DRIFT = range(8)  # independent random streams


def _rng(seed: int, stream: int, person: int = 0, camera: int = 0, index: int = 0) -> np.random.Generator:
    return np.random.default_rng((stream, person, camera, index, seed))


@cache
def _source() -> bytes:
    """The code that decides the pixels."""
    return b"".join(Path(file).read_bytes() for file in (__file__, drawing.__file__, body.__file__))


def _look(seed: int, person: int) -> body.Look:
    """Of every five people, the last wears the same top and trousers as the one before."""
    return body.dress(_rng(seed, OUTFIT, person - (person % 5 == 0)), _rng(seed, PERSON, person))


@dataclass(frozen=True)
class Scene:
    """One pass in front of one camera. `clutter` and `obstacles` are strokes behind and before the walker."""

    view: float
    gain: np.ndarray
    haze: float
    blur: float
    scale: float
    shift: float
    backdrop: np.ndarray
    clutter: np.ndarray
    obstacles: np.ndarray


def _things(rng: np.random.Generator, count: int, ground: float, tallest: float) -> np.ndarray:
    """Posts, doors and cases that stand on row `ground`, along a strip three crops wide."""
    rows = []
    for x, radius, height in rng.uniform((0, 2, 20), (3 * WIDTH, 12, tallest), (count, 3)):
        fill = paint(body.pick(rng, SCENERY * 2 + body.TROUSERS))
        rows.append(stroke((x, ground - height), (x, ground), (radius, radius), fill, 0.3))
    return np.array(rows)


def _scene(seed: int, person: int, camera: int, gap: float) -> Scene:
    """Odd cameras are warm and see people from the front; even ones are cool, dim and see their backs."""
    fixed, own = _rng(seed, CAMERA, camera=camera), _rng(seed, PASS, person, camera)
    odd = camera % 2
    cast = np.array((1.12, 1.02, 0.88) if odd else (0.8, 0.88, 0.98)) ** gap * fixed.uniform(0.96, 1.04, 3)
    light = cast * own.uniform(0.7, 1.25) * (1 + own.uniform(-0.07, 0.07) * np.array((1, 0, -1)))
    rows, horizon = np.arange(HEIGHT)[:, None], own.uniform(45, 80)
    walls, floors = ([body.pick(fixed, SCENERY) for _ in range(3)] for _ in range(2))
    wall, floor = (own.choice(shades) * own.uniform(0.7, 1.2) for shades in (walls, floors))
    return Scene(
        view=(1.0 if odd else -2.0) + fixed.uniform(-0.1, 0.1) + own.uniform(-0.2, 0.2),
        gain=light * (1 + own.uniform(-0.3, 0.3) * (rows / HEIGHT - 0.5)),
        haze=(2 if odd else 2 + 10 * gap) + fixed.uniform(0, 4),
        blur=(0.3 if odd else 0.3 + 0.6 * min(gap, 1)) + fixed.uniform(0, 0.4),
        scale=own.uniform(0.9, 1.02),
        shift=own.uniform(-3, 3),
        backdrop=np.where(rows < horizon, wall, floor),
        clutter=_things(own, 5, horizon + 2, 90),
        obstacles=_things(own, 1, HEIGHT, 60)[: int(own.random() < 0.6)],
    )


def _scroll(strokes: np.ndarray, distance: float) -> np.ndarray:
    """Slide upright strokes along their strip, which wraps round out of sight."""
    moved = strokes.copy()
    moved[:, 0] = moved[:, 2] = (strokes[:, 0] - distance) % (3 * WIDTH) - WIDTH
    return moved


@dataclass(frozen=True)
class SimulatedFrames:
    """The first `length` frames, 128x64, of one person in one camera. Both are numbered from 1.

    A frame depends only on the seed, the person, the camera and its own index.
    """

    seed: int
    person: int
    camera: int
    length: int
    gap: float = 1.0
    drift: float = 0.0

    def __len__(self) -> int:
        return self.length

    @cached_property
    def period(self) -> float:
        """The frames that one step takes."""
        return _rng(self.seed, GAIT, self.person).uniform(8.5, 11.5) + self._pace[0] - 0.5

    @cached_property
    def offset(self) -> float:
        """The legs are widest apart, and still, at the times `offset + k * period`."""
        return self._pace[1] * self.period

    @cached_property
    def _pace(self) -> list[float]:
        return _rng(self.seed, GAIT, self.person, self.camera).random(2).tolist()

    @cached_property
    def _drift_phases(self) -> np.ndarray:
        return _rng(self.seed, DRIFT, self.person, self.camera).uniform(0, 2 * math.pi, 3)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        look, scene = _look(self.seed, self.person), _scene(self.seed, self.person, self.camera, self.gap)
        return (self._frame(look, scene, range(self.length)[index]) for index in indices)

    def digest(self) -> str:
        return hashlib.sha256(_source() + repr(self).encode()).hexdigest()

    def _frame(self, look: body.Look, scene: Scene, index: int) -> np.ndarray:
        rng = _rng(self.seed, FRAME, self.person, self.camera, index)
        dx, dy, flicker = rng.uniform(-1, 1, 3)
        exposure, tint, sway = self.drift * np.sin(2 * math.pi * index / DRIFT_FRAMES + self._drift_phases)
        phase = math.pi * (index - self.offset) / self.period
        walker = np.array(body.pose(look, phase, scene.view))
        walker[:, :6] *= scene.scale
        walker[:, 0:4:2] += WIDTH / 2 + scene.shift + 0.4 * dx + 4 * sway
        walker[:, 1:4:2] += HEIGHT * (1 - scene.scale) / 2 + 0.6 * dy + math.cos(2 * phase)
        travelled = 1.2 * index * math.sin(scene.view)
        strokes = np.vstack([_scroll(scene.clutter, travelled), walker, _scroll(scene.obstacles, travelled)])
        strokes[:, :6] = np.round(strokes[:, :6] * 64) / 64  # the last bit of a sine differs between builds
        noise = rng.bit_generator.random_raw(HEIGHT * WIDTH * 3 // 8).view(np.int8).reshape(HEIGHT, WIDTH, 3)
        gain = (
            scene.gain * (1 + 0.01 * flicker) * np.exp(0.25 * exposure + 0.08 * tint * np.array((1, 0, -1)))
        )
        return drawing.render(strokes, scene.backdrop, gain, scene.haze, scene.blur, noise)


def simulated_tracklet(
    seed: int, person: int, camera: int, length: int, gap: float = 1.0, drift: float = 0.0
) -> Tracklet:
    """One person's pass in front of one camera, of any length."""
    frames = SimulatedFrames(seed, person, camera, length, gap, drift)
    return Tracklet(f"cam{camera}/{person:03d}", f"{person:03d}", str(camera), frames)


def simulate(
    n_people: int = 60,
    n_cameras: int = 2,
    n_frames: tuple[int, int] = (24, 48),
    seed: int = 0,
    *,
    gap: float = 1.0,
    drift: float = 0.0,
) -> Dataset:
    """Simulate people who each pass every camera once.

    Parameters
    ----------
    n_people, n_cameras : int
        At least 1 and 2.
    n_frames : tuple of int
        The fewest and most frames of a pass.
    seed : int
        Of everything that is drawn.
    gap : float
        From 0 to 5: how much the cameras differ in light and haze, and up to 1 in blur.
    drift : float
        From 0 to 5: a slow change of light and crop within each pass, which makes its cycles differ.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> simulate(n_people=3, n_frames=(5, 5))
    Dataset('synthetic': 6 tracklets, 30 frames)
    """
    if n_people < 1 or n_cameras < 2:
        raise ReidError(f"cannot simulate {n_people} people in {n_cameras} cameras; ask for at least 1 in 2")
    if not 1 <= n_frames[0] <= n_frames[1]:
        raise ReidError(f"n_frames is {n_frames}; give (fewest, most) with 1 <= fewest <= most")
    if seed < 0:
        raise ReidError(f"the seed is {seed}; give 0 or more")
    if not (0 <= gap <= 5 and 0 <= drift <= 5):
        raise ReidError(f"gap is {gap} and drift {drift}; give each a value from 0 to 5")
    tracklets = tuple(
        simulated_tracklet(
            seed, p, c, int(_rng(seed, LENGTH, p, c).integers(*n_frames, endpoint=True)), gap, drift
        )
        for c in range(1, n_cameras + 1)
        for p in range(1, n_people + 1)
    )
    return Dataset("synthetic", tracklets, ("1", "2"), STEP_FRAMES, synthetic=True)
