import pytest
from numpy.testing import assert_allclose

import tdlib as td
from tdlib.explorers import palette
from tdlib.explorers.your_rule import yours_beside_tdlib
from tests.support.seen import patches_of


def test_your_curve_is_drawn_only_if_there_is_one(plotted):
    study = {"alpha": 0.2, "gamma": 1, "runs": 3}
    tdlibs = td.sweep(td.td_lambda, td.random_walk(5), lam=[0, 0.8], **study)
    yours = td.sweep(td.td_lambda, td.random_walk(5), lam=0.4, **study)
    picture = yours_beside_tdlib(yours, tdlibs)
    assert_allclose(plotted(picture, "yours").y, yours.curves)
    assert_allclose(plotted(picture, "tdlib, λ = 0.8").y, tdlibs.curves[1])
    assert plotted(yours_beside_tdlib(None, tdlibs), "yours: no curve yet").y.size == 0


@pytest.mark.slow
@pytest.mark.parametrize("episodes", [3, 10, 15])
def test_a_ring_is_seen_for_each_episode(episodes):
    study = {"alpha": 0.2, "gamma": 1, "runs": 3, "episodes": episodes}
    tdlibs = td.sweep(td.td_lambda, td.random_walk(5), lam=[0, 0.8], **study)
    solved, unsolved = (yours_beside_tdlib(y, tdlibs).png() for y in (tdlibs.at(lam=0.8), None))
    assert patches_of(palette.YOURS, unsolved) == 1  # in the legend
    assert patches_of(palette.YOURS, solved) == 1 + episodes
