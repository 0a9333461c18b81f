"""How much memory a job may use."""

import contextlib
import functools
import re
import time
from collections.abc import Iterator
from pathlib import Path

from svrtune._utils.errors import InputError
from svrtune._utils.threads import share_of_machine

LEAST_MEMORY = 2**22
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
# For cgroups 2 and 1: the folder, the limit and the use.
_CGROUP_FILES = {
    "": ("", "memory.max", "memory.current"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
}


def _limits(root: Path, membership: Path) -> Iterator[tuple[int, int]]:
    """The limit and the use of this process's cgroup, and of each one above it."""
    lines = membership.read_text().splitlines() if membership.exists() else []
    for _, controller, own in (line.split(":", 2) for line in lines):
        if controller in _CGROUP_FILES:
            folder, limit, used = _CGROUP_FILES[controller]
            for group in (path := Path(own.lstrip("/")), *path.parents):
                with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                    place = root / folder / group
                    yield int((place / limit).read_text()), int((place / used).read_text())


def available_memory(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """Bytes that this process can still take, within the limits of a container or a job."""
    import psutil

    # Usage counts the page cache, which the kernel gives back on demand.
    left = (max(limit - used, limit // 4) for limit, used in _limits(root, membership))
    return min([int(psutil.virtual_memory().available), *left])


@functools.lru_cache(1)
def _available_at(second: int) -> int:
    """Asking takes a third of a small fit's time, so an answer serves for a second."""
    return int(available_memory() * share_of_machine())


def memory_bytes(limit: float | str | None) -> int:
    """`memory_limit` in bytes: a number of bytes, a text such as "2GB", or None.

    None takes between a third and two thirds of what is available.
    """
    if limit is None:
        # A power of two, so that small changes in free memory do not change the solver's path.
        return max(
            1 << (_available_at(int(time.monotonic())) * 2 // 3).bit_length() >> 1, LEAST_MEMORY
        )
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*([kmgt]?)i?b?\s*", str(limit).lower())
    if match is None or float(match[1]) * _UNITS[match[2]] < LEAST_MEMORY:
        raise InputError(
            f"memory_limit must be at least 4MB, in bytes or as text such as '500MB' or '2GB'; "
            f"got {limit!r}"
        )
    return int(float(match[1]) * _UNITS[match[2]])
