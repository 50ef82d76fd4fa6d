"""How much memory this process can still use."""

from contextlib import suppress
from pathlib import Path

import psutil

CONTROL_GROUPS = Path("/sys/fs/cgroup")
# For each version of Linux's control groups: the folder, the limit, and the memory that cannot be reclaimed.
VERSIONS = {"": ("", "memory.max", "anon"), "memory": ("memory", "memory.limit_in_bytes", "total_rss")}


def available() -> int:
    """In bytes: the machine's free memory, or less under a container, a batch job or `ulimit -v`."""
    room = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    with suppress(OSError):
        room += _room_in_groups(Path("/proc/self/cgroup").read_text())
    return max(0, min(room))


def _room_in_groups(memberships: str) -> list[int]:
    """What is left under each limit on this process's control group and the groups above it."""
    room = []
    for _, controller, group in (line.split(":", 2) for line in memberships.splitlines()):
        if controller in VERSIONS:
            root, limit, used = VERSIONS[controller]
            for name in (inner := Path(group.lstrip("/")), *inner.parents):
                with suppress(OSError, ValueError, KeyError):  # no such group here, or no limit
                    folder = CONTROL_GROUPS / root / name
                    usage = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                    room.append(int((folder / limit).read_text()) - int(usage[used]))
    return room


def size_text(size: float) -> str:
    """Bytes for reading, such as "3.2 GB"."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
