"""Every feature, through Python and the command line, at two sizes and beside its fastest peer."""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import scipy.sparse as sp
from common import best_time, generated, timed
from sklearn.svm import LinearSVR

import svrtune
from svrtune import SVR, SVRCV
from svrtune.export.onnx import write_onnx
from svrtune.search.strategies import STRATEGIES
from svrtune.table import values
from svrtune.table.files.reading import read_table
from svrtune.table.files.request import ReadOptions

BOTH = (peers.sklearn_svr, peers.intelex_svr)


def read(path):
    table = read_table(path, ReadOptions())
    return [values.numbers(table, j) for j in range(len(table.names))]


def python_jobs(n, folder):
    """Name, our job, and the peers' jobs."""
    (X, y), new = generated(n), generated(10_000, seed=1)[0]
    wide = np.hstack([X, X[:, :4] @ np.random.default_rng(0).normal(size=(4, 992))])
    sparse = sp.random_array((n, 20_000), density=0.002, rng=0, format="csr")

    def fit(name, rivals, *data, **params):
        ours = partial(SVR(**params).fit, *data)
        return f"SVR.fit, {name}", ours, [partial(make(**params).fit, *data) for make in rivals]

    for kernel in ("rbf", "poly", "sigmoid"):
        yield fit(kernel, BOTH, X, y, kernel=kernel)
    for kernel in ("matern32", "matern52", "exponential", "tanimoto"):
        yield fit(kernel, [], X, y, kernel=kernel)
    yield *fit("linear", [], X, y, kernel="linear")[:2], [partial(LinearSVR(epsilon=0.1).fit, X, y)]
    yield fit("weights", BOTH, X, y, np.linspace(0.1, 3, n))
    yield fit("1,000 columns", BOTH[1:], wide, y)
    yield fit("sparse", BOTH[:1], sparse, y)
    yield fit("200 landmarks", [], X, y, max_support_vectors=200)
    for search in ("auto", *STRATEGIES):
        # Whole grids over three parameters are for small tables.
        params = (
            {"C": 3.0} if search in ("nested", "grid", "sequential", "around_heuristic") else {}
        )
        yield f"SVRCV.fit, {search}", partial(SVRCV(search=search, **params).fit, X, y), []
    yield "SVRCV.fit, outer_cv=5", partial(SVRCV(outer_cv=5).fit, X, y), []
    model, plain, rival = SVRCV().fit(X, y), SVR().fit(X, y), peers.intelex_svr().fit(X, y)
    for rows in (10_000, 1):
        theirs = [partial(rival.predict, new[:rows])]
        yield f"SVR.predict, {rows:,}", partial(plain.predict, new[:rows]), theirs
        yield f"SVRCV.predict, {rows:,}", partial(model.predict, new[:rows]), theirs
    yield "predict_interval, 10,000", partial(model.predict_interval, new), []
    yield "outside, 10,000", partial(model.outside, new), []
    yield "save", partial(model.save, folder / "m.svr"), []
    yield "load", partial(svrtune.load, folder / "m.svr"), []
    yield "pickle", lambda: pickle.loads(pickle.dumps(model)), []
    yield "report", partial(model.report, folder / "r.html"), []
    yield "export to ONNX", partial(write_onnx, model.model_, folder / "m.onnx"), []
    write_csv(folder / "t.csv", 100 * n)
    yield (
        "read, 100 times the rows",
        partial(read, folder / "t.csv"),
        [partial(pd.read_csv, folder / "t.csv")],
    )


def write_csv(path, rows):
    X, y = generated(rows)
    pd.DataFrame(X, columns=list("abcdefgh")).assign(y=y).round(4).to_csv(path, index=False)


def peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def python_table(sizes, folder):
    print(f"| Python | {sizes[0]:,} rows | speed | {sizes[1]:,} rows | speed | growth | peak MB |")
    print("| --- |" + " ---: |" * 6)
    rows = {}
    for n in sizes:
        for name, ours, theirs in python_jobs(n, folder):
            peak = peak_megabytes(ours)  # and a warm-up
            t = best_time(ours, seconds=0.1)[1]
            peer = min((best_time(job, seconds=0.2)[1] for job in theirs), default=None)
            rows.setdefault(name, []).append((t, "" if peer is None else f"{peer / t:.1f}×", peak))
    for name, ((small, a, _), (large, b, peak)) in rows.items():
        cells = [name, milliseconds(small), a, milliseconds(large), b, f"{large / small:.0f}×"]
        print(f"| {' | '.join(cells)} | {peak:.0f} |")


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f} ms" if seconds > 0.01 else f"{seconds * 1e3:.2g} ms"


def command(folder, *arguments, env=None):
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, check=True
    )


def command_table(sizes, folder):
    def seconds(line, **options):
        return best_time(
            partial(command, folder, "-m", "svrtune", *line.split(), **options), seconds=2
        )[1]

    unit = best_time(partial(command, folder, "-c", "import sklearn.svm, pandas"), seconds=3)[1]
    print(
        f"\n| command, over {unit:.2f} s of importing | {sizes[0]:,} rows | {sizes[1]:,} rows "
        f"|\n| --- | ---: | ---: |"
    )
    for n in sizes:
        write_csv(folder / f"{n}.csv", n)
    lines = [
        "fit {}.csv -t y -o {}.svr",
        "fit {}.csv -t y --no-assess",
        "fit {}.csv -t y --no-assess --report r.html",
        "predict {}.svr {}.csv -o out.csv",
        "show {}.svr",
        "export {}.svr --onnx m.onnx",
    ]
    print(f"| `--help` | {seconds('--help') / unit:.2f} | |")
    for line in lines:
        ratios = " | ".join(f"{seconds(line.format(n, n)) / unit:.2f}" for n in sizes)
        print(f"| `{line.format('t', 'm')}` | {ratios} |", flush=True)
    cold = partial(
        seconds,
        lines[0].format(*sizes[:1] * 2),
        env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")},
    )
    print(f"\nThe first fit ever takes {timed(cold)[1]:.0f} s.")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", type=int, default=800, help="the small size in Python")
    arguments.add_argument("--only", choices=["python", "commands"])
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.only != "commands":
            python_table((args.rows, 10 * args.rows), Path(folder))
        if args.only != "python":
            command_table((100, 1000), Path(folder))


if __name__ == "__main__":
    main()
