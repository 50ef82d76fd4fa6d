"""The TOML file beside a user's data, which settles what a reader cannot."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from reidlib.errors import ReidError

LEVELS = ("role", "camera", "person", "track", "*")
FORMS = {
    "step_frames": "`step_frames = [SHORTEST, LONGEST]`, each from 2 to 1000",
    "stills": "`stills = true`",
    "layout": f'`layout = "names"`, or the folders\' levels as in "camera/person", from {", ".join(LEVELS)}',
    "person_field": "`person_field = 1` for the first part of a name, or 0 for all of it",
    "distractors": '`distractors = ["0"]`',
    "ids_restart": "`ids_restart = true`",
    "queries_in_gallery": "`queries_in_gallery = true`",
}


@dataclass(frozen=True)
class Settings:
    """None leaves a matter to the reader. docs/own-data.md explains each."""

    file: Path
    step_frames: list[float] | None = None
    stills: bool | None = None
    layout: str | None = None
    person_field: int | None = None
    distractors: list[str | int] | None = None
    ids_restart: bool | None = None
    queries_in_gallery: bool = False

    def unsure(self, what: str, *readings: tuple[str, str]) -> ReidError:
        """The refusal of a reader that sees several `readings`, each with the setting that chooses it."""
        options = "; ".join(f"if {meaning}, write `{setting}`" for meaning, setting in readings)
        return ReidError(f"{what}. Choose in {self.file}: {options}")


def read_settings(data: Path) -> Settings:
    """From `reidlib.toml` in a folder, or from `list.toml` beside `list.csv`."""
    path = data / "reidlib.toml" if data.is_dir() else data.with_suffix(".toml")
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        cure = f"save it as UTF-8, with lines such as {FORMS['stills']}"
        raise ReidError(f"cannot read {path} ({error}); {cure}") from error
    for name, value in given.items():
        if not _suits(name, value):
            known = ", ".join(field.name for field in fields(Settings)[1:])
            cure = f"write {FORMS[name]}" if name in FORMS else f"choose from {known}"
            raise ReidError(f"cannot use {name} = {value!r} in {path}; {cure}")
    return Settings(path, **given)


def _suits(name: str, value: Any) -> bool:
    match name, value:
        case "stills" | "ids_restart" | "queries_in_gallery", bool():
            return True
        case "step_frames", [int() | float() as low, int() | float() as high]:
            return 2 <= low <= high <= 1000
        case "layout", str():
            named = [level for level in value.split("/") if level != "*"]
            return value == "names" or (set(named) <= set(LEVELS) and len(set(named)) == len(named))
        case "person_field", int():
            return value >= 0
        case "distractors", list():
            return all(isinstance(person, str | int) for person in value)
    return False
