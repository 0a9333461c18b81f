"""Threads and memory: what a job may use, and how it is stopped."""

import contextlib
import functools
import math
import numbers
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from svrtune._utils.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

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


def memory_bytes(limit: float | str | None) -> int:
    """`memory_limit` in bytes: a number of bytes, a text such as "2GB", or None.

    None takes between a third and two thirds of what is available.
    """
    if limit is None:
        # A power of two, so that small changes in free memory do not change the solver's path.
        return max(1 << (available_memory() * 2 // 3).bit_length() >> 1, LEAST_MEMORY)
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*([kmgt]?)i?b?\s*", str(limit).lower())
    if match is None or float(match[1]) * _UNITS[match[2]] < LEAST_MEMORY:
        raise InputError(
            f"memory_limit must be at least 4MB, in bytes or as text such as '500MB' or '2GB'; "
            f"got {limit!r}"
        )
    return int(float(match[1]) * _UNITS[match[2]])


@functools.cache
def _cores() -> int:
    import joblib  # knows about affinity masks and container quotas

    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean all cores, -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}")
    n_jobs = -1 if n_jobs is None else int(n_jobs)
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


class _SerialBlas:
    """Holds BLAS to one thread while any job runs. The setting is global, hence the count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limiter: Any = None

    @functools.cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limiter = self._controller.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limiter.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


class Device(Protocol):
    """An accelerator, standing in for the functions of these names in `gram` and `solver.smo`."""

    memory: int

    @property
    def weighted_sum(self) -> Callable[..., Any]: ...
    @property
    def block(self) -> Callable[..., Any]: ...
    @property
    def descend(self) -> Callable[..., int]: ...


class OutOfTime(Exception):
    """The workers' deadline has passed."""


@dataclass(frozen=True)
class Workers:
    """Runs tasks on threads. The default runs them one by one in the caller.

    The caller works too, and waits only for helpers that have started, so calls may be nested.
    """

    count: int = 1
    pool: ThreadPoolExecutor | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    deadline: float = math.inf  # on the clock of time.perf_counter
    device: Device | None = None

    def check(self) -> None:
        """Long tasks call this often, so that Ctrl-C in the main thread ends them too."""
        if self.stop.is_set():
            raise CancelledError
        if time.perf_counter() > self.deadline:
            raise OutOfTime

    def until(self, deadline: float) -> "Workers":
        return replace(self, deadline=deadline)

    def on_cpu(self) -> "Workers":
        return replace(self, device=None)

    def at_most(self, count: int) -> "Workers":
        return replace(self, count=max(1, min(self.count, count)))

    def map(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))
        failures: list[BaseException] = []

        def drain() -> None:
            try:
                for index in queue:
                    self.check()
                    results[index] = task(items[index])
            except BaseException as error:
                failures.append(error)
                if not isinstance(error, OutOfTime):  # which each thread sees for itself
                    self.stop.set()

        helpers = range(min(self.count, len(items)) - 1)
        futures = [self.pool.submit(drain) for _ in helpers] if self.pool else []
        drain()
        wait([future for future in futures if not future.cancel()])
        if failures:
            raise failures[0]
        return results


@contextlib.contextmanager
def working(n_jobs: int | None, device: Device | None = None) -> Iterator[Workers]:
    """Threads for one job. They have all ended when the block is left, however it is left."""
    count = thread_count(n_jobs)
    with _SERIAL_BLAS, ThreadPoolExecutor(max(1, count - 1), "svrtune") as pool:
        workers = Workers(count, pool, device=device)
        try:
            yield workers
        finally:
            workers.stop.set()
