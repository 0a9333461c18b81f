"""Every feature, through Python and the command line, at two sizes and beside its fastest peer."""

import argparse
import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import scipy.sparse as sp
from common import best_time, generated, mixed, timed
from sklearn.svm import LinearSVR

import svrtune
from svrtune import SVR, SVRCV
from svrtune.search.strategies import STRATEGIES

BOTH = (peers.sklearn_svr, peers.intelex_svr)


@dataclass
class Job:
    name: str
    ours: Callable
    peers: Sequence[Callable] = ()
    # Raises if our result is wrong. It is also given the first peer's, if there is a peer.
    check: Callable | None = None


def has_skill(new, truth, least=0.2):
    def check(model, *_):
        assert model.score(new, truth) > least

    return check


def agrees(ours, theirs, tolerance=0.03):
    np.testing.assert_allclose(ours, theirs, atol=tolerance)


def fit_jobs(n):
    X, y = generated(n)
    wide = np.hstack([X, X[:, :4] @ np.random.default_rng(0).normal(size=(4, 992))])
    sparse = sp.random_array((n, 20_000), density=0.002, rng=0, format="csr")

    def fit(name, rivals, rows, *weights, **params):
        def check(ours, theirs=None):
            if theirs is None:
                return has_skill(*generated(500, seed=1))(ours)
            return agrees(ours.predict(rows[:500]), theirs.predict(rows[:500]))

        ours, *theirs = (partial(make(**params).fit, rows, y, *weights) for make in (SVR, *rivals))
        return Job(f"SVR.fit, {name}", ours, theirs, check)

    for kernel in ("rbf", "poly"):
        yield fit(kernel, BOTH, X, kernel=kernel)
    yield fit("sigmoid", BOTH, X, kernel="sigmoid", gamma=0.005)  # convex, so there is one answer
    for kernel in ("matern32", "exponential", "laplacian", "matern32+laplacian", "tanimoto"):
        yield fit(kernel, [], X, kernel=kernel)
    line = partial(LinearSVR(epsilon=0.1, random_state=0).fit, X, y)
    yield replace(fit("linear", [], X, kernel="linear"), peers=[line], check=lines_agree)
    yield fit("weights", BOTH, X, np.linspace(0.1, 3, n))
    yield fit("1,000 columns", BOTH[1:], wide)
    yield fit("sparse", BOTH[:1], sparse)
    yield fit("200 landmarks", [], X, max_support_vectors=200)
    model, rival = SVR().fit(X, y), peers.intelex_svr().fit(X, y)
    for rows in (10_000, 1):
        ours, theirs = (partial(m.predict, generated(rows, seed=1)[0]) for m in (model, rival))
        yield Job(f"SVR.predict, {rows:,}", ours, [theirs], agrees)


def lines_agree(ours, theirs):
    agrees(ours.coef_[0], theirs.coef_)


def search_jobs(n):
    """On a frame with text and gaps, unless the name says otherwise."""
    (X, y), skill = mixed(n), has_skill(*mixed(500, seed=1), least=0.5)
    plain = partial(SVRCV().fit, *generated(n))
    yield Job("SVRCV.fit, array", plain, check=has_skill(*generated(500, seed=1), least=0.7))
    settings = {effort: {"effort": effort} for effort in ("quick", "normal", "thorough")}
    # Whole grids over three parameters are for small tables.
    settings |= {search: {"search": search, "C": 3.0} for search in STRATEGIES}
    for name, params in (settings | {"outer_cv=5": {"outer_cv": 5}}).items():
        yield Job(f"SVRCV.fit, {name}", partial(SVRCV(**params).fit, X, y), check=skill)


def model_jobs(n, folder):
    model, (new, truth) = SVRCV().fit(*mixed(n)), mixed(10_000, seed=1)
    expected = model.predict(new)

    def same(other):
        agrees(other.predict(new[:100]), expected[:100], 1e-9)

    def covers(bounds):
        agrees(np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])), 0.9, 0.04)

    for rows in (10_000, 100, 1):
        check = partial(agrees, theirs=expected[:rows], tolerance=1e-9)
        yield Job(f"SVRCV.predict, {rows:,}", partial(model.predict, new[:rows]), check=check)
    yield Job("predict_interval, 10,000", partial(model.predict_interval, new), check=covers)
    yield Job(
        "outside, 10,000", partial(model.outside, new), check=lambda f: agrees(f.mean(), 0.03)
    )
    yield Job("save", partial(model.save, folder / "m.svr"))
    yield Job("load", partial(svrtune.load, folder / "m.svr"), check=same)
    yield Job("pickle", lambda: pickle.loads(pickle.dumps(model)), check=same)
    yield Job("report", partial(model.report, folder / "r.html"))
    yield Job("export to ONNX", partial(model.export, folder / "m.onnx"))


def write_csv(path, rows):
    X, y = mixed(rows)
    X.assign(y=y.round(4)).to_csv(path, index=False)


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
        for job in itertools.chain(fit_jobs(n), search_jobs(n), model_jobs(n, folder)):
            peak = peak_megabytes(job.ours)  # and a warm-up
            result, t = best_time(job.ours, seconds=0.1)
            theirs = [best_time(peer, seconds=0.2) for peer in job.peers]
            if job.check is not None:
                job.check(result, *(answer for answer, _ in theirs[:1]))
            speed = f"{min(seconds for _, seconds in theirs) / t:.1f}×" if theirs else ""
            rows.setdefault(job.name, []).append((t, speed, peak))
    for name, ((small, a, _), (large, b, peak)) in rows.items():
        cells = [name, milliseconds(small), a, milliseconds(large), b, f"{large / small:.0f}×"]
        print(f"| {' | '.join(cells)} | {peak:.0f} |")


def growth_table():
    def levels(count):
        (X, y), codes = mixed(20_000), np.random.default_rng(0).integers(count, size=20_000)
        return X.assign(kind=[f"k{code}" for code in codes]), y + np.cos(codes)

    cases = {
        "columns of numbers, 2,000 rows": lambda count: generated(2000, count),
        "a tenth as many text columns, 2,000 rows": lambda count: mixed(2000, texts=count // 10),
        "levels of one category, 20,000 rows": levels,
    }
    print("\n| `SVRCV().fit`, then `predict` of 1,000 rows | 30 | 300 | 3,000 |")
    print("| --- |" + " ---: |" * 3)
    for name, make in cases.items():
        cells = []
        for X, y in map(make, (30, 300, 3000)):
            model, fit = timed(SVRCV().fit, X, y)
            predicted, predict = best_time(model.predict, X[:1000], seconds=0.1)
            assert np.std(predicted - y[:1000]) < np.std(y)
            cells.append(f"{fit:.1f} s, {milliseconds(predict)}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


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
    written = pd.read_csv(folder / "out.csv")
    model = svrtune.load(folder / f"{sizes[1]}.svr")
    agrees(written["prediction"], model.predict(written), 1e-4)
    cold = partial(
        seconds,
        lines[0].format(*sizes[:1] * 2),
        env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")},
    )
    print(f"\nThe first fit ever takes {timed(cold)[1]:.0f} s.")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", type=int, default=800, help="the small size in Python")
    arguments.add_argument("--only", choices=["python", "growth", "commands"])
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.only in (None, "python"):
            python_table((args.rows, 10 * args.rows), Path(folder))
        if args.only in (None, "growth"):
            growth_table()
        if args.only in (None, "commands"):
            command_table((100, 1000), Path(folder))


if __name__ == "__main__":
    main()
