"""Tables, splits and timing that every benchmark shares."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd


def parser(description: str) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("data", type=Path, help="folder that holds tables/*.csv")
    result.add_argument("--tables", nargs="*", help="only these tables")
    return result


def tables(data: Path, only: list[str] | None = None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each table as (X, y), the target being its last column, smallest first."""
    found = {}
    for path in (data / "tables").glob("*.csv*"):
        name = path.name.split(".")[0]
        if not only or name in only:
            values = pd.read_csv(path).to_numpy(float)
            found[name] = values[:, :-1], values[:, -1]
    if not found:
        raise SystemExit(f"no tables in {data / 'tables'}")
    return dict(sorted(found.items(), key=lambda item: (len(item[1][1]), item[0])))


def frames(data: Path, folder: str) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    """Like `tables`, for a folder whose tables may have text columns and gaps."""
    found = {path.name.split(".")[0]: pd.read_csv(path) for path in (data / folder).glob("*.csv*")}
    if not found:
        raise SystemExit(f"no tables in {data / folder}")
    return {
        name: (t.iloc[:, :-1], t.iloc[:, -1].to_numpy(float)) for name, t in sorted(found.items())
    }


def all_frames(data: Path, only: list[str] | None) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    found = frames(data, "tables") | frames(data, "more")
    return {name: table for name, table in found.items() if not only or name in only}


def split(X: np.ndarray, y: np.ndarray, seed: int, most: int = 1000) -> tuple[np.ndarray, ...]:
    """Shuffle; train on three quarters (at most `most` rows), test on at most 2,000 others."""
    order = np.random.default_rng(seed).permutation(len(y))
    n = min(len(y) * 3 // 4, most)
    train, test = order[:n], order[n : n + 2000]
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    return rows[train], y[train], rows[test], y[test]


def standardise(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)


def timed(job, *args, **kwargs):
    start = time.perf_counter()
    result = job(*args, **kwargs)
    return result, time.perf_counter() - start


def best_time(job, *args, seconds=0.5):
    """The least of as many runs as fit into `seconds`."""
    result, times = None, []
    while sum(times) < seconds:
        result, t = timed(job, *args)
        times.append(t)
    return result, min(times)


def generated(rows: int, columns: int = 8, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A smooth, noisy function that nothing was tuned to."""
    r = np.random.default_rng(seed)
    X = r.normal(size=(rows, columns))
    y = np.sin(1.5 * X[:, 0]) + X[:, 1] * np.tanh(X[:, 2]) + 0.3 * np.abs(X[:, 3])
    return X, y + 0.3 * r.normal(size=rows)


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def geomean(values) -> float:
    return float(np.exp(np.mean(np.log(np.asarray(values, float)))))


def mixed(
    rows: int, numbers: int = 6, texts: int = 3, seed: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Like `generated`, as a frame with gaps, a column of yes and no, and categories."""
    (X, y), r = generated(rows, numbers, seed), np.random.default_rng(seed + 1000)
    X[:, -1][r.random(rows) < 0.05] = np.nan
    columns = {f"x{j}": X[:, j].round(4) for j in range(numbers)}
    for j in range(texts):
        levels = ["no", "yes"] if j == 0 else [f"kind {k}" for k in range(3 + 7 * j % 11)]
        codes = r.integers(len(levels), size=rows)
        columns[f"t{j}"] = np.array(levels)[codes]
        y = y + np.cos(codes + j) / (1 + j)
    return pd.DataFrame(columns), y
