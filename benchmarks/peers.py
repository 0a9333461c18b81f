"""The peers, each at its best settings. `fit_*` take (X, y) and return a predict function."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

CACHE_MB = 2000
FOLDS = KFold(5, shuffle=True, random_state=0)
SCORE = "neg_mean_squared_error"


def intelex_svr(**params):
    from sklearnex.svm import SVR as IntelexSVR

    return IntelexSVR(cache_size=CACHE_MB, **params)


def sklearn_svr(**params):
    return SVR(cache_size=CACHE_MB, **params)


def reference_grid(columns: int) -> dict[str, list[float]]:
    return {
        "C": list(np.geomspace(0.3, 300, 5)),
        "gamma": list(np.geomspace(0.03, 3, 5) / columns),
        "epsilon": [0.01, 0.1, 0.3],
    }


def reference_search(X, y, svr=sklearn_svr) -> GridSearchCV:
    """The reference search, on data that is already standardised."""
    return GridSearchCV(svr(), reference_grid(X.shape[1]), cv=FOLDS, scoring=SCORE, n_jobs=-1).fit(
        X, y
    )


def _standardised(search, X, y):
    scaler, mean, spread = StandardScaler().fit(X), y.mean(), y.std()
    model = search(scaler.transform(X), (y - mean) / spread)
    return lambda new: model.predict(scaler.transform(new)) * spread + mean


def _optuna_search(X, y):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    grid = reference_grid(X.shape[1])

    def objective(trial):
        params = {k: trial.suggest_float(k, min(v), max(v), log=True) for k, v in grid.items()}
        return cross_val_score(
            sklearn_svr(**params), X, y, cv=FOLDS, scoring=SCORE, n_jobs=-1
        ).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=50)
    return sklearn_svr(**study.best_params).fit(X, y)


def fit_reference(X, y):
    return _standardised(reference_search, X, y)


def fit_optuna(X, y):
    return _standardised(_optuna_search, X, y)


def fit_boosting(X, y):
    return HistGradientBoostingRegressor(random_state=0).fit(X, y).predict


def fit_extra_trees(X, y):
    return ExtraTreesRegressor(random_state=0, n_jobs=-1).fit(X, y).predict
