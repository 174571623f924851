"""State and random numbers are declared. No parameter's name switches a behaviour on."""

import copy
import functools
import math
import pickle

import numpy as np
import pytest

import tdlib as td
from tdlib.frame.source import listing

WALK = td.random_walk(5, noise=0.3)
ROOM = td.maze("S..\n.#.\n..G")
CAR = td.mountain_car(tilings=2, tiles=4, max_steps=50)
ACTOR = {"alpha": 0.3, "lam": 0.7, "critic_alpha": 0.2, "critic_lam": 0.4, "gamma": 0.9}
FORMS = [lambda rule: rule, pytest.param(td.jit_compile, marks=pytest.mark.slow)]


@td.declare(run_state={"beta": np.zeros_like, "h": np.zeros_like})
def tidbd(ep, values, beta, h, alpha, theta, lam, gamma):
    """TD(λ) whose step size α exp(β) is learned for each state."""
    E = np.zeros(len(values))
    for state, reward, next_state, terminal in ep.steps():
        delta = reward + (0.0 if terminal else gamma * values[next_state]) - values[state]
        beta[state] += theta * delta * h[state]
        step_sizes = alpha * np.exp(beta)
        E *= gamma * lam
        E[state] += 1
        values += delta * step_sizes * E
        h[state] *= max(0.0, 1 - step_sizes[state] * E[state])
        h += delta * step_sizes * E
    return values


def compute_tidbd_errors(episodes, alpha, theta, lam):
    """The same algorithm as one loop over a run, in lists."""
    V, beta, h = ([0.0] * 7 for _ in range(3))
    errors = []
    for ep in episodes:
        E = [0.0] * 7
        for state, reward, next_state, terminal in ep.steps():
            delta = reward + (0 if terminal else V[next_state]) - V[state]
            for i in range(7):
                x = float(i == state)
                beta[i] += theta * delta * x * h[i]
                step_size = alpha * math.exp(beta[i])
                E[i] = lam * E[i] + x
                V[i] += step_size * delta * E[i]
                h[i] = h[i] * max(0, 1 - step_size * x * E[i]) + step_size * delta * E[i]
        errors.append(np.sqrt(np.mean((V - WALK.values(1))[1:-1] ** 2)))
    return errors


def list_runs(run_count):
    episodes = []
    td.sweep(lambda ep, V, gamma: episodes.append(ep) or V, WALK, gamma=1, runs=run_count)
    return [episodes[first : first + 10] for first in range(0, len(episodes), 10)]


@pytest.mark.parametrize("prepare", FORMS)
def test_tidbd_has_new_state_in_each_run_and_configuration(prepare):
    study = td.sweep(prepare(tidbd), WALK, alpha=0.1, theta=[0, 0.5], lam=0.6, gamma=1, runs=35)
    for theta in (0, 0.5):
        expected = [compute_tidbd_errors(run, 0.1, theta, 0.6) for run in list_runs(35)]
        np.testing.assert_allclose(study.at(theta=theta).curves, np.mean(expected, axis=0))
    assert abs(study.curves[0] - study.curves[1]).max() > 1e-3


@td.declare(
    run_state={"tables": lambda q: np.stack([q, q])},
    episode_state={"both_traces": lambda q: np.zeros((2, *q.shape))},
    rng="rng",
)
def double_q_lambda(
    q, traces, state, action, reward, next_state, next_action, terminated, tables, both_traces, rng,
    alpha, lam, gamma,
):  # fmt: skip
    """Update one of two tables, chosen at random. The agent acts on their mean."""
    index = int(rng.random() < 0.5)
    best_action = np.argmax(tables[index, next_state])
    next_value = 0.0 if terminated else tables[1 - index, next_state, best_action]
    delta = reward + gamma * next_value - tables[index, state, action]
    both_traces *= gamma * lam
    both_traces[index, state, action] += 1
    table = tables[index]
    table += alpha * delta * both_traces[index]
    if q[next_state, next_action] < q[next_state].max():
        both_traces.fill(0)
    return (tables[0] + tables[1]) / 2, traces


@pytest.mark.parametrize("prepare", FORMS)
def test_double_q_lambda_removes_maximization_bias(prepare):
    # Sutton & Barto, example 6.7: one action ends with 0, the others lead to rewards of mean -0.1.
    P = np.zeros((3, 8, 3))
    R = np.zeros((3, 8, 3))
    P[0, 0, 2] = P[0, 1:, 1] = P[1, :, 2] = 1
    R[1, :, 2] = -0.1
    world = td.MDP(P, R, terminal=[2], noise=1)
    settings = {"alpha": 0.1, "lam": 0.3, "gamma": 1, "runs": 30, "episodes": 60, "epsilon": 1}
    settings["measure"] = lambda q: q[0, 1:].mean()
    double = td.sweep(prepare(double_q_lambda), world, **settings)
    single = td.sweep(td.watkins_q_lambda, world, **settings)
    assert double.curves[-1] < 0.02 < 0.05 < single.curves[-1]
    assert (double.curves == td.sweep(double_q_lambda, world, threads=1, **settings).curves).all()


@td.declare(rng="noise")
def add_noise(ep, values, noise, scale, gamma):
    return values + scale * (noise.normal() + noise.integers(3))


@pytest.mark.parametrize("prepare", FORMS)
def test_a_rules_generator_is_seeded_and_independent_of_the_grid(prepare):
    sweep = functools.partial(td.sweep, world=WALK, gamma=1, runs=40, measure=lambda V: V[3])
    study = sweep(prepare(add_noise), scale=[1.0, 2.0], keep_runs=True)
    assert len(set(study.run_scores[0])) == 40
    np.testing.assert_allclose(study.curves[1], 2 * study.curves[0])
    assert (sweep(add_noise, scale=2.0).curves == study.curves[1]).all()
    assert (sweep(add_noise, scale=2.0, seed=1).curves != study.curves[1]).all()


def test_episode_state_is_reset_for_each_episode_and_keeps_its_dtype():
    seen = []

    @td.declare(
        run_state={"total": lambda q: np.full(1, 10)},
        episode_state={"visited": lambda q: np.zeros(len(q), bool)},
        history="ep",
        is_last_step="is_last",
    )
    def spy(q, traces, s, a, r, s2, a2, terminated, total, visited, ep, is_last):
        seen.append((int(total[0]), bool(visited[0]), len(ep), is_last))
        assert (total.dtype, visited.dtype) == (np.int64, np.bool_)
        total += 1
        visited[0] = True
        return q, traces

    td.sweep(spy, ROOM, runs=2, episodes=2, max_steps=2)
    run = [(10, False, 1, False), (11, True, 2, True), (12, False, 1, False), (13, True, 2, True)]
    assert seen == run * 2


class EpisodeCounter:
    """Returns the number of episodes or steps that it has seen."""

    def __init__(self):
        self.history = []

    def __call__(self, ep, values, gamma, offset=0):
        self.history.append(ep)
        return np.full_like(values, len(self.history) + offset)


@pytest.mark.parametrize("world", [WALK, ROOM], ids=["prediction", "control"])
@pytest.mark.parametrize("get_rule", [lambda x: x, lambda x: x.__call__], ids=["object", "method"])
def test_each_run_has_its_own_copy_of_a_callable_object(world, get_rule):
    counter = EpisodeCounter()
    settings = {"gamma": 1, "offset": [0, 10], "runs": 40, "episodes": 3, "max_steps": 1}
    study = td.sweep(get_rule(counter), world, measure=np.max, **settings)
    assert study.curves.tolist() == [[1, 2, 3], [11, 12, 13]] and not counter.history


class NoisyObject:
    step_count = 0

    @td.declare(rng="rng")
    def __call__(self, q, traces, s, a, r, s2, a2, terminated=False, *, rng):
        self.step_count += 1
        return q + rng.random() / self.step_count, traces

    update = __call__


@td.declare(episode_state={"start": np.copy})
def decay_to_start(q, traces, s, a, r, s2, a2, terminated, start):
    return (q + start) / 2 + r, traces


def test_a_replayed_episode_counts_once_in_a_callable_object():
    run = td.learn(EpisodeCounter(), ROOM, episodes=3, seed=0, gamma=1)
    assert run.rule.history == run.episodes


def test_a_declaration_survives_a_decorator():
    @functools.wraps(add_noise)
    def logged(*arguments, **keywords):
        return add_noise(*arguments, **keywords)

    assert sweep_walk(logged, scale=1).mean == sweep_walk(add_noise, scale=1).mean


def test_a_rule_can_pass_per_state_values_on_to_tdlib():
    def wrapper(ep, values, lam, gamma):
        return td.td_lambda(ep, values, alpha=0.1, lam=lam, gamma=gamma)

    lam = td.per_state(np.arange(7) / 7)
    assert sweep_walk(wrapper, lam=lam).mean == sweep_walk(td.td_lambda, alpha=0.1, lam=lam).mean


def test_an_overflow_is_divergence_only_where_the_values_are_large():
    def overflow(ep, values, gamma):
        return values * math.exp(1000)

    assert sweep_walk(overflow, values=1e6).diverged
    with pytest.raises(OverflowError, match="math range error"):
        sweep_walk(overflow)


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        (td.actor_critic, ACTOR),
        (td.counting_sarsa_lambda, {"lam": 0.5, "gamma": 0.9}),
        (
            td.sarsa_lambda,
            {"alpha": lambda k: 1 / k, "epsilon": lambda k: 1 / k, "lam": 0, "gamma": 1},
        ),
        (double_q_lambda, {"alpha": 0.1, "lam": 0.5, "gamma": 0.9}),
        (EpisodeCounter(), {"gamma": 1}),
        (NoisyObject(), {}),
        (NoisyObject().update, {}),
        (decay_to_start, {}),
    ],
)
def test_twenty_episodes_and_twenty_more_equal_forty(rule, settings):
    learn = functools.partial(td.learn, max_steps=30, **settings)
    whole = learn(rule, ROOM, episodes=40, seed=3)
    first = learn(rule, ROOM, episodes=20, seed=3)
    first = pickle.loads(pickle.dumps(first)) if first.rule is None else first
    for _ in range(2):  # Resuming leaves the earlier result unchanged.
        second = learn(first.rule or rule, ROOM, episodes=20, resume=first)
        assert first.episodes + second.episodes == whole.episodes and (second.q == whole.q).all()
        np.testing.assert_equal(second.run_state, whole.run_state)


def test_an_unused_parameter_changes_nothing():
    def step(q, traces, s, a, r, s2, a2, terminated, critic=None, counts=None, memory=1, last=2):
        assert (critic, counts, memory, last) == (None, None, 1, 2)
        return q, traces

    q = np.tile([0, 1e-9, 0, 0], (4, 1))
    run = td.learn(step, td.maze("S..G"), episodes=5, seed=0, q=q, epsilon=0)
    assert run.steps.tolist() == [3] * 5


def test_a_prediction_rules_own_epsilon_and_target_are_hyperparameters():
    seen = set()

    def rule(ep, values, gamma, target, epsilon=1e-8):
        seen.add((target, epsilon))
        return values

    study = td.sweep(rule, WALK, gamma=1, target=["mc", "td"], runs=1)
    assert study.axes == {"target": ["mc", "td"]} and seen == {("mc", 1e-8), ("td", 1e-8)}


def sweep_walk(rule, **settings):
    return td.sweep(rule, WALK, gamma=1, runs=1, **settings)


def learn_once(rule, world=ROOM, **settings):
    return td.learn(rule, world, **{"episodes": 1, "seed": 0} | settings)


def keep(q, traces, s, a, r, s2, a2, terminated):
    return q, traces


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sweep_walk(lambda ep, V, gamma, seed=0: V, seed=1), "'seed' .* clashes"),
        (lambda: sweep_walk(lambda ep, V, gamma, max_steps=5: V), "'max_steps' .* clashes"),
        (lambda: sweep_walk(lambda ep, V, gamma, features=1: V), "'features' .* clashes"),
        (lambda: sweep_walk(lambda ep, V, gamma, behaviour: V, behaviour=["a"]), "rename it"),
        (lambda: learn_once(lambda ep, q, episodes=3: q), "'episodes' .* clashes"),
        (lambda: learn_once(lambda ep, q, epsilon=1e-8: q), r'declare\(epsilon="epsilon"\)'),
        (lambda: sweep_walk(lambda ep, V, counts, gamma: V), r'declare\(run_state={"counts"'),
        (lambda: sweep_walk(lambda ep, V, sums, gamma: V), r'declare\(run_state={"sums"'),
        (lambda: learn_once(lambda q, E, s, a, r, s2, a2, end, memory: q), "episode_state="),
        (lambda: learn_once(lambda q, E, s, a, r, s2, a2, end, so_far, last: q), 'history="so_'),
        (lambda: learn_once(lambda q, E, s, a, r, s2, a2, end, critic: q), 'policy="softmax"'),
        (lambda: learn_once(lambda q, E, active, a, r, s2, a2, end: q, CAR), "tile_coded=True"),
        (lambda: learn_once(td.declare(tile_coded=True)(keep)), "numbered states"),
        (lambda: td.declare(rng="generator")(keep), "no parameter 'generator'"),
        (lambda: td.declare(rng="r", epsilon="r")(keep), "declared twice"),
        (lambda: td.declare(run_state={"h": np.zeros(3)}), "function of the initial table"),
        (lambda: sweep_walk(add_noise, scale=1, noise=2), "'noise' is declared"),
        (lambda: sweep_walk(td.declare(epsilon="e")(lambda ep, V, gamma, e: V)), "only run_state"),
        (
            lambda: sweep_walk(td.declare(run_state={"k": len})(lambda ep, V, gamma, k: V)),
            r"np.zeros\(1\) for one number",
        ),
        (
            lambda: learn_once(
                td.actor_critic, seed=np.random.default_rng(0), q=np.zeros((9, 4)), **ACTOR
            ),
            "pass resume=",
        ),
        (lambda: sweep_walk(add_noise, scale=1, measure=lambda V: None), "must return one number"),
        (
            lambda: sweep_walk(lambda ep, V, gamma: td.counting_monte_carlo(ep, V, gamma=gamma)),
            "counts would start from 0",
        ),
        (
            lambda: learn_once(td.declare(run_state={"N": np.zeros_like})(lambda ep, q, N: q)),
            "Write it in the one-step form",
        ),
        (
            lambda: sweep_walk(td.declare(run_state={"k": np.zeros})(lambda ep, V, gamma, k: V)),
            "must take the initial table",
        ),
        (
            lambda: learn_once(NoisyObject(), seed=None, resume=learn_once(NoisyObject())),
            r"earlier_result\.rule",
        ),
        (lambda: learn_once(keep, resume=learn_once(keep)), "omit q and seed"),
        (
            lambda: learn_once(td.actor_critic, seed=None, resume=learn_once(keep), **ACTOR),
            "does not hold the state that actor_critic",
        ),
    ],
)
def test_a_clash_or_a_missing_declaration_names_the_remedy(call, cause):
    with pytest.raises(TypeError, match=cause):
        call()


RULE = {"alpha": 0.1, "lam": 0.5, "gamma": 0.9}
POLICIES = {"target": np.full((9, 4), 0.25), "behaviour": np.full((9, 4), 0.25)}
EXPORTED_RULES = {
    td.monte_carlo: {"alpha": 0.1, "gamma": 0.9},
    td.counting_monte_carlo: {"gamma": 0.9, "power": 0.7},
    td.n_step_td: {"alpha": 0.1, "n": 2, "gamma": 0.9},
    td.offline_lambda_return: RULE,
    td.online_lambda_return: RULE,
    td.td_lambda: RULE,
    td.true_online_td: RULE,
    td.counting_td_lambda: RULE,
    td.lstd_lambda: {"features": np.eye(9), "lam": 0.5, "gamma": 0.9, "ridge": 0.1},
    td.off_policy_td: {"features": np.eye(9), **POLICIES, **RULE},
    td.emphatic_td: {"features": np.eye(9), **POLICIES, **RULE, "interest": 0.5},
    td.n_step_sarsa: {"alpha": 0.1, "n": 2, "gamma": 0.9},
    td.sarsa_lambda: RULE,
    td.watkins_q_lambda: RULE,
    td.true_online_sarsa: RULE,
    td.counting_sarsa_lambda: RULE,
    td.actor_critic: ACTOR,
}


@pytest.mark.parametrize("rule", EXPORTED_RULES)
def test_every_exported_rule_validates_its_input_and_changes_no_argument(rule):
    ep = td.sample_episode(ROOM, seed=0)
    is_control = td.training.builtin.find_builtin(rule).is_one_step
    table = np.random.default_rng(0).normal(size=(9, 4) if is_control else 9)
    settings = EXPORTED_RULES[rule]
    before = copy.deepcopy((table, settings))
    result = rule(ep, table, **settings)
    np.testing.assert_equal((table, settings), before)
    assert (result != table).any() and (rule(ep, table, **settings) == result).all()
    for name in (name for name in settings if np.ndim(settings[name]) == 0):
        with pytest.raises(ValueError, match=f"^{name} must be"):
            rule(ep, table, **settings | {name: -2})
    with pytest.raises(TypeError, match="takes an episode and a table"):
        rule(ep, table, np.zeros(9), **settings)


@pytest.mark.parametrize("rule", [td.counting_td_lambda, td.lstd_lambda])
def test_a_rule_that_cannot_use_per_state_refuses_it_in_a_sweep(rule):
    settings = EXPORTED_RULES[rule] | {"lam": [0.5, td.per_state([0.5] * 9)]}
    with pytest.raises(TypeError, match=r"cannot take td\.per_state"):
        td.sweep(rule, td.random_walk(7), **settings)


@pytest.mark.parametrize("rule", [r for r in EXPORTED_RULES if "target" not in EXPORTED_RULES[r]])
def test_a_pasted_listing_is_the_same_rule(rule):
    source = listing(rule)
    scope = {"np": np}
    exec(source, scope)
    pasted = scope[rule.__wrapped__.__name__]
    is_control = td.training.builtin.find_builtin(rule).is_one_step
    world = ROOM if is_control else td.random_walk(7)
    settings = EXPORTED_RULES[rule]
    expected = td.sweep(rule, world, runs=2, episodes=3, **settings)
    actual = td.sweep(pasted, world, runs=2, episodes=3, **settings)
    np.testing.assert_allclose(actual.curves, expected.curves, rtol=1e-10)
    assert max(len(function.splitlines()) for function in source.split("\n\n\n")) <= 24
