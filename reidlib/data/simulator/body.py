"""How a simulated person looks, and the strokes that draw them in mid-step."""

import math
from dataclasses import dataclass

import numpy as np

from reidlib.data.simulator.drawing import Paint, Point, Stroke, paint, stroke

BLACK, CHARCOAL, NAVY, DENIM = (34, 34, 38), (66, 66, 72), (42, 52, 84), (72, 96, 132)
GREY, WHITE, KHAKI, BROWN = (128, 128, 132), (212, 210, 204), (166, 148, 116), (98, 72, 54)
OLIVE, WINE, RED, SKY = (86, 96, 66), (112, 46, 56), (178, 58, 52), (134, 164, 196)
# A colour that is listed twice is worn twice as often.
TOPS = (BLACK, BLACK, CHARCOAL, CHARCOAL, NAVY, NAVY, GREY, GREY, WHITE, KHAKI, BROWN, OLIVE, WINE, RED, SKY)
TROUSERS = (BLACK, BLACK, CHARCOAL, NAVY, NAVY, DENIM, DENIM, GREY, KHAKI)
LEATHER = (BLACK, BLACK, BROWN, CHARCOAL, WHITE)
SKIN = ((228, 184, 158), (204, 156, 124), (164, 116, 84), (108, 74, 54))
HAIR = ((28, 24, 22), (28, 24, 22), (78, 54, 38), (170, 138, 88), (156, 154, 150))
BANDS = ((0, 0),) * 5 + ((0, 0.14), (0.2, 0), (0.16, 0.16))  # plain, hoops, stripes, checks


@dataclass(frozen=True)
class Look:
    """All that a person brings to every camera. Lengths are in pixels."""

    top: Paint
    forearm: Paint
    trousers: Paint
    shoes: Paint
    skin: Paint
    hair: Paint
    shirt: Paint | None  # shows under an open jacket, from the front only
    backpack: Paint | None
    handbag: Paint | None
    hair_length: float
    hem: float
    build: float
    stride: float  # the widest angle of a thigh, in radians


def pick(rng: np.random.Generator, palette: tuple[tuple[int, int, int], ...]) -> list[float]:
    """A shade near one colour of the palette."""
    return (rng.choice(palette) * rng.uniform(0.88, 1.12) + rng.uniform(-5, 5, 3)).tolist()


def dress(outfit: np.random.Generator, own: np.random.Generator) -> Look:
    """Draw the main clothes from `outfit`, which look-alikes share, and the details from `own`."""
    top = paint(pick(outfit, TOPS), pick(outfit, TOPS), BANDS[outfit.integers(len(BANDS))])
    skin, bag = paint(pick(own, SKIN)), own.random()
    return Look(
        top=top,
        forearm=skin if own.random() < 0.2 else top,
        trousers=paint(pick(outfit, TROUSERS)),
        shoes=paint(pick(own, LEATHER)),
        skin=skin,
        hair=paint(pick(own, HAIR)),
        shirt=paint(pick(own, TOPS)) if own.random() < 0.4 else None,
        backpack=paint(pick(own, TOPS)) if bag < 0.3 else None,
        handbag=paint(pick(own, LEATHER)) if bag > 0.75 else None,
        hair_length=own.choice((0, 0, 2, 11)),
        hem=own.uniform(63, 73),
        build=own.uniform(0.88, 1.2),
        stride=own.uniform(0.34, 0.44),
    )


def _joint(start: Point, length: float, angle: float, profile: float) -> Point:
    """The end of a bone that hangs `angle` forward of the vertical, foreshortened by the view."""
    return start[0] + length * math.sin(angle) * profile, start[1] + length * math.cos(angle)


def _leg(look: Look, x: float, phase: float, profile: float) -> list[Stroke]:
    swing, bend = look.stride * math.cos(phase), 0.35 * max(-math.sin(phase), 0) ** 2
    hip, b = (x, 68.0), look.build
    knee = _joint(hip, 25, swing + 0.05 + bend / 2, profile)
    ankle = _joint(knee, 25, swing - 0.08 - bend, profile)
    return [
        stroke((ankle[0], ankle[1] + 3), (ankle[0] + 6 * profile, ankle[1] + 4), (3, 2.2), look.shoes),
        stroke(knee, ankle, (4.6 * b, 3.3 * b), look.trousers, 0.5),
        stroke(hip, knee, (6.4 * b, 4.6 * b), look.trousers),
    ]


def _arm(look: Look, x: float, phase: float, profile: float, bag: Paint | None = None) -> list[Stroke]:
    swing, b = look.stride * math.cos(phase) * (0.3 if bag else 0.9), look.build
    elbow = _joint((x, 31), 18, swing - 0.05, profile)
    wrist = _joint(elbow, 15, swing + 0.25, profile)
    hand = (wrist[0], wrist[1] + 3)
    carried = [stroke((hand[0], hand[1] + 5), (hand[0], hand[1] + 15), (7, 8), bag, 0.25)] if bag else []
    return [
        *carried,
        stroke(wrist, hand, (2.2, 2.3), look.skin),
        stroke(elbow, wrist, (3.3 * b, 2.5 * b), look.forearm),
        stroke((x, 31), elbow, (4 * b, 3.3 * b), look.top),
    ]


def _trunk(look: Look, profile: float, front: float) -> list[Stroke]:
    half = look.build * (9 + 3 * abs(front))
    strokes = [stroke((0, 31), (0, look.hem - 2), (half, half * 0.95), look.top, 0.55)]
    if look.shirt and front > 0:
        x = half * profile * 0.7
        strokes.append(stroke((x * 0.7, 29), (x, look.hem - 3), (1 + 3 * front, 1 + 2 * front), look.shirt))
    if look.backpack:
        pack = stroke((-11 * profile, 36), (-12 * profile, 53), (6.5, 8), look.backpack, 0.7)
        strokes.insert(0 if front > 0 else 1, pack)
    return strokes


def _head(look: Look, profile: float, front: float) -> list[Stroke]:
    neck = stroke((0, 20), (0, 25), (2.8, 3), look.skin)
    hair = stroke((0, 12), (-2 * profile, 14 + look.hair_length), (6.8, 5.6), look.hair)
    face = stroke((2.4 * profile, 14), (2.6 * profile, 18), (4.8, 4.2), look.skin)
    return [neck, hair, face] if front > 0 else [neck, face, hair]


def pose(look: Look, phase: float, view: float) -> list[Stroke]:
    """The strokes of a walker centred on x = 0, far limbs first.

    `phase` grows by pi a step, and the legs are widest apart at its multiples. `view` is the heading in
    radians: 0 towards the camera, pi / 2 to the right, pi away.
    """
    profile, front = math.sin(view), math.cos(view)
    near = -math.copysign(look.build, profile) * front
    return [
        *_arm(look, -14 * near, phase, profile),
        *_leg(look, -5.5 * near, phase + math.pi, profile),
        *_leg(look, 5.5 * near, phase, profile),
        *_trunk(look, profile, front),
        *_head(look, profile, front),
        *_arm(look, 14 * near, phase + math.pi, profile, look.handbag),
    ]
