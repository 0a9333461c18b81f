"""The peers, each at its best settings. `fit_*` take (X, y) and return a predict function."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR, NuSVR

CACHE_MB = 2000
FOLDS = KFold(5, shuffle=True, random_state=0)
SCORE = "neg_mean_squared_error"


def intelex_svr(**params):
    from sklearnex.svm import SVR as IntelexSVR

    return IntelexSVR(cache_size=CACHE_MB, **params)


def sklearn_svr(**params):
    return SVR(cache_size=CACHE_MB, **params)


def intelex_nusvr(**params):
    from sklearnex.svm import NuSVR as IntelexNuSVR

    return IntelexNuSVR(cache_size=CACHE_MB, **params)


def sklearn_nusvr(**params):
    return NuSVR(cache_size=CACHE_MB, **params)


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


def fit_reference(X, y):
    """On a frame: text becomes 0/1 columns, and a gap becomes the median."""
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(X)
    encoder = make_column_transformer(text, remainder=SimpleImputer(strategy="median"))
    prepare, mean, spread = make_pipeline(encoder, StandardScaler()), y.mean(), y.std()
    model = reference_search(prepare.fit_transform(X), (y - mean) / spread)
    return lambda new: model.predict(prepare.transform(new)) * spread + mean


def text_columns(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))


def fit_catboost(X, y, threads):
    from catboost import CatBoostRegressor

    gaps = dict.fromkeys(text := text_columns(X), "")
    model = CatBoostRegressor(thread_count=threads, verbose=0, allow_writing_files=False)
    model.fit(X.fillna(gaps), y, cat_features=text)
    return lambda new: model.predict(new.fillna(gaps))


def fit_boosting(X, y):
    return HistGradientBoostingRegressor(random_state=0).fit(X, y).predict
