"""What lesson 09 says about sampled results, on several seeds, and about settings it suggests."""

import re
from functools import cache

import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import examples
from tdlib.explorers import off_policy_traces as pictures
from tdlib_server.lessons import lessons_folder, read_notebook

CLIFF = td.cliff_walk()
EDGE = [CLIFF.state(2, column) for column in range(11)], 1
SETTINGS = {"alpha": 0.1, "gamma": 1, "trace": "replacing", "episodes": 500, "max_steps": 1000}


@cache
def tables(rule, lam):
    return [td.learn(rule, CLIFF, lam=lam, seed=seed, **SETTINGS).q for seed in range(10)]


def greedy_return(q):
    return td.sample_episode(CLIFF, policy=q.argmax(axis=1), seed=0, max_steps=48).rewards.sum()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_returns_while_learning(seed):
    for rule, late in [(td.sarsa_lambda, -23), (td.watkins_q_lambda, -50)]:
        study = td.sweep(rule, CLIFF, lam=[0.3, 0.9], runs=20, seed=seed, **SETTINGS)
        short, long = study.returns.curves
        assert short[-100:].mean() == pytest.approx(late, rel=0.08)
        assert long[-100:].mean() > (-45 if rule is td.watkins_q_lambda else -30)
        assert long[:50].mean() > short[:50].mean() + 20


@pytest.mark.slow
def test_only_watkins_takes_the_edge():
    assert {greedy_return(q) for q in tables(td.watkins_q_lambda, 0.3)} == {-13}
    assert max(greedy_return(q) for q in tables(td.sarsa_lambda, 0.3)) < -13


@pytest.mark.slow
def test_long_traces_sink_the_estimates_along_the_edge():
    true = CLIFF.optimal_action_values(gamma=1)[EDGE]
    short, long = (tables(td.watkins_q_lambda, lam) for lam in (0.3, 0.9))
    assert sum(greedy_return(q) < -13 for q in long) >= 8
    assert np.median([(q[EDGE] - true).min() for q in long]) < -5
    assert np.median([(q[EDGE] - true).min() for q in short]) > -0.5


def test_a_misplaced_cut_errs_on_the_way_and_still_reaches_the_true_value(capsys):
    cells = read_notebook(lessons_folder() / "09_off_policy_traces.ipynb").cells
    (source,) = (cell.source for cell in cells if cell.source.startswith("for cut in"))
    Q = np.array([[1, 0], [2, 0], [4, 1], [0, 0]])
    exec(source, {"np": np, "Q": Q})
    printed = np.array(re.findall(r"-?\d+\.\d+", capsys.readouterr().out), float).reshape(3, 2)
    early, on_time, late = 1 + 0.5 * np.cumsum([1.8, 0.45 * 3.6, 0.45**2 * -101])
    np.testing.assert_allclose(printed[:, 0], [on_time, early, late], atol=0.005)
    np.testing.assert_allclose(printed[:, 1], 1 + 0.9 * 2 + 0.81 * 3)
    after = td.watkins_q_lambda(examples.exploring_episode(), Q, alpha=0.5, lam=0.5, gamma=0.9)
    assert after[0, 0] == pytest.approx(on_time)


def test_the_largest_importance_sampled_target():
    explorer = pictures.spread().set(b=0.2)
    assert explorer.numbers["true value"] == "4.32"
    assert float(explorer.numbers["largest target"]) > 1000
    explorer.close()


@pytest.mark.parametrize(
    ("lam", "epsilon", "settles"), [(0.95, 1, False), (0.5, 1, True), (0.95, 0.3, True)]
)
def test_the_uncut_return_in_the_long_run(lam, epsilon, settles):
    best = CLIFF.optimal_action_values(0.9).round(9)
    target, behaviour = (td.epsilon_greedy_policy(best, share) for share in (0.1, epsilon))
    q = np.zeros_like(best)
    for _ in range(100):
        q = td.expected_off_policy_returns(
            CLIFF, q, target=target, behaviour=behaviour, lam=lam, gamma=0.9, method="uncut"
        )
    error = abs(q - CLIFF.action_values(target, 0.9)).max()
    assert error < 1e-3 if settles else error > 1e5
