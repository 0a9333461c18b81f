"""Each picture holds the numbers that it claims to."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num

from svrtune import SVR, SVRCV, InputError, plot


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def sales():
    r, n = np.random.default_rng(0), 200
    X = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=n), "price": r.uniform(1, 3, n)})
    X = X.assign(shop=r.choice(["a", "b"], n), junk=r.normal(size=n))
    y = 50 + 3 * X["price"] + 2 * (X["shop"] == "a") + np.arange(n) / 50 + 0.1 * r.normal(size=n)
    Y = pd.DataFrame({"other": X["junk"], "sales": y})
    return SVRCV().fit(X, Y), X, Y


def test_errors_are_those_of_held_out_or_given_rows(sales):
    model, X, Y = sales
    held = model.cv_predictions_[:, 1]
    y, days, held = Y["sales"][~np.isnan(held)], X["day"][~np.isnan(held)], held[~np.isnan(held)]
    np.testing.assert_allclose(plot.parity(model, target="sales").lines[0].get_data(), [y, held])
    np.testing.assert_allclose(
        plot.residuals(model, target=1).lines[0].get_data(), [held, y - held]
    )
    line = plot.timeline(model, target=1).lines[1].get_xydata()
    np.testing.assert_allclose(line.T, [date2num(days), held])
    new = X.assign(price=X["price"] * 1.5)
    expected = model.unfamiliarity(new), abs(Y["sales"] - model.predict(new)[:, 1])
    found = plot.domain(model, new, Y, target=1).lines[0].get_data()
    np.testing.assert_allclose(found[1], expected[1])
    assert (found[0] <= expected[0]).all()  # which is the largest over the targets


def test_importance_and_effects(sales):
    model, ax = sales[0], plt.subplots()[1]
    assert plot.importance(model, ax=ax, target=1) is ax
    widths = [bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(widths, np.sort(model.feature_relevance_[1]))
    assert ax.get_yticklabels()[0].get_text() == "junk"
    slope = np.polyfit(*plot.effect(model, "price", target=1).lines[0].get_data(), 1)[0]
    assert slope == pytest.approx(3, abs=0.1)
    ax = plot.effect(model, ("price", "shop"), target=1)
    by_shop = dict(
        zip(
            (t.get_text() for t in ax.get_yticklabels()), ax.collections[0].get_array(), strict=True
        )
    )
    np.testing.assert_allclose(by_shop["a"] - by_shop["b"], 2, atol=0.2)


def test_the_tube_runs_along_a_date(sales):
    model, X, Y = sales
    alone = SVRCV().fit(X[["day"]], Y["sales"])
    fit = plot.tube(alone, X[["day"]], Y["sales"]).lines[0].get_xydata()
    np.testing.assert_allclose(fit.T, [date2num(X["day"]), alone.predict(X[["day"]])])
    assert plot.tube(model, X, Y, "day", target=1).get_xlabel() == "day"


def test_no_ticks_of_the_search_overlap(sales):
    ax = plot.surface(sales[0], target=1)
    ax.figure.canvas.draw()
    for axis in (ax.xaxis, ax.yaxis):
        texts = [t for t in axis.get_ticklabels(which="both") if t.get_text()]
        boxes = [text.get_window_extent() for text in texts]
        assert boxes and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_what_cannot_be_drawn_says_why(sales, data):
    for draw, words in [
        (lambda: plot.timeline(SVRCV(effort="quick").fit(*data)), "rows in order"),
        (lambda: plot.effect(sales[0], "cost"), "'price'"),
        (lambda: plot.parity(sales[0], target="cost"), "'sales'"),
        (lambda: plot.parity(sales[0], sales[1]), "both X and y"),
        (lambda: plot.importance(SVR().fit(*data)), "SVRCV"),
    ]:
        with pytest.raises(InputError, match=words):
            draw()
