"""Labels as text: one spelling, one order, and a line that counts them."""

import re
from collections.abc import Sequence
from unicodedata import normalize

NUMBER = re.compile(r"([0-9]+)")
NUMERIC_ID = re.compile(r"(?<![^ ])0*([0-9]+)(?:\.0)?$")


def clean(text: str) -> str:
    """One spelling of an id, whichever way its accents are stored and whatever spaces surround it."""
    return normalize("NFC", text.encode(errors="backslashreplace").decode().replace("\0", "").strip())


def padded(person: str) -> str:
    """An id that is a number, with at least four digits. A folder has 0001 where an array has 1."""
    return NUMERIC_ID.sub(lambda number: number[1].zfill(4), person)


def person_key(person: str) -> tuple[str, str]:
    """Sorts ids that are numbers by their value, and others as text."""
    return NUMERIC_ID.sub(lambda number: number[1].zfill(30), person), person


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts "frame2" before "Frame10"."""
    return [int(part) if i % 2 else part for i, part in enumerate(NUMBER.split(name.casefold()))], name


def counted(what: str, names: Sequence[str]) -> tuple[str, ...]:
    """A line with the number of `names` and the first few, or no line if there are none."""
    shown = ", ".join(repr(name) for name in names[:3]) + ", ..." * (len(names) > 3)
    return (f"{what}: {len(names)} ({shown})",) if names else ()
