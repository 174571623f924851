"""What lesson 06 says about sampled results holds for seeds other than the one on the page."""

from itertools import product

import numpy as np
import pytest

import tdlib as td
from tdlib.explorers.sarsa_lambda import MAZE, ROOM

each_seed = pytest.mark.parametrize("seed", [1, 2, 3])
WINDY = td.windy_gridworld()
IN_THE_WIND = {"alpha": 0.3, "gamma": 1, "episodes": 100, "max_steps": 1000}
IN_A_MAZE = {"alpha": 0.3, "gamma": 0.95, "episodes": 30, "max_steps": 1000}
TRACES = {"lam": 0.9, "trace": "replacing"}


def race(world, seed, settings):
    """One-step SARSA, 4-step SARSA and SARSA(0.9)."""
    steps = td.sweep(td.n_step_sarsa, world, n=[1, 4], runs=20, seed=seed, **settings)
    traces = td.sweep(td.sarsa_lambda, world, runs=20, seed=seed, **TRACES, **settings)
    return steps.at(n=1), steps.at(n=4), traces


def in_the_wind(seed, rule=td.sarsa_lambda, **settings):
    return td.sweep(rule, WINDY, runs=20, seed=seed, **IN_THE_WIND | settings)


def greedy_lengths(world, settings, agents):
    lengths = []
    for seed in range(agents):
        q = td.learn(td.sarsa_lambda, world, seed=seed, **TRACES, **settings).q
        ep = td.sample_episode(world, policy=td.epsilon_greedy_policy(q), seed=0, max_steps=99)
        lengths.append(len(ep) if ep.terminated else np.inf)
    return np.array(lengths)


def goal_pays(text):
    return td.maze(text, step_reward=0, goal_reward=1)


@pytest.mark.slow
@each_seed
def test_traces_halve_the_steps_in_the_wind_and_no_curve_reaches_fifteen(seed):
    one, four, traces = race(WINDY, seed, IN_THE_WIND)
    assert traces.mean < four.mean < one.mean
    assert 0.45 < traces.mean / one.mean < 0.58
    assert min(study.curves.min() for study in (one, four, traces)) > 16


@pytest.mark.slow
@each_seed
def test_looking_too_far_ahead_is_worse_than_one_step(seed):
    one, four, twenty = in_the_wind(seed, td.n_step_sarsa, n=[1, 4, 20]).mean
    assert four < one < twenty
    assert in_the_wind(seed, lam=1, trace="replacing").mean > 2 * one
    assert in_the_wind(seed, lam=1, trace="accumulating").diverged_runs == 20


@pytest.mark.slow
@each_seed
def test_more_exploration_lifts_the_end_of_the_curve(seed):
    ends = in_the_wind(seed, epsilon=[0, 0.1, 0.3], **TRACES).curves[:, -20:].mean(axis=1)
    assert (np.diff(ends) > 1).all()


@pytest.mark.slow
def test_most_greedy_paths_are_short_and_a_few_never_arrive():
    lengths = greedy_lengths(WINDY, IN_THE_WIND, agents=60)
    assert np.mean(lengths <= 19) > 0.7
    assert 0 < np.isinf(lengths).mean() < 0.25


@pytest.mark.slow
@each_seed
def test_traces_still_win_when_each_has_its_best_step_size(seed):
    alphas = [0.3, 0.5, 0.7, 0.9]
    study = in_the_wind(seed, lam=[0, 0.9, 0.99], alpha=alphas, trace="replacing")
    none, long, longest = (study.at(lam=lam).mean.min() for lam in study.axes["lam"])
    assert 56 < none < 64 and 36 < long < 44 and longest > long
    assert study.at(lam=0).best()["alpha"] > 0.3


@pytest.mark.slow
@each_seed
def test_the_first_episode_is_a_dead_heat_and_then_traces_win(seed):
    one, four, traces = race(goal_pays(MAZE), seed, IN_A_MAZE)
    assert one.curves[0] == four.curves[0] == traces.curves[0]
    assert traces.mean < four.mean < one.mean


@pytest.mark.slow
@each_seed
def test_costs_shorten_the_first_episode(seed):
    costly, free = (race(world, seed, IN_A_MAZE) for world in (td.maze(MAZE), goal_pays(MAZE)))
    assert np.mean([study.curves[0] for study in costly]) < free[0].curves[0]


@pytest.mark.slow
@each_seed
def test_the_gap_grows_in_a_large_room(seed):
    large = "S" + "." * 14 + "\n" + ("." * 15 + "\n") * 13 + "." * 14 + "G"
    races = [race(goal_pays(text), seed, IN_A_MAZE) for text in (MAZE, large)]
    small_gap, large_gap = (one.mean - traces.mean for one, _, traces in races)
    assert large_gap > 2 * small_gap


@pytest.mark.slow
def test_the_route_kept_is_seldom_the_shortest():
    lengths = greedy_lengths(goal_pays(MAZE), IN_A_MAZE, agents=60)
    assert lengths.min() >= 14
    assert np.mean(lengths == 14) < 0.3


@pytest.mark.slow
@each_seed
def test_an_agent_that_draws_its_target_action_separately_still_learns(seed):
    rng = np.random.default_rng(seed)

    def redraws(q, traces, state, action, reward, next_state, _, terminated, gamma):
        drawn = rng.choice(4, p=td.epsilon_greedy_policy(q[[next_state]], 0.1)[0])
        delta = reward + gamma * q[next_state, drawn] * (not terminated) - q[state, action]
        traces = gamma * 0.9 * traces
        traces[state, action] += 1
        return q + 0.3 * delta * traces, traces

    study = td.sweep(redraws, goal_pays(ROOM), gamma=0.95, runs=4, episodes=15, seed=seed)
    assert study.curves[-5:].mean() < 30  # a random walker needs 147


def test_the_leftover_of_a_separate_draw_has_mean_zero():
    q, chances = np.array([[4.0, 1], [2, 7], [0, 0]]), np.array([0.3, 0.7])
    states, rewards, mean = np.array([0, 1, 0, 2]), np.array([1.0, 2, 3]), 0
    for a1, a2, drawn1, drawn2 in product(range(2), repeat=4):
        taken = q[states, [1, a1, a2, 0]]
        errors = rewards + 0.9 * q[states[1:], [drawn1, drawn2, 0]] - taken[:-1]
        target = td.lambda_returns(td.Episode(range(4), rewards), taken, lam=0.5, gamma=0.9)[0]
        leftover = errors @ 0.45 ** np.arange(3) - (target - taken[0])
        gaps = q[1, drawn1] - q[1, a1], q[0, drawn2] - q[0, a2]
        assert leftover == pytest.approx(0.9 * (gaps[0] + 0.45 * gaps[1]))
        mean += chances[[a1, a2, drawn1, drawn2]].prod() * leftover
    assert mean == pytest.approx(0)
