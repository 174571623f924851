"""SARSA replayed and live."""

import functools

import numpy as np
import pytest

import tdlib as td

RULES = [
    (td.sarsa_lambda, {"lam": 0.7}),
    (td.sarsa_lambda, {"lam": 0.7, "trace": "replacing"}),
    (td.watkins_q_lambda, {"lam": 0.7}),
    (td.true_online_sarsa, {"lam": 0.7}),
    (td.n_step_sarsa, {"n": 1}),
    (td.n_step_sarsa, {"n": 4}),
    (td.n_step_sarsa, {"n": 1000}),
]
ROOM = td.maze("S..\n.#.\n..G")


def one_step(
    q, traces, state, action, reward, next_state, next_action, terminated, alpha, lam, gamma
):
    delta = reward + (0 if terminated else gamma * q[next_state, next_action]) - q[state, action]
    traces = gamma * lam * traces
    traces[state, action] += 1
    return q + alpha * delta * traces, traces


def whole_episode(ep, q, alpha, lam, gamma):
    S, A, traces = ep.states, [*ep.actions, 0], np.zeros_like(q)
    for t, reward in enumerate(ep.rewards):
        ends = ep.terminated and t == len(ep) - 1
        q, traces = one_step(
            q, traces, S[t], A[t], reward, S[t + 1], A[t + 1], ends, alpha, lam, gamma
        )
    return q


def test_sarsa_lambda_is_the_textbook_loop(drawn):
    settings = {"alpha": drawn.alpha, "lam": drawn.lam, "gamma": drawn.gamma}
    expected = whole_episode(drawn.ep, drawn.Q, **settings)
    np.testing.assert_allclose(td.sarsa_lambda(drawn.ep, drawn.Q, **settings), expected)
    record = td.record(td.sarsa_lambda, drawn.ep, drawn.Q, **settings)
    np.testing.assert_allclose(record.values[-1], expected)
    assert np.flatnonzero(record.traces[0]) == [3 * drawn.ep.states[0] + drawn.ep.actions[0]]


def test_n_step_sarsa_by_hand():
    ep = td.Episode([0, 1, 0], [1, 2], terminated=False, actions=[0, 1, 1])
    q = td.n_step_sarsa(ep, [[0, 10], [0, 0]], alpha=0.5, n=2, gamma=0.5)
    assert q.tolist() == [[(1 + 1 + 2.5) / 2, 10], [0, (2 + 5) / 2]]


@pytest.mark.parametrize(("rule", "own"), RULES)
def test_replaying_the_live_episodes_gives_the_same_values(rule, own):
    settings = {"alpha": 0.3, "gamma": 0.9, **own}
    run = td.learn(rule, ROOM, episodes=30, epsilon=0.3, seed=1, q=0.5, max_steps=12, **settings)
    assert {ep.terminated for ep in run.episodes} == {True, False}
    assert run.steps.max() == 12 and (run.returns == -run.steps).all()
    q = np.full((9, 4), 0.5)
    for ep in run.episodes:
        q = rule(ep, q, **settings)
        # The action that each target used is the one that was then taken.
        assert (ROOM.P[ep.states[:-1], ep.actions[: len(ep)], ep.states[1:]] == 1).all()
    np.testing.assert_allclose(run.q, q, rtol=1e-12)


@pytest.mark.parametrize("mine", [one_step, whole_episode])
def test_a_learners_rule_learns_live_and_in_a_sweep(mine):
    settings = {"episodes": 4, "seed": 2, "alpha": 0.5, "lam": 0.5, "gamma": 0.5, "max_steps": 20}
    run, expected = (td.learn(rule, ROOM, **settings) for rule in (mine, td.sarsa_lambda))
    assert run.episodes == expected.episodes
    np.testing.assert_allclose(run.q, expected.q)
    study, expected = (td.sweep(rule, ROOM, runs=3, **settings) for rule in (mine, td.sarsa_lambda))
    assert (study.curves == expected.curves).all()


@pytest.mark.parametrize("epsilon", [0, 0.4, 1])
def test_actions_are_epsilon_greedy_with_ties_shared(epsilon):
    q = np.tile([1.0, 0, 1, 1], (9, 1))
    expected = epsilon / 4 + (1 - epsilon) * np.array([1, 0, 1, 1]) / 3
    np.testing.assert_allclose(td.epsilon_greedy_policy(q, epsilon)[0], expected)
    run = td.learn(
        td.sarsa_lambda,
        ROOM,
        episodes=300,
        epsilon=epsilon,
        seed=0,
        q=q,
        alpha=0,
        lam=0,
        gamma=1,
        max_steps=100,
    )
    actions = np.concatenate([ep.actions for ep in run.episodes])
    np.testing.assert_allclose(np.bincount(actions) / len(actions), expected, atol=0.02)


def test_a_seed_fixes_the_run_and_a_generator_continues_it():
    settings = {"alpha": 0.5, "lam": 0.5, "gamma": 1}
    whole = td.learn(td.sarsa_lambda, ROOM, episodes=6, seed=3, **settings)
    rng = np.random.default_rng(3)
    first = td.learn(td.sarsa_lambda, ROOM, episodes=3, seed=rng, **settings)
    second = td.learn(td.sarsa_lambda, ROOM, episodes=3, seed=rng, q=first.q, **settings)
    assert first.episodes + second.episodes == whole.episodes
    assert (
        td.learn(td.sarsa_lambda, ROOM, episodes=6, seed=4, **settings).episodes != whole.episodes
    )


def test_a_rule_that_declares_epsilon_is_given_it():
    seen = []

    @td.declare(epsilon="epsilon")
    def spy(q, traces, state, action, reward, next_state, next_action, ends, epsilon=0.1):
        seen.append(epsilon)
        return q, traces

    td.learn(spy, ROOM, episodes=1, seed=0, epsilon=0.5, max_steps=1)
    td.sweep(spy, ROOM, runs=1, episodes=1, epsilon=[0.2, 0.3], max_steps=1)
    assert seen == [0.5, 0.2, 0.3]


def test_many_settings_do_not_make_a_rule_one_step():
    def wide(ep, q, alpha, lam, gamma, trace="accumulating", cut=False, verbose=False):
        return q + 1

    assert (
        td.learn(wide, ROOM, episodes=2, seed=0, alpha=1, lam=1, gamma=1, max_steps=3).q == 2
    ).all()


def test_a_partial_rule_is_the_rule_with_those_settings():
    rule, rest = functools.partial(td.n_step_sarsa, n=4), {"alpha": 0.5, "gamma": 1}
    run = td.learn(rule, ROOM, episodes=5, seed=0, **rest)
    assert run.episodes == td.learn(td.n_step_sarsa, ROOM, episodes=5, seed=0, n=4, **rest).episodes
    assert td.sweep(rule, ROOM, **rest).mean == td.sweep(td.n_step_sarsa, ROOM, n=4, **rest).mean
    assert td.record(rule, run.episodes[0], np.zeros((9, 4)), **rest).errors[0] == -4


def test_the_best_control_setting_earns_most_even_if_it_takes_longer():
    # From state 0, action 0 ends at once with nothing, and action 1 takes two steps and pays 1.
    P, R = np.zeros((3, 2, 3)), np.zeros((3, 2, 3))
    P[0, 0, 2] = P[0, 1, 1] = P[1, :, 2] = R[1, :, 2] = 1
    world = td.MDP(P, R, terminal=[2])
    study = td.sweep(td.sarsa_lambda, world, alpha=[0, 0.5], lam=0.9, gamma=1, episodes=30)
    assert study.mean[0] < study.mean[1] and study.best() == {"alpha": 0.5}
    heading, best = repr(study).splitlines()
    assert heading.startswith("return per episode")
    assert best.startswith(f"best of 2 alpha: {study.returns.mean.max():.3f} ±")
    assert f"(in {study.mean[1]:.3f} ±" in best
