"""The contact sheet of a search. Pillow draws it, since Matplotlib is slow to load."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from reidlib.data.frames import Frames
from reidlib.data.images import resize
from reidlib.errors import ReidError
from reidlib.files import SOFTWARE, atomic

ROWS, FRAMES = 50, 8  # the most matches on a sheet, and the most frames of each
HEIGHT, WIDTH, GAP, CAPTION = 128, 64, 4, 24
BAR, VERDICTS = 18, {True: ("✓ right", "#117733"), False: ("✗ wrong", "#B2182B")}
MARK = f"{SOFTWARE} contact sheet"


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name stays one line of plain text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def draw_sheet(probe: np.ndarray, rows: Sequence[tuple[str, str, Frames]]) -> Image.Image:
    """The probe, and to its right a (title, remark, frames) row for each match, with evenly spaced frames."""
    left, across, down = WIDTH + 8 * GAP, WIDTH + GAP, CAPTION + HEIGHT + GAP
    sheet = Image.new("RGB", (left + FRAMES * across + GAP, len(rows) * down + GAP), "white")
    draw, font = ImageDraw.Draw(sheet), _font()

    def paste(image: np.ndarray, x: int, y: int) -> None:
        sheet.paste(Image.fromarray(resize(image, (HEIGHT, WIDTH))), (x, y + CAPTION))

    draw.text((2 * GAP, 6), "probe", "black", font)
    paste(probe, 2 * GAP, 0)
    for k, (title, remark, frames) in enumerate(rows):
        room = FRAMES * across - font.getlength(remark) - 4 * GAP
        draw.text((left, k * down + 6), _shortened(printable(title), font, room), "black", font)
        draw.text((sheet.width - 2 * GAP, k * down + 6), remark, "dimgrey", font, anchor="ra")
        chosen = np.unique(np.linspace(0, len(frames) - 1, FRAMES).round().astype(int))
        for j, image in enumerate(frames.images(chosen.tolist())):
            paste(image, left + j * across, k * down)
    return sheet


def draw_rankings(rows: Sequence[tuple[str, np.ndarray, Sequence[tuple[np.ndarray, bool]]]]) -> Image.Image:
    """Rows of (title, query, matches). A bar under each match says whether it is right."""
    left, across, down = WIDTH + 6 * GAP, WIDTH + GAP, CAPTION + HEIGHT + BAR + GAP
    sheet = Image.new("RGB", (left + 10 * across + GAP, len(rows) * down + GAP), "white")
    draw, font = ImageDraw.Draw(sheet), _font()
    for k, (title, query, matches) in enumerate(rows):
        draw.text(
            (GAP, k * down + 6), _shortened(printable(title), font, sheet.width - 2 * GAP), "black", font
        )
        tiles = [(GAP, query, "query", "dimgrey")]
        tiles += [(left + j * across, image, *VERDICTS[right]) for j, (image, right) in enumerate(matches)]
        for x, image, word, colour in tiles:
            sheet.paste(Image.fromarray(resize(image, (HEIGHT, WIDTH))), (x, k * down + CAPTION))
            y = k * down + CAPTION + HEIGHT
            draw.rectangle((x, y, x + WIDTH - 1, y + BAR - 1), colour)
            draw.text((x + WIDTH / 2, y + BAR / 2), word, "white", font, anchor="mm")
    return sheet


def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu Sans. Pillow's own font has no accents."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", 13)


def _shortened(text: str, font: ImageFont.FreeTypeFont, room: float) -> str:
    """Keep the rank at the start and the end of the name, which differs most."""
    while font.getlength(text) > room:
        text = f"{text[:8]}…{text[10:]}"
    return text


def default_path(image: Path, gallery: Path) -> Path:
    """An unused name in `results/search`, or beside the gallery if that folder would be inside it."""
    folder = Path("results", "search")
    if _inside(folder, gallery):
        folder = Path(f"{gallery.resolve()}-matches")
    paths = (folder / f"{image.stem[:50]}-{number}.png" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def check_sheet_path(path: Path, gallery: Path | None) -> None:
    """Refuse a path in the gallery, or that of any file but an earlier sheet."""
    if path.suffix.lower() != ".png":
        raise ReidError(f"the contact sheet is a PNG; give a name that ends in .png, not {path}")
    if gallery and _inside(path, gallery):
        raise ReidError(f"{path} is in the gallery, where it would be searched; put the sheet elsewhere")
    if os.path.lexists(path) and not _is_sheet(path):
        raise ReidError(f"{path} exists and is not a contact sheet; choose another name")


def write_sheet(sheet: Image.Image, path: Path, gallery: Path | None) -> None:
    """Write a sheet, marked so that a later one may replace it."""
    check_sheet_path(path, gallery)
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", MARK)
    with atomic(path, private=True) as scratch:
        sheet.save(scratch, pnginfo=mark, compress_level=1)


def _inside(path: Path, gallery: Path) -> bool:
    return (path.parent.resolve() / path.name).is_relative_to(gallery.resolve())


def _is_sheet(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get("Software") == MARK
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
