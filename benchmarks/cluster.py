"""One search on one and on two single-threaded Dask workers, and what its tasks say of scaling."""

import argparse

import numpy as np
from common import generated, timed
from distributed import Client, LocalCluster, get_task_stream

from svrtune import SVRCV


def search(workers, X, y, **settings):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        SVRCV(outer_cv=5, client=client).fit(X[:600], y[:600])
        with get_task_stream(client) as stream:
            model, seconds = timed(SVRCV(client=client, n_jobs=1, **settings).fit, X, y)
    spans = [s for task in stream.data for s in task["startstops"] if s["action"] == "compute"]
    return (
        model.cv_results_["mean_test_score"],
        seconds,
        np.array([s["stop"] - s["start"] for s in spans]),
    )


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", type=int, default=5000)
    arguments.add_argument("--nested", action="store_true", help="and not the assessed default")
    args = arguments.parse_args()
    X, y = generated(args.rows)
    settings = {"search": "nested"} if args.nested else {"outer_cv": 5}
    (scores, one, tasks), (again, two, shared) = (search(k, X, y, **settings) for k in (1, 2))
    np.testing.assert_array_equal(scores, again)
    print(f"one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f}×")
    print(f"{len(tasks)} tasks: median {np.median(tasks):.2f} s, longest {tasks.max():.2f} s")
    print(f"in the tasks: {tasks.sum():.1f} s on one worker, {shared.sum():.1f} s on two")


if __name__ == "__main__":
    main()
