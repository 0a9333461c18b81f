"""A 125-point grid with 10 folds, and two large fits, on the GPU beside this machine's CPU."""

import numpy as np
import peers
import wide
from common import parser, standardise, tables, timed
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid

from svrtune import SVR, SVRCV

FOLDS = KFold(10, shuffle=True, random_state=0)


def grid_row(X, y, share):
    """GridSearchCV gets a random `share` of the candidates, and its time is scaled up."""
    grid = {**peers.reference_grid(X.shape[1]), "epsilon": list(np.geomspace(0.01, 0.3, 5))}
    options = {"search": "grid", "scale": False, "cv": FOLDS, "scoring": peers.SCORE, **grid}
    (gpu, t), (cpu, cpu_t) = (timed(SVRCV(device=d, **options).fit, X, y) for d in ("cuda", "cpu"))
    cells = [{k: [v] for k, v in cell.items()} for cell in ParameterGrid(grid)]
    cells = [cells[i] for i in np.random.default_rng(0).permutation(125)[: round(125 * share)]]
    search = GridSearchCV(
        peers.sklearn_svr(), cells, cv=FOLDS, scoring=peers.SCORE, n_jobs=-1, refit=False
    )
    their_t = timed(search.fit, X, y)[1] / share
    worst = np.abs(
        gpu.cv_results_["mean_test_score"] / cpu.cv_results_["mean_test_score"] - 1
    ).max()
    print(
        f"grid, {len(y):,} rows: {t:.2f} s; {their_t / t:.0f}× GridSearchCV ({len(cells)} of 125 "
        f"candidates timed), {cpu_t / t:.1f}× the CPU path; losses within {worst:.2%}",
        flush=True,
    )


def fit_row(X, y):
    models = [SVR(device=device).fit(X[:9000], y[:9000]) for device in ("cuda", "cpu")]
    (gpu, t), (cpu, cpu_t) = (timed(model.fit, X, y) for model in models)
    difference = np.abs(gpu.predict(X[:2000]) - cpu.predict(X[:2000])).max()
    print(
        f"one fit, {len(y):,} × {X.shape[1]}: {t:.2f} s; {cpu_t / t:.1f}× the CPU path; "
        f"predictions within {difference:.3f}",
        flush=True,
    )


def main():
    import cupy

    found = tables(parser(__doc__).parse_args().data, ["kin8nm", "protein"])
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    X, y = map(standardise, found["kin8nm"])
    for device in ("cuda", "cpu"):
        SVRCV(search="grid", grid_size=2, device=device).fit(X[:300], y[:300])
    grid_row(X[:2000], y[:2000], 1.0)
    grid_row(X[:8000], y[:8000], 0.08)
    fit_row(*map(standardise, found["protein"]))
    X, y, _ = wide.table("embeddings", 50_000, 768, seed=1)
    fit_row(X.astype(np.float32), y)


if __name__ == "__main__":
    main()
