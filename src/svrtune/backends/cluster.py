"""Chains on a Dask cluster, one task each.

The table travels once to each worker, in a plugin, so that a worker which joins or restarts gets
it too. Workers build their own presentations and kernel matrices from it. A task carries only
vectors, so one that is lost with its worker is simply run again.
"""

import contextlib
import functools
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from svrtune._utils.arrays import Matrix
from svrtune._utils.errors import InputError, needs_extra
from svrtune._utils.resources import Workers, working
from svrtune.backends.chain import Backend, Chain, Data, Outcome, hardest_first
from svrtune.backends.threads import ThreadBackend

with needs_extra("dask"):
    import distributed

_KEPT_VIEWS = 12


class _Table(distributed.WorkerPlugin):  # type: ignore[misc]
    def __init__(self, X: Matrix) -> None:
        self.X = X

    def setup(self, worker: Any) -> None:
        self.threads = threading.local()  # a back end serves one batch at a time

    def run(self, chain: Chain, view: str, memory: int) -> list[Outcome]:
        mine = vars(self.threads)
        views: dict[str, Data] = mine.setdefault("views", {})
        data = views.pop(view, None) or replace(
            chain.data, points=chain.data.recipe(self.X)[0], train=[], test=[]
        )
        views[view] = data
        if len(views) > _KEPT_VIEWS:
            del views[next(iter(views))]
        data.train[:], data.test[:] = chain.data.train, chain.data.test
        if "backend" not in mine or mine["backend"].memory != memory:
            mine["backend"] = ThreadBackend(memory)
        with working(1) as workers:
            outcomes: list[Outcome] = mine["backend"].run([replace(chain, data=data)], workers)[0]
        return outcomes


def _run(chain: Chain, table: str, view: str, memory: int) -> list[Outcome]:
    plugin: _Table = distributed.get_worker().plugins[table]
    return plugin.run(chain, view, memory)


class ClusterBackend:
    def __init__(self, client: Any, table: str, memory: int) -> None:
        self.client, self.table, self.memory = client, table, memory
        self._views: dict[Data, str] = {}

    def _submit(self, chain: Chain, priority: int) -> Any:
        data, fold = chain.data, slice(chain.fold, chain.fold + 1)
        view = self._views.setdefault(data, uuid.uuid4().hex)
        light = replace(data, points=data.points[:0], train=data.train[fold], test=data.test[fold])
        # As a partial, so that Dask does not look inside the chain for tasks of its own.
        task = functools.partial(
            _run, replace(chain, data=light, fold=0), self.table, view, self.memory
        )
        return self.client.submit(
            task, key=f"chain-{uuid.uuid4().hex}", priority=priority, retries=2
        )

    def run(self, chains: Sequence[Chain], workers: Workers) -> list[list[Outcome]]:
        order = hardest_first(chains, range(len(chains)))
        futures = {i: self._submit(chains[i], -rank) for rank, i in enumerate(order)}
        try:
            while not all(future.done() for future in futures.values()):
                workers.check()
                with contextlib.suppress(TimeoutError):
                    distributed.wait(list(futures.values()), timeout=0.2)
            return list(self.client.gather([futures[i] for i in range(len(chains))]))
        finally:
            for future in futures.values():
                future.release()

    def release(self) -> None:
        self._views.clear()


@contextlib.contextmanager
def cluster(client: Any, X: Matrix) -> Iterator[Callable[[int], Backend]]:
    """Makes back ends, given their memory, for a client or a scheduler's address."""
    with contextlib.ExitStack() as stack:
        if isinstance(client, str):
            try:
                client = stack.enter_context(
                    distributed.Client(client, timeout=10, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach a Dask scheduler at {client}: {error}") from error
        if not isinstance(client, distributed.Client):
            raise InputError(
                f"client must be a Dask Client or a scheduler's address; got {client!r}"
            )
        table = f"svrtune-{uuid.uuid4().hex}"
        client.register_plugin(_Table(X), name=table)
        stack.callback(client.unregister_worker_plugin, table)
        yield functools.partial(ClusterBackend, client, table)
