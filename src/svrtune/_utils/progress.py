"""What `verbose` shows: a live bar on a terminal, and plain lines anywhere else."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress(verbose: int) -> Iterator[Callable[[int], None]]:
    """A function to call with each number of candidates that has been evaluated."""
    if not verbose:
        yield lambda _: None
    elif not sys.stderr.isatty():
        yield (
            lambda count: (
                print(f"svrtune: {count} more candidates", file=sys.stderr) if count else None
            )
        )
    else:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = "Searching", BarColumn(), "{task.completed:.0f} candidates", TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda count: bar.advance(task, count)
