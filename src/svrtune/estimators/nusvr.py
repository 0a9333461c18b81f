"""One ν-SVR with given parameters: a replacement for `sklearn.svm.NuSVR`."""

from collections.abc import Callable
from typing import Any

from svrtune._utils.errors import InputError
from svrtune.estimators import checks
from svrtune.estimators.base_svr import BaseSVR


class NuSVR(BaseSVR):
    """Nu-support vector regression, with the parameters of `sklearn.svm.NuSVR`.

    It is the `SVR` whose tube is just wide enough to leave out a given share of the rows.

    Parameters
    ----------
    nu : above 0 and at most 1. At most this share of the rows lie outside the tube. At least this
        share are support vectors, unless the tube has no width. Rows count by their weights.
    C : as in scikit-learn. It must be finite.

    The other parameters are those of `SVR`. The fitted attributes are scikit-learn's, as read-only
    copies, and `epsilon_`, the half-width of the tube that was found.

    Examples
    --------
    >>> model = NuSVR(nu=0.2, C=10).fit(X, y)
    >>> SVR(epsilon=model.epsilon_, C=10).fit(X, y)  # the same function
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_support_vectors: int | None = None,
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            kernel, degree, gamma, coef0, tol, C, shrinking, cache_size, verbose, max_iter,
            max_support_vectors, memory_limit, n_jobs, device,
        )  # fmt: skip
        self.nu = nu

    def _loss(self) -> tuple[float, float, float | None]:
        if (nu := checks.number("nu", self.nu, 0, True)) > 1:
            raise InputError(f"nu must be at most 1; got {self.nu!r}")
        return checks.number("C", self.C, 0, True), 0.0, nu
