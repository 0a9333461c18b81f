"""The linear kernel on 100,000 rows, beside LinearSVR on centred y."""

import warnings

import numpy as np
import scipy.sparse as sp
from common import timed
from sklearn.svm import LinearSVR

from svrtune import SVR

ROWS, EPSILON = 100_000, 0.1


def words(r, per_row):
    """Rows of unit length whose columns are as unevenly used as words are."""
    share = 1 / np.arange(10, 50_010)
    columns = r.choice(50_000, ROWS * per_row, p=share / share.sum()).astype(np.int32)
    rows = np.arange(ROWS, dtype=np.int32).repeat(per_row)
    return sp.csr_array((np.full(len(rows), per_row**-0.5), (rows, columns)), (ROWS, 50_000))


def objective(model, X, y, C):
    w = np.ravel(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)
    return 0.5 * w @ w + C * np.maximum(np.abs(y - model.predict(X)) - EPSILON, 0).sum()


def main():
    r = np.random.default_rng(0)
    cases = {
        "dense, 50 columns": r.normal(size=(ROWS, 50)),
        "sparse, 50,000 columns, 20 a row": sp.random_array(
            (ROWS, 50_000), density=4e-4, rng=r, format="csr"
        ),
        "sparse, like words, 50 a row": words(r, 50),
    }
    warnings.filterwarnings("ignore", "Liblinear failed")
    print("| 100,000 rows | C | svrtune | LinearSVR | speed | objective over LinearSVR's |")
    print("| --- |" + " ---: |" * 5)
    for name, X in cases.items():
        y = X @ r.normal(size=X.shape[1])
        y = y / y.std() + 0.3 * r.normal(size=ROWS)
        y -= y.mean()
        SVR(kernel="linear").fit(X[:3000], y[:3000])
        for C in (0.1, 1.0):
            ours, t = timed(SVR(kernel="linear", C=C, epsilon=EPSILON).fit, X, y)
            theirs, their_t = timed(LinearSVR(C=C, epsilon=EPSILON, random_state=0).fit, X, y)
            ratio = objective(ours, X, y, C) / objective(theirs, X, y, C)
            print(
                f"| {name} | {C:g} | {t:.2f} s | {their_t:.2f} s | {their_t / t:.1f}× | 1 "
                f"{ratio - 1:+.1e} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
