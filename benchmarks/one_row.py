"""`predict` of one DataFrame row with text columns, beside CatBoost. No row is predicted twice."""

import numpy as np
import peers
from catboost import CatBoostRegressor
from common import mixed, timed

from svrtune import SVRCV

NEW_ROWS = 300


def main():
    print("| numbers | text columns | training rows | svrtune | CatBoost | speed |")
    print("| ---: " * 6 + "|")
    for numbers, texts, rows in ((6, 3, 1000), (6, 3, 8000), (33, 40, 1000), (33, 40, 8000)):
        X, y = mixed(rows + NEW_ROWS, numbers, texts)
        trees = CatBoostRegressor(verbose=0, allow_writing_files=False)
        trees.fit(X[:rows], y[:rows], cat_features=peers.text_columns(X))
        times = []
        for model in (SVRCV().fit(X[:rows], y[:rows]), trees):
            runs = [timed(model.predict, X.iloc[[i]]) for i in range(rows, len(X))]
            predicted, seconds = zip(*runs, strict=True)
            np.testing.assert_allclose(np.ravel(predicted), model.predict(X[rows:]), atol=1e-9)
            times.append(np.median(seconds))
        cells = " | ".join(f"{t * 1e3:.2f} ms" for t in times)
        print(f"| {numbers} | {texts} | {rows:,} | {cells} | {times[1] / times[0]:.1f}× |")


if __name__ == "__main__":
    main()
