"""The parts of a search, each on its own."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from svrtune import SVRCV
from svrtune._utils.resources import Resources
from svrtune.backends.threads import ThreadBackend
from svrtune.cv.folds import folds_of
from svrtune.cv.plan import SplitPlan
from svrtune.cv.scoring import PooledError, Score
from svrtune.estimators.parameters import settings_of
from svrtune.search import schedule, stages
from svrtune.search.engine import Engine
from svrtune.search.interface import Search
from svrtune.search.local_grid import local_grid, polish
from svrtune.search.roles import Roles
from svrtune.search.space import product
from svrtune.search.target_data import TargetData
from svrtune.search.trials import best_of
from svrtune.search.variants import beats, try_out, winner
from svrtune.transforms.steps import FeatureTransform


def search_on(X, y, **settings):
    roles = Roles(*[np.arange(X.shape[1])] * 2)
    data = TargetData.of("y", X, y, np.ones(len(y)), SplitPlan(), None, roles)
    folds = folds_of(data.unique, data.plan.inner(data.unique))
    scorer, settings = PooledError(data.unique, folds), settings_of(SVRCV(**settings))
    engine = Engine(folds, scorer, ThreadBackend(), settings, Resources(2**28))
    return Search(data, data.unique, engine, None)


def grid_of(search, size):
    space = stages.named_start(search).space
    return product(space.start, {name: axis.grid(size) for name, axis in space.axes.items()})


def test_a_race_drops_the_hopeless_and_keeps_the_best(data):
    racing, patient = search_on(*data), search_on(*data)
    raced, full = racing.race(grid_of(racing, 4)), patient.evaluate(grid_of(patient, 4))
    assert sum(trial.complete for trial in raced) < len(raced) / 4
    assert best_of(raced).candidate.params == best_of(full).candidate.params
    for trial in (trial for trial in raced if not trial.complete):
        assert len(trial.outcomes) == 2 and trial.value < best_of(raced).value


def test_too_few_rows_are_not_raced(data):
    search = search_on(data[0][:60], data[1][:60])
    assert all(trial.complete for trial in search.race(grid_of(search, 3)))


def test_a_win_must_be_broad_and_clear():
    errors = np.random.default_rng(0).normal(size=200)
    far = np.arange(200) == 0

    def score(values):
        return Score.pooled(-(values**2), np.ones(200))

    assert beats(score(0.9 * errors), score(errors))
    assert not beats(score(0.999 * errors[::-1]), score(errors))
    assert not beats(score(1.1 * errors), score(errors + 8 * far))  # ahead on one row alone
    assert not beats(score(0.5 * errors + 30 * far), score(errors))  # far behind on one row


def test_the_plain_variant_yields_only_to_a_better_one(data):
    search = search_on(*data)
    (plain,) = try_out([stages.auto_start(search).variant], search)
    scaling = plain.variant.transform.scaling
    stretches = ([0.8, 0.8, 1], [0.0, 1, 1], [1.0, 0.3, 0])  # y needs columns 0 and 1
    worse, blind, apt = try_out(
        [plain.variant.but(FeatureTransform([scaling.stretched(np.array(s))])) for s in stretches],
        search,
    )
    assert winner([plain, blind, worse], search) is plain
    assert winner([plain, blind, apt, worse], search) is apt


def test_the_local_grid_climbs_from_a_poor_start_to_a_full_grids_best():
    table = make_friedman1(200, 5, noise=1, random_state=0)
    search, patient = search_on(*table), search_on(*table)
    start = stages.named_start(search)
    start = start.at(start.space.start.moved(C=0.1, epsilon=0.8, gamma=0.003))
    best = search.trial(polish(local_grid(start, search), search))
    assert search.trial(start).value < 5 * best.value
    assert best.value > 1.1 * best_of(patient.evaluate(grid_of(patient, 9))).value
    assert len(search.trials()) < 9**3 / 6


def test_the_local_grid_keeps_to_the_users_range(data):
    search = search_on(*data, C=[0.01, 0.05], epsilon=0.2)
    local_grid(stages.named_start(search), search)
    assert {t.candidate.epsilon for t in search.trials()} == {0.2}
    assert max(t.candidate.C for t in search.trials()) == 0.05


def test_stages_work_in_any_order_and_a_new_one_fits_in(data, monkeypatch):
    def try_matern52(leader, search):
        plain = replace(leader.variant, kernel="matern52", lesson=None, learnt=None)
        return try_out([plain], search)[0]

    monkeypatch.setattr(schedule, "AUTO_STAGES", [*schedule.AUTO_STAGES[::-1], try_matern52])
    model = SVRCV().fit(data[0][:200], data[1][:200])
    assert model.best_params_["kernel"] == "matern52"
    assert model.score(data[0][200:], data[1][200:]) > 0.9


@pytest.mark.parametrize(
    ("rows", "sizes"), [(3000, [3000]), (9000, [2000, 9000]), (10**6, [2000, 8000, 32_000, 10**6])]
)
def test_a_large_table_is_searched_on_growing_samples(rows, sizes):
    assert [each.rows for each in schedule.rounds(settings_of(SVRCV()), rows)] == sizes
