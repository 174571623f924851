"""Schedules, per-state λ and γ, off-policy TD, LSTD and actor-critic, against their definitions."""

import csv
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import tdlib as td

WALK, BAIRD = td.random_walk(5), td.baird()
OFF_POLICY = {"features": BAIRD.features, "target": BAIRD.target, "behaviour": BAIRD.behaviour}
exact = np.vectorize(lambda x: Fraction(float(x)), otypes=[object])


def close(got, expected):
    np.testing.assert_allclose(got, np.array(expected, float), rtol=1e-10, atol=1e-10)


@pytest.fixture
def varied(drawn):
    """`drawn`, with features, two policies, and λ, γ and an interest for each state."""
    rng = np.random.default_rng(len(drawn.ep))
    drawn.lams, drawn.gammas, drawn.interest = rng.choice([0, 0.3, 0.75, 1], (3, 5))
    drawn.each = {"lam": td.per_state(drawn.lams), "gamma": td.per_state(drawn.gammas)}
    drawn.X, drawn.w = rng.normal(size=(5, 3)) / 2, rng.normal(size=3)
    drawn.pi, drawn.b = rng.dirichlet([2, 2, 2], (2, 5))
    return drawn


def n_step_return(ep, V, t, n, gammas):
    S, end = ep.states, min(t + n, len(ep))
    G = sum(np.prod(gammas[S[t + 1 : k + 1]]) * Fraction(ep.rewards[k]) for k in range(t, end))
    ended = ep.terminated and end == len(ep)
    return G + (0 if ended else np.prod(gammas[S[t + 1 : end + 1]]) * V[S[end]])


def lambda_return(ep, V, t, lams, gammas):
    """Each n-step return, weighed by the chance of going on until then and stopping there."""
    S, left = ep.states, len(ep) - t
    return sum(
        np.prod(lams[S[t + 1 : t + n]])
        * (1 if n == left else 1 - lams[S[t + n]])
        * n_step_return(ep, V, t, n, gammas)
        for n in range(1, left + 1)
    )


def test_per_state_targets_are_their_definitions(varied):
    ep, V, times = varied.ep, exact(varied.V), range(len(varied.ep))
    lams, gammas, gamma = exact(varied.lams), exact(varied.gammas), varied.each["gamma"]
    expected = [lambda_return(ep, V, t, lams, gammas) for t in times]
    close(td.lambda_returns(ep, varied.V, **varied.each), expected)
    expected = [n_step_return(ep, V, t, varied.n, gammas) for t in times]
    close(td.n_step_returns(ep, varied.V, n=varied.n, gamma=gamma), expected)
    expected = [n_step_return(ep, V, t, 1, gammas) - V[ep.states[t]] for t in times]
    close(td.td_errors(ep, varied.V, gamma=gamma), expected)
    fade, S = lams * gammas, ep.states
    expected = [
        [sum(np.prod(fade[S[k + 1 : t + 1]]) for k in range(t + 1) if S[k] == s) for s in range(5)]
        for t in times
    ]
    close(td.traces(ep, **varied.each), expected)


def test_per_state_rules_are_their_forward_views(varied):
    ep, start, alpha = varied.ep, exact(varied.V), Fraction(varied.alpha)
    lams, gammas, S = exact(varied.lams), exact(varied.gammas), varied.ep.states
    summed, in_turn, settings = start.copy(), start.copy(), {"alpha": varied.alpha, **varied.each}
    for t in range(len(ep)):
        summed[S[t]] += alpha * (lambda_return(ep, start, t, lams, gammas) - start[S[t]])
        in_turn[S[t]] += alpha * (lambda_return(ep, in_turn, t, lams, gammas) - in_turn[S[t]])
    close(td.offline_lambda_return(ep, varied.V, **settings), in_turn)
    close(td.offline_lambda_return(ep, varied.V, updates="summed", **settings), summed)
    close(td.td_lambda(ep, varied.V, updates="summed", **settings), summed)
    close(td.td_lambda(ep, varied.V, updates="summed", features=np.eye(5), **settings), summed)

    # The online λ-return bootstraps from each estimate as it was on arrival.
    online, on_arrival = start, np.zeros(len(ep) + 1, object)
    for h in range(1, len(ep) + 1):
        on_arrival[h], online = online[S[h]], start.copy()
        by_time = td.Episode(range(h + 1), ep.rewards[:h], ep.terminated and h == len(ep))
        for t in range(h):
            G = lambda_return(by_time, on_arrival, t, lams[S], gammas[S])
            online[S[t]] += alpha * (G - online[S[t]])
    close(td.true_online_td(ep, varied.V, **settings), online)


@pytest.mark.parametrize("trace", ["accumulating", "replacing", "dutch"])
def test_constant_per_state_values_give_the_constants_results(varied, trace):
    same = {"lam": td.per_state([varied.lam] * 5), "gamma": td.per_state([varied.gamma] * 5)}
    for table, own in ((varied.V, {}), (varied.w, {"features": varied.X})):
        settings = {"alpha": varied.alpha, "trace": trace, **own}
        expected = td.td_lambda(varied.ep, table, lam=varied.lam, gamma=varied.gamma, **settings)
        close(td.td_lambda(varied.ep, table, **same, **settings), expected)


def test_true_values_with_a_discount_for_each_state():
    gammas = np.array([0.2, 1, 0.5, 0, 0.9, 1, 0.7])
    expected = np.linalg.solve(np.eye(7) - WALK.P * gammas, (WALK.P * WALK.R).sum(axis=1))
    close(WALK.values(td.per_state(gammas)), expected)
    study = td.sweep(td.td_lambda, WALK, alpha=0, lam=0.5, gamma=[td.per_state(gammas), 1], runs=2)
    close(study.mean, [np.sqrt(np.mean(V[1:-1] ** 2)) for V in (expected, WALK.values(1))])


@pytest.mark.parametrize("rule", [td.off_policy_td, td.emphatic_td])
def test_off_policy_rules_are_their_definitions(varied, rule):
    ep, S, X, w = varied.ep, varied.ep.states, exact(varied.X), exact(varied.w)
    lam, gamma, interest = (exact(x)[S] for x in (varied.lams, varied.gammas, varied.interest))
    rho = (exact(varied.pi) / exact(varied.b))[S[:-1], ep.actions[: len(ep)]]

    def emphasis(t):
        F = sum(interest[k] * np.prod(rho[k:t] * gamma[k + 1 : t + 1]) for k in range(t + 1))
        return lam[t] * interest[t] + (1 - lam[t]) * F if rule is td.emphatic_td else 1

    for t in range(len(ep)):
        ahead = 0 if ep.terminated and t == len(ep) - 1 else gamma[t + 1] * (w @ X[S[t + 1]])
        E = sum(
            np.prod(rho[k : t + 1]) * np.prod((gamma * lam)[k + 1 : t + 1]) * emphasis(k) * X[S[k]]
            for k in range(t + 1)
        )
        w = w + Fraction(1, 16) * (Fraction(ep.rewards[t]) + ahead - w @ X[S[t]]) * E
    own = {"interest": td.per_state(varied.interest)} if rule is td.emphatic_td else {}
    policies = {"target": varied.pi, "behaviour": varied.b}
    close(rule(ep, varied.w, features=varied.X, alpha=1 / 16, **policies, **varied.each, **own), w)


@pytest.mark.slow
def test_off_policy_td_diverges_in_bairds_world_and_on_policy_td_does_not():
    settings = {"values": BAIRD.weights, "alpha": 0.01, "lam": 0, "gamma": 0.99, "runs": 5}
    assert (
        td.sweep(td.off_policy_td, BAIRD, episodes=60, **settings, **OFF_POLICY).diverged_runs == 5
    )
    same = OFF_POLICY | {"target": BAIRD.behaviour}
    curve = td.sweep(td.off_policy_td, BAIRD, episodes=60, **settings, **same).curves
    assert curve[-1] < curve[0] < 6


def test_lstd_is_the_books_batch_example():
    a_then_b, just_b = (
        td.Episode([0, 1, 2], [0, 0]),
        [td.Episode([1, 2], [r]) for r in [1] * 6 + [0]],
    )
    close(td.lstd([a_then_b, *just_b], np.eye(3), lam=0, gamma=1), [3 / 4, 3 / 4, 0])
    close(td.lstd([a_then_b, *just_b], np.eye(3), lam=1, gamma=1), [0, 3 / 4, 0])


def test_at_lstds_weights_the_exact_forward_updates_add_up_to_nothing(varied):
    ep, X = varied.ep, varied.X
    episodes = [ep, td.Episode([0, 1, 2, 3, 4], [1, -2, 0, 3])]
    w = td.lstd(episodes, X, lam=varied.lam, gamma=0.9)
    V, lams, gammas = exact(X) @ exact(w), exact([varied.lam] * 5), exact([0.9] * 5)
    updates = [
        (lambda_return(e, V, t, lams, gammas) - V[s]) * exact(X[s])
        for e in episodes
        for t, s in enumerate(e.states[:-1])
    ]
    np.testing.assert_allclose(np.array(sum(updates), float), 0, atol=1e-8)
    last = td.lstd_lambda(episodes, w, features=X, lam=varied.lam, gamma=0.9, ridge=1e-11)
    np.testing.assert_allclose(last, w, rtol=1e-5)


def test_one_over_n_is_the_mean_of_the_returns():
    episodes = td.sample_episodes(WALK, 9, seed=0)
    V = td.counting_monte_carlo(episodes, np.full(7, 5.0), gamma=1)
    returns = [[ep.rewards[-1] for ep in episodes for s in ep.states if s == k] for k in range(7)]
    close(V[1:-1], [np.mean(found) for found in returns[1:-1]])


def test_counting_rules_divide_each_update_by_its_own_count(drawn):
    ep, lam, gamma = drawn.ep, Fraction(drawn.lam), Fraction(drawn.gamma)
    pairs = ep.states * 3 + np.r_[ep.actions, 0][: len(ep) + 1]
    V, E, N = exact(drawn.Q.ravel()), np.zeros(15, object), np.zeros(15, object)
    for t, (here, there) in enumerate(pairwise(pairs)):
        ahead = 0 if ep.terminated and t == len(ep) - 1 else V[there]
        E, N[here] = gamma * lam * E, N[here] + 1
        E[here] += 1
        V = V + (Fraction(ep.rewards[t]) + gamma * ahead - V[here]) * E / np.maximum(N, 1) ** 2
    settings = {"lam": drawn.lam, "gamma": drawn.gamma, "power": 2}
    on_pairs = td.Episode(pairs, ep.rewards, ep.terminated)
    close(td.counting_td_lambda(on_pairs, drawn.Q.ravel(), **settings), V)
    close(td.record(td.counting_sarsa_lambda, ep, drawn.Q, **settings).values[-1].ravel(), V)


def one_over(k):
    return 1 / k


def test_a_schedule_gives_each_episode_its_own_value():
    seen = []

    def predicts(ep, values, alpha, gamma):
        seen.append(alpha)
        return values

    @td.declare(epsilon="epsilon")
    def acts(q, traces, state, action, reward, next_state, next_action, ends, alpha, epsilon):
        seen.append((alpha, epsilon))
        return q, traces

    td.sweep(predicts, WALK, alpha=one_over, gamma=1, runs=2, episodes=3)
    assert seen == [1, 1 / 2, 1 / 3] * 2
    settings = {"alpha": one_over, "epsilon": lambda k: k / 4, "episodes": 2, "max_steps": 1}
    seen.clear()
    td.learn(acts, td.maze("S.G"), seed=0, **settings)
    td.sweep(acts, td.maze("S.G"), runs=1, **settings)
    assert seen == [(1, 1 / 4), (1 / 2, 1 / 2)] * 2
    settings = {"alpha": 0, "lam": 0, "gamma": 1, "q": np.tile([0, 1.0, 0, 0], (9, 1)), "seed": 0}
    run = td.learn(
        td.sarsa_lambda, td.maze("S.......G"), epsilon=lambda k: k % 2, episodes=4, **settings
    )
    assert run.steps[1] == run.steps[3] == 8 < min(run.steps[0], run.steps[2])


ACTOR = {"alpha": 0.3, "lam": 0.7, "critic_alpha": 0.2, "critic_lam": 0.4, "gamma": 0.9}


def test_actor_critic_follows_the_numerical_gradient_of_its_own_policy():
    room = td.maze("S..\n..G")
    run = td.learn(td.actor_critic, room, episodes=4, seed=0, max_steps=15, **ACTOR)
    h, V = np.zeros((6, 4)), np.zeros(6)
    for ep in run.episodes:
        E, z = np.zeros((6, 4)), np.zeros(6)
        for t, (s, reward, to, ended) in enumerate(ep.steps()):
            nudged = h[s] + 1e-20j * np.eye(4)  # The complex step gives a derivative exactly.
            log_pi = nudged[:, ep.actions[t]] - np.log(np.exp(nudged).sum(axis=1))
            delta = reward + 0.9 * V[to] * (not ended) - V[s]
            E, z = 0.9 * 0.7 * E, 0.9 * 0.4 * z + np.eye(6)[s]
            E[s] += 0.9**t * log_pi.imag / 1e-20
            h, V = h + 0.3 * delta * E, V + 0.2 * delta * z
    close(run.q, h)
    close(run.critic, V)


def test_an_actor_draws_from_the_softmax():
    h, still = np.tile(np.log([0.1, 0.2, 0.3, 0.4]), (9, 1)), ACTOR | {"alpha": 0}
    close(td.softmax_policy(h + 1000)[0], [0.1, 0.2, 0.3, 0.4])
    run = td.learn(td.actor_critic, td.maze("S..\n...\n..G"), episodes=200, seed=0, q=h, **still)
    actions = np.concatenate([ep.actions for ep in run.episodes])
    np.testing.assert_allclose(np.bincount(actions) / len(actions), [0.1, 0.2, 0.3, 0.4], atol=0.02)


def middle(table):
    return table[3]


def test_a_measure_of_ones_own_and_each_runs_score():
    def count_up(ep, values, step, gamma):
        return values + step * (ep.rewards[-1] > 0)

    study = td.sweep(
        count_up, WALK, step=[1, 2], gamma=1, runs=40, episodes=1, measure=middle, keep_runs=True
    )
    assert study.measure == "middle" and set(study.run_scores[0]) == {0, 1}
    close(study.at(step=2).run_scores, 2 * study.run_scores[0])
    close(study.run_scores.mean(axis=1), study.mean)
    close(study.run_scores.std(axis=1, ddof=1) / 40**0.5, study.stderr)


def test_a_tidy_table_has_one_row_for_each_thing_asked_for(tmp_path):
    def rule(ep, values, alpha, note, gamma):
        return values + alpha

    study = td.sweep(
        rule,
        WALK,
        alpha=[0.5, one_over],
        note=["λ, 1", "=1+1"],
        gamma=1,
        runs=3,
        episodes=2,
        keep_runs=True,
    )
    assert list(study.table()) == ["alpha", "note", "gamma", "mean", "stderr", "diverged_runs"]
    assert study.table("run")["run"] == [1, 2, 3] * 4
    study.to_csv(tmp_path / "study.csv", by="episode")
    rows = list(csv.DictReader((tmp_path / "study.csv").read_text("utf-8-sig").splitlines()))
    assert [rows[k]["note"] for k in (0, 2)] == ["λ, 1", "'=1+1"] and len(rows) == 8
    assert (rows[5]["alpha"], rows[5]["episode"]) == ("one_over", "2")
    assert float(rows[5]["mean"]) == study.at(alpha=one_over, note="λ, 1").curves[1]
    steps = td.sweep(td.sarsa_lambda, td.maze("S.G"), alpha=0.5, lam=0, gamma=1, runs=2).table()
    assert steps["returns_mean"] == [-steps["mean"][0]]


EP, RULE = td.Episode([0, 6, 1], [0, 0], False, [1, 0, 0]), {"alpha": 0.1, "lam": 0, "gamma": 0.9}
HALF = td.per_state([0.5] * 7)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: td.per_state([0.5, 2]), "from 0 to 1, got 2"),
        (lambda: td.lambda_returns(EP, np.zeros(8), lam=HALF, gamma=1), "each of the 8 states"),
        (
            lambda: td.n_step_td(EP, np.zeros(7), alpha=1, n=2, gamma=HALF),
            "cannot take td.per_state",
        ),
        (
            lambda: td.sarsa_lambda(EP, np.zeros((7, 2)), **RULE | {"lam": HALF}),
            "cannot take td.per",
        ),
        (lambda: td.sweep(td.td_lambda, WALK, **RULE | {"alpha": lambda k: 2 - k}), r"alpha\(3\)"),
        (
            lambda: td.td_lambda(EP, np.zeros(7), **RULE | {"alpha": one_over}),
            "alpha must be a num",
        ),
        (
            lambda: td.off_policy_td(
                EP, BAIRD.weights, **RULE, **OFF_POLICY | {"behaviour": BAIRD.target}
            ),
            "never takes action 0 in state 6",
        ),
        (
            lambda: td.sweep(
                td.off_policy_td, BAIRD, **RULE, **OFF_POLICY | {"behaviour": [0] * 7}
            ),
            "behaviour never does",
        ),
        (
            lambda: td.learn(
                td.actor_critic, td.maze("SG"), episodes=1, seed=0, epsilon=0.2, **ACTOR
            ),
            "has no epsilon",
        ),
        (lambda: td.lstd([], np.eye(2), lam=0, gamma=1), "at least one episode"),
        (lambda: td.lstd([td.Episode([0, 0], [1], False)], [[1]], lam=0, gamma=1), "no weights"),
        (lambda: td.sweep(td.td_lambda, WALK, runs=2, **RULE).table("run"), "keep_runs=True"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
