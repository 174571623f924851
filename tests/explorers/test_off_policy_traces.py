import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import off_policy_traces as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")

SARSA, WATKINS = pictures.RULES
CUT = "cut: this action explored"


@pytest.mark.parametrize(
    ("moves", "sarsa", "watkins", "crosses"),
    [
        ({"t": 0}, 1, 1, []),
        ({"t": 3}, 4, 4, []),
        ({"t": 4}, 5, 1, [(3, 2)]),
        ({"t": 16, "lam": 1}, 17, 5, [(3, 2), (9, 2)]),
        ({"t": 16, "lam": 0}, 1, 1, [(3, 2), (9, 2)]),
        ({"route": "a fall", "t": 5}, 6, 1, [(4, 2)]),
        ({"route": "no exploring", "t": 12}, 13, 13, []),
    ],
)
def test_the_trail_reaches_back_to_the_last_cut(plotted, moves, sarsa, watkins, crosses):
    explorer = pictures.cuts().set(**moves)
    assert len(plotted(explorer, f"{SARSA} arrows").x) == sarsa
    assert len(plotted(explorer, f"{WATKINS} arrows").x) == watkins
    cut = plotted(explorer, CUT)
    assert list(zip(cut.x, cut.y, strict=True)) == crosses


@pytest.mark.parametrize("route", pictures.ROUTES)
def test_every_route_ends_at_the_goal(plotted, route):
    agent = plotted(pictures.cuts().set(route=route, t=99), f"{WATKINS} agent")
    assert (agent.x[0], agent.y[0]) == (11, 3)


@pytest.mark.slow
def test_the_race_at_both_ends(plotted):
    explorer = pictures.cliff_race().set(lam=0, epsilon=0)
    for name in (SARSA, WATKINS):
        assert plotted(explorer, name).y[-1] == pytest.approx(-13, abs=0.2)
        assert plotted(explorer, f"{name} path").y.round().tolist() == [3, *[2] * 12, 3]
    cliff = td.cliff_walk()
    settings = {"episodes": 500, "epsilon": 0.3, "alpha": 0.1, "lam": 0, "gamma": 1}
    tables = [td.learn(td.watkins_q_lambda, cliff, seed=seed, **settings).q for seed in range(5)]
    exact = [cliff.values(td.epsilon_greedy_policy(q, 0.3), 1)[cliff.state(3, 0)] for q in tables]
    earned = plotted(explorer.set(epsilon=0.3), WATKINS).y[-10:].mean()
    assert earned == pytest.approx(np.mean(exact), rel=0.1)
    assert plotted(explorer.set(lam=1, epsilon=0.1), WATKINS).y[-10:].mean() > -45


def corridor():
    P, R = np.zeros((7, 2, 7)), np.zeros((7, 2, 7))
    P[range(6), :, range(1, 7)] = R[range(6), 0, range(1, 7)] = 1
    return td.MDP(P, R, terminal=[6])


@pytest.mark.parametrize(
    "moves",
    [{}, {"pi": 0}, {"pi": 1}, {"b": 0.1}, {"b": 0.9}, {"lam": 0}, {"share": 1}, {"share": 0.4}],
)
def test_the_mean_targets_agree_with_linear_algebra(plotted, moves):
    explorer, mdp = pictures.spread().set(**moves), corridor()
    pi, b, lam, share = explorer.values.values()
    policies = {"target": [[pi, 1 - pi]] * 7, "behaviour": [[b, 1 - b]] * 7}
    true = mdp.action_values(policies["target"], 0.9)
    means = [
        td.expected_off_policy_returns(mdp, share * true, lam=lam, gamma=0.9, method=m, **policies)
        for m in ("importance sampling", "tree backup", "retrace", "uncut")
    ]
    np.testing.assert_allclose(plotted(explorer, "mean target").x, np.array(means)[:, 0, 0])
    np.testing.assert_allclose(plotted(explorer, "true value").x, true[0, 0])
    bars = plotted(explorer, "probability")
    totals = np.bincount(bars.bottoms.astype(int), bars.heights)
    np.testing.assert_allclose(totals, totals[0])


def test_with_equal_policies_only_tree_backup_is_biased(plotted):
    biases = plotted(pictures.spread().set(b=0.9), "bias").texts
    assert [bias != "0.00" for bias in biases] == [False, True, False, False]


def test_the_spread_by_hand(plotted):
    explorer = pictures.spread()
    deviation = np.sqrt(0.6 * 0.4 * sum(0.81**k for k in range(1, 6)))
    assert plotted(explorer, "spread").texts[-1] == f"{deviation:.2f}"
    assert plotted(explorer, "bias").texts[::3] == ["0.00", "−1.11"]  # (0.6 - 0.9) x 3.686
    bars = plotted(explorer.set(share=1), "probability")
    np.testing.assert_allclose(bars.x, [1 + 0.9 * sum(0.9**k for k in range(1, 6))] * 4)


@pytest.mark.parametrize("moves", [{}, {"lam": 0}, {"lam": 1}, {"epsilon": 0.1}])
def test_methods_that_cut_keep_the_guarantee(plotted, moves):
    explorer = pictures.rounds().set(**moves)
    for name in ("importance sampling", "tree backup", "Retrace"):
        assert (plotted(explorer, name).y <= plotted(explorer, "the guarantee").y).all()


def test_where_the_methods_coincide(plotted):
    explorer = pictures.rounds().set(epsilon=0.1)
    np.testing.assert_allclose(plotted(explorer, "uncut").y, plotted(explorer, "Retrace").y)
    explorer.set(epsilon=1, lam=0)
    np.testing.assert_allclose(plotted(explorer, "uncut").y, plotted(explorer, "tree backup").y)
    assert plotted(explorer.set(lam=1), "importance sampling").y[1] < 1e-3
