"""One draw of Table I, beside the same candidates and folds through GridSearchCV."""

import numpy as np
import peers
from common import timed
from sklearn.model_selection import GridSearchCV, KFold

from svrtune import SVRCV
from svrtune.study.compare import METHODS
from svrtune.study.functions import FUNCTIONS, draw

FOLDS = KFold(10, shuffle=True, random_state=0)


def both(function, method):
    X, y, _ = draw(function, 0)
    ours, seconds = timed(SVRCV(C=1.0, cv=FOLDS, scale=False, **method).fit, X, y)
    cells = [{k: [v] for k, v in params.items()} for params in ours.cv_results_["params"]]
    search = GridSearchCV(peers.sklearn_svr(), cells, cv=FOLDS, scoring=peers.SCORE, n_jobs=-1)
    theirs, their_seconds = timed(search.fit, X, y)
    return seconds, their_seconds, abs(ours.best_score_ / theirs.best_score_ - 1)


def main():
    both("r1", METHODS["nested"])
    runs = np.array([both(f, method) for f in FUNCTIONS for method in METHODS.values()])
    ours, theirs = runs[:, :2].sum(axis=0)
    print(f"svrtune {ours:.2f} s, GridSearchCV {theirs:.1f} s: {theirs / ours:.0f}×")
    print(f"best scores differ by at most {runs[:, 2].max():.2%}")


if __name__ == "__main__":
    main()
