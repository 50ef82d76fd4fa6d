"""CPU time and peak memory of everything, at 70 people and at 3,000: `python benchmarks/scale.py [NAME]...`.

Each measurement runs in a process of its own, which is stopped at `--cap` CPU seconds. It needs Linux.
"""

import argparse
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits
from workloads import GROUPS, Case

from reidlib.errors import ReidError

SIZES = 70, 3000  # WARD's people, and ten times those of iLIDS-VID


def spent() -> float:
    """The CPU seconds of this process and of the commands that it has run."""
    return time.process_time() + sum(os.times()[2:4])


def timed(case: Case, people: int, cap: int) -> str:
    """Set the case up, then run it under the cap, which a command inherits."""
    work, factor = case(people)
    start, limit = spent(), int(time.process_time()) + cap + 1
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.RLIM_INFINITY))
    try:
        work()
    except ReidError as error:
        return f"over {cap} s" if spent() - start > 0.9 * cap else f"refused: {error}"  # the cap counts ticks
    seconds = factor * (spent() - start)
    return f"{seconds:,.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s" + " (scaled)" * (factor != 1)


def measure(case: Case, people: int, cap: int) -> str:
    """Two cells of the table: the time, and the largest resident memory of any one process."""
    result = Path("result.txt")
    result.unlink(missing_ok=True)
    if not (child := os.fork()):
        try:
            result.write_text(timed(case, people, cap))
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    stopped = f"over {cap} s" if os.waitstatus_to_exitcode(status) == -signal.SIGXCPU else "failed"
    return f"{result.read_text() if result.exists() else stopped} | {usage.ru_maxrss * 1024 / 1e9:.1f} GB"


def main() -> None:
    known = [*GROUPS, *(name for cases in GROUPS.values() for name in cases)]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--people", type=int, nargs="+", default=SIZES, help="the sizes; half of each trains")
    parser.add_argument("--cap", type=int, default=7200, help="CPU seconds for one measurement")
    options = parser.parse_args()
    names = set(options.names or known)
    if unknown := names - set(known):
        parser.error(f"unknown case {min(unknown)!r}; choose from {', '.join(known)}")
    print("| Case |", *(f"{people:,} people | Memory |" for people in options.people))
    print("|---" * (1 + 2 * len(options.people)) + "|", flush=True)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        os.chdir(folder)
        os.environ.update(OPENBLAS_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")
        for group, cases in GROUPS.items():
            for name, case in cases.items():
                if {group, name} & names:
                    cells = [f"{measure(case, people, options.cap)} |" for people in options.people]
                    print(f"| `{name}` |", *cells, flush=True)


if __name__ == "__main__":
    main()
