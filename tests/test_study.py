import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import svrtune
from svrtune import SVR, SVRCV, plot
from svrtune.study.figures import figure_table
from svrtune.study.functions import draw
from svrtune.study.table import PAPER, as_printed


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize(
    ("params", "least", "most"),
    [
        ({"search": "grid", "grid_size": 10}, 100, 100),
        ({"search": "nested"}, 49, 50),
        ({"search": "heuristic"}, 1, 1),
        ({"search": "sequential"}, 39, 40),
        ({"search": "around_heuristic"}, 25, 25),
    ],
)
def test_candidates_with_C_fixed(params, least, most):
    X, y, _ = draw("r1", 0)
    assert least <= len(SVRCV(C=1, **params).fit(X, y).cv_results_["params"]) <= most
    assert most == 1 or len(set(SVRCV(**params).fit(X, y).cv_results_["param_C"])) > 1


def test_the_inner_grid_has_a_fifth_of_the_step_around_the_best():
    results = pd.DataFrame(SVRCV(search="nested", **PAPER).fit(*draw("r3", 1)[:2]).cv_results_)
    outer, inner = (results[results["level"] == level] for level in (0, 1))
    best = outer.loc[outer["mean_test_score"].idxmax()]
    coarse, fine = (np.unique(np.log(part["param_gamma"]).round(9)) for part in (outer, inner))
    np.testing.assert_allclose(np.diff(fine), np.diff(coarse) / 5, rtol=1e-6)
    assert fine[2] == pytest.approx(np.log(best["param_gamma"]))


def test_the_grid_around_the_heuristic_is_centred_on_it(data):
    thumb = SVRCV(search="heuristic").fit(*data).best_params_
    results = SVRCV(search="around_heuristic", grid_size=3).fit(*data).cv_results_
    assert {k: np.median(results[f"param_{k}"]) for k in thumb} == pytest.approx(thumb)


def test_the_heuristic_takes_epsilon_from_the_noise():
    X, y, _ = draw("r1", 0)
    epsilon = SVRCV(search="heuristic", scale=False).fit(X, y).best_params_["epsilon"]
    assert epsilon == pytest.approx(3 * 0.1 * np.sqrt(np.log(100) / 100), rel=0.3)
    assert as_printed({"search": "heuristic"}, X, y)["epsilon"] > 2.5 * epsilon


@pytest.mark.parametrize("search", ["grid", "auto"])
def test_sparse_selection(search):
    X, y, _ = draw("r1", 0)
    best, sparse = (
        SVRCV(search=search, select=s, grid_size=8).fit(X, y) for s in ("best", "sparse")
    )
    results = pd.DataFrame(sparse.cv_results_).query("n_folds == 5")
    top = results.loc[results["mean_test_score"].idxmax()]
    error = top.filter(like="split").astype(float).sem()
    close = results[results["mean_test_score"] >= top["mean_test_score"] - error]
    assert close.loc[sparse.best_index_, "n_support"] == close["n_support"].min()
    assert len(sparse.support_) < len(best.support_)


def test_figures_one_to_four_match_libsvms_ranges():
    table = figure_table(50)
    assert (
        table["rmse_true"].between([0.046, 0.025, 0.025, 0.041], [0.071, 0.048, 0.048, 0.080]).all()
    )
    assert table["support_vectors"].between([36, 29, 57, 7], [49, 42, 70, 14]).all()


@pytest.mark.parametrize("function", ["r1", "r2", "r3"])
def test_nested_and_auto_rival_the_finest_grid(function):
    methods = [{"search": "grid", "grid_size": 20, **PAPER}, {"search": "nested", **PAPER}, {}]
    figures = []
    for seed in range(20):
        X, y, truth = draw(function, seed)
        models = [SVRCV(random_state=seed, **params).fit(X, y) for params in methods]
        figures.append(
            [(-m.best_score_, np.mean((m.predict(X) - truth) ** 2) ** 0.5) for m in models]
        )
    grid, nested, auto = np.median(figures, axis=0)
    assert nested[0] <= 1.1 * grid[0]
    assert auto[1] <= (1 if function == "r2" else 1.05) * grid[1]


def test_the_study_command(cli, tmp_path):
    cli("study", "-o", "out", "--draws", 1, "--format", "svg")
    table = pd.read_csv("out/table1.csv")
    assert table.groupby("rules")["method"].nunique().to_dict() == {"as printed": 8, "svrtune": 9}
    assert table.query("method != 'auto'")["published_cv_mse"].notna().all()
    assert {f"figure{n}.svg" for n in range(1, 6)} <= {p.name for p in (tmp_path / "out").iterdir()}


def test_compare(cli):
    cli("example", "--rows", 120)
    rows = pd.DataFrame(json.loads(cli("compare", "example.csv", "-t", "yield", "--json")))
    table = pd.read_csv("example.csv")
    same = svrtune.compare(table.drop(columns="yield"), table["yield"])
    assert list(rows["candidates"][:4]) == [25, 100, 225, 400]
    assert rows["method"].iloc[-1] == "auto"
    np.testing.assert_allclose(rows["test_rmse"], same["test_rmse"])
    assert (rows["test_rmse"] < table["yield"].std()).all()


@pytest.mark.parametrize("model", [SVR(epsilon=0.2), SVRCV(epsilon=0.2)])
def test_support_vectors_are_the_rows_not_inside_the_tube(data, model, ax):
    X, y = data[0], data[1] + 5
    assert plot.tube(model.fit(X, y), X, y, feature=0, ax=ax) is ax
    band, others, support = ax.collections
    outline = band.get_paths()[0]
    assert len(support.get_offsets()) == len(model.support_)
    assert outline.contains_points(others.get_offsets()).mean() > 0.97
    assert outline.contains_points(support.get_offsets()).mean() < 0.7
    with pytest.raises(ValueError, match="choose the feature"):
        plot.tube(model, X, y, ax=ax)


@pytest.mark.parametrize(
    "params",
    [{"search": "nested", "levels": 3, "C": 1}, {"search": "heuristic"}, {"kernel": "linear"}],
)
def test_search_plots_show_every_candidate(data, params, ax):
    model = SVRCV(**params).fit(*data)
    assert plot.surface(model, ax=ax) is ax
    levels = [c for c in ax.collections if c.get_label().startswith("level")]
    assert [len(c.get_offsets()) for c in levels] == list(np.bincount(model.cv_results_["level"]))
    drawn = plot.sparsity(model, ax=Figure().subplots()).collections[0].get_offsets()
    np.testing.assert_allclose(drawn[:, 1] ** 2, -model.cv_results_["mean_test_score"])
