"""Time the library against its targets: `python benchmarks/speed.py [NAME]...`.

A case is a function `time_NAME` in any module of `cases/` that yields rows. A module's name selects all its
cases. The exit status is 1 if a target is missed.
"""

import argparse
import importlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import YARDSTICK_THEN, Row, yardstick
from threadpoolctl import threadpool_limits

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))  # some peers are the tests' references


def discover() -> Iterator[tuple[str, str, Callable[[], Iterator[Row]]]]:
    """The group, name and function of each case."""
    for path in sorted(HERE.glob("cases/*.py")):
        for name, case in vars(importlib.import_module(f"cases.{path.stem}")).items():
            if name.startswith("time_"):
                yield path.stem, name.removeprefix("time_"), case


def report(name: str, row: Row) -> bool:
    """Print a row of a Markdown table, and return whether it meets its target."""
    ratio = row.peer / row.ours
    costs = f"{row.ours:.3g} {row.unit} | {row.peer:.3g} {row.unit} ({row.against})"
    verdict = f"{ratio:.2f}x | {row.target:g}x | {'met' if ratio >= row.target else 'missed'}"
    print(f"| `{name}` | {row.work} | {costs} | {verdict} |", flush=True)
    return ratio >= row.target


def main() -> None:
    cases = list(discover())
    known = sorted({name for case in cases for name in case[:2]})
    parser = argparse.ArgumentParser(description="Time the library against its targets.")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    names = set(parser.parse_args().names or known)
    if unknown := names - set(known):
        parser.error(f"unknown case {min(unknown)!r}; choose from {', '.join(known)}")
    print("| Case | Work | Ours | Peer or limit | Ratio | Target | Verdict |", "|---" * 7 + "|", sep="\n")
    with threadpool_limits(1):
        met = [report(name, row) for group, name, case in cases if {group, name} & names for row in case()]
    if yardstick.cache_info().currsize:
        print(f"\nYardstick: {yardstick():.2f} s here, {YARDSTICK_THEN} s beside the peers.")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
