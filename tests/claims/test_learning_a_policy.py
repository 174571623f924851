"""What lesson 13 says about sampled runs, on seeds that the page does not use."""

import ast
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import examples
from tdlib.explorers.learning_a_policy import gradient_error
from tdlib.learning.actor import actor_critic
from tdlib_server.lessons import lessons_folder, read_notebook

# Wider than the page's, so that neither side's best lies beyond them.
SIZES = {
    0: {"alpha": [4, 16, 64, 1024, 16384], "critic_alpha": [0.4, 0.8, 1]},
    0.9: {"alpha": [2, 4, 8, 16, 32], "critic_alpha": [0.05, 0.1, 0.2]},
}


@td.jit_compile
@td.declare(
    policy="softmax",
    run_state={"critic": lambda h: np.zeros(len(h))},
    episode_state={"critic_traces": lambda h: np.zeros(len(h))},
)
def without_time_discount(
    h, traces, state, action, reward, next_state, next_action, terminated, critic, critic_traces,
    lam, gamma, alpha, critic_alpha,
):  # fmt: skip
    return actor_critic(
        h, traces, state, action, reward, next_state, next_action, terminated, critic,
        critic_traces, np.zeros(1), alpha, lam, critic_alpha, lam, gamma,
    )  # fmt: skip


def race(seed, rule=td.actor_critic, **settings):
    sizes = {"runs": 30, "episodes": 20, "max_steps": 500, "progress": False}
    return td.sweep(rule, examples.first_maze(), seed=seed, **sizes, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "gamma", "winner"), [(10, 0.99, 0.9), (20, 0.99, 0.9), (10, 0.9, 0)]
)
def test_the_race_with_each_side_at_its_best_step_sizes(seed, gamma, winner):
    best = {
        lam: race(seed, lam=lam, critic_lam=lam, gamma=gamma, **sizes).mean.min()
        for lam, sizes in SIZES.items()
    }
    assert best[winner] < 0.9 * best[0.9 - winner]


@pytest.mark.slow
def test_without_the_time_discount_traces_win_at_the_lower_gamma_too():
    none, traces = (
        race(10, without_time_discount, lam=lam, gamma=0.9, **sizes).mean.min()
        for lam, sizes in SIZES.items()
    )
    assert traces < 0.9 * none


@pytest.mark.slow
@pytest.mark.parametrize("seed", [10, 20])
def test_credit_needs_a_trace_or_a_critic(seed):
    study = race(seed, lam=[0, 0.9], critic_lam=0, gamma=0.99, alpha=4, critic_alpha=[0, 0.8])
    (neither, critic), (trace, _) = study.curves[..., -5:].mean(axis=-1)
    assert neither > 100 and neither > 2 * max(critic, trace)


@pytest.mark.slow
@pytest.mark.parametrize(("lam", "error"), [(0, 1), (0.5, 0), (0.8, 0.5), (1, 0.5)])
def test_the_gradients_exact_bias_and_variance_agree_with_a_sampled_trace(lam, error):
    count, explorer = 200_000, gradient_error()
    explorer.set(lam=lam, error=error, episodes=1)
    rng, height, trace, total = np.random.default_rng(10), 0, 0, 0
    for t in range(6):
        climb, value = rng.integers(2, size=count), (1 - error) * (height + (6 - t) / 2)
        height, trace = height + climb, lam * trace + climb - 0.5
        target = height if t == 5 else (1 - error) * (height + (5 - t) / 2)
        total += (target - value) * trace
    squares = (total - total.mean()) ** 2
    for name, samples in {"bias": total - 1.5, "variance": squares}.items():
        assert abs(float(explorer.numbers[name]) - samples.mean()) < 4 * samples.std() / count**0.5
    explorer.close()


@pytest.fixture(scope="module")
def page():
    """The functions that the lesson's own cells define."""
    names = {"np": np, "td": td, "gym": gym}
    for cell in read_notebook(lessons_folder() / "13_learning_a_policy.ipynb").cells:
        if cell.cell_type == "code":
            defined = [n for n in ast.parse(cell.source).body if isinstance(n, ast.FunctionDef)]
            exec(compile(ast.Module(defined, []), "lesson 13", "exec"), names)
    return SimpleNamespace(**names)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(10, 15), range(20, 25)])
def test_gae_learns_cartpole_and_only_one_of_the_two_bugs_costs_much(page, seeds):
    right, limit, last = (
        np.array([page.train(seed, **bug) for seed in seeds])
        for bug in ({}, {"bug": page.time_limit}, {"bug": page.last_value})
    )
    assert (right[:, 0] > 20).all()
    right, limit, last = (falls[:, -20:].mean(axis=1) for falls in (right, limit, last))
    assert right.max() < 1 and right.mean() < 0.3  # At 1, four episodes in five last 200 steps.
    assert limit.mean() < 0.5 and limit.mean() < last.mean() / 2
    assert last.mean() > 5 * right.mean() and last.max() < 5
