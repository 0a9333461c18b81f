"""How much memory a job may use."""

import contextlib
import functools
import re
import time
from pathlib import Path

from svrtune._utils.errors import InputError

LEAST_MEMORY = 2**22
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_CGROUP_FILES = (
    ("memory.max", "memory.current"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
)


def available_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Bytes that this process can still take, within its container's limit if it has one."""
    import psutil

    free = int(psutil.virtual_memory().available)
    for limit_file, used_file in _CGROUP_FILES:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            limit = int((cgroup / limit_file).read_text())
            # Usage counts the page cache, which the kernel gives back on demand.
            free = min(free, max(limit - int((cgroup / used_file).read_text()), limit // 4))
    return free


@functools.lru_cache(1)
def _available_at(second: int) -> int:
    """Asking takes a third of a small fit's time, so an answer serves for a second."""
    return available_memory()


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
