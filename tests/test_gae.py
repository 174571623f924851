"""GAE on batches, and the rollouts that feed it."""

from fractions import Fraction
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdlib as td
from tdlib import rollouts
from tdlib.targets.advantages import _GAE, _VTRACE, vtrace_loop

RUNNING = {"rewards": [1, 2, 3], "values": [1, 2, 4], "next_values": [2, 4, 5]}
NO_FLAGS = {"terminated": [0, 0, 0], "truncated": [0, 0, 0]}
SETTINGS = {"lam": 0.5, "gamma": 0.9}
fractions = st.sampled_from([0, 0.3, 0.95, 1])


@st.composite
def batches(draw):
    shape = draw(st.integers(1, 12)), draw(st.integers(1, 9))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rewards, values, next_values = rng.normal(size=(3, *shape))
    terminated, truncated = rng.random((2, *shape)) < 0.2
    next_values[:-1] = np.where((terminated | truncated)[:-1], next_values[:-1], values[1:])
    numbers = {"rewards": rewards, "values": values, "next_values": next_values}
    return numbers | {"terminated": terminated, "truncated": truncated}


@given(batches(), fractions, fractions)
def test_gae_is_its_definition(batch, lam, gamma):
    r, v, next_v, terminated, truncated = batch.values()
    expected = np.zeros(r.shape)
    for t, e in np.ndindex(r.shape):
        for k in range(t, len(r)):
            delta = r[k, e] + gamma * (0 if terminated[k, e] else next_v[k, e]) - v[k, e]
            expected[t, e] += (gamma * lam) ** (k - t) * delta
            if terminated[k, e] or truncated[k, e]:
                break
    np.testing.assert_allclose(
        td.gae(**batch, lam=lam, gamma=gamma, time_axis=0), expected, atol=1e-10
    )


@given(batches(), fractions, fractions)
def test_gae_is_each_episodes_lambda_return_minus_the_value(batch, lam, gamma):
    advantages = td.gae(**batch, lam=lam, gamma=gamma, time_axis=0)
    for e in range(advantages.shape[1]):
        r, v, next_v, terminated, truncated = (array[:, e] for array in batch.values())
        cuts = sorted({0, len(r), *np.flatnonzero(terminated | truncated) + 1})
        for a, b in pairwise(cuts):
            ep = td.Episode(range(b - a + 1), r[a:b], terminated=terminated[b - 1])
            G = td.lambda_returns(ep, [*v[a:b], next_v[b - 1]], lam=lam, gamma=gamma)
            np.testing.assert_allclose(advantages[a:b, e], G - v[a:b], atol=1e-10)


def exact_errors(batch, ratios, lam, gammas):
    """v_t - V(S_t) as a sum of weighted TD errors, in fractions."""
    exact = np.vectorize(Fraction)
    r, v, next_v, terminated, truncated = batch.values()
    shares, gammas = exact(np.minimum(ratios, 1.0)), exact(gammas)
    deltas = exact(r) + gammas * exact(np.where(terminated, 0.0, next_v)) - exact(v)
    errors = exact(0 * r)
    for t, e in np.ndindex(r.shape):
        weight = Fraction(1)
        for k in range(t, len(r)):
            errors[t, e] += weight * shares[k, e] * deltas[k, e]
            weight *= gammas[k, e] * Fraction(lam) * shares[k, e]
            if terminated[k, e] or truncated[k, e]:
                break
    return errors.astype(float)


@given(batches(), fractions, st.integers(0, 1000))
def test_a_discount_for_each_step_and_vtrace_are_their_definitions(batch, lam, seed):
    rng, V = np.random.default_rng(seed), batch["values"]
    gammas, ratios = rng.choice([0, 0.3, 0.9, 1], V.shape), rng.choice([0, 0.4, 1, 3], V.shape)
    got = td.gae(**batch, lam=lam, gamma=gammas, time_axis=0)
    np.testing.assert_allclose(got, exact_errors(batch, 1 + ratios, lam, gammas), atol=1e-12)
    arrays = batch | {"ratios": ratios, "gamma": gammas}
    got = td.vtrace(**{name: array.T for name, array in arrays.items()}, lam=lam, time_axis=1)
    np.testing.assert_allclose(got.T - V, exact_errors(batch, ratios, lam, gammas), atol=1e-12)


@given(batches(), fractions, fractions)
def test_vtrace_on_policy_is_gae_plus_the_value(batch, lam, gamma):
    ones, call = np.ones_like(batch["values"]), batch | {"lam": lam, "time_axis": 0}
    advantages = td.gae(**call, gamma=gamma)
    np.testing.assert_allclose(td.gae(**call, gamma=gamma * ones), advantages, atol=1e-12)
    targets = td.vtrace(**call, ratios=ones, gamma=gamma)
    np.testing.assert_allclose(targets, advantages + batch["values"], atol=1e-12)


def test_vtrace_agrees_with_rlax():
    rng = np.random.default_rng(0)
    R, V = rng.normal(size=6), rng.normal(size=7)
    ratios, gammas, no = rng.lognormal(size=6), rng.random(6) * [1, 1, 0, 1, 1, 1], np.zeros(6)
    # V[:-1] + rlax.vtrace(V[:-1], V[1:], R, gammas, ratios, 0.8), with rlax 0.1.9 in float64.
    theirs = [
        0.5941602407,
        0.6351011224,
        -0.0574405082,
        -0.8173214815,
        -0.9589950951,
        -1.0691942675,
    ]
    got = td.vtrace(R, V[:-1], V[1:], ratios, terminated=no, truncated=no, lam=0.8, gamma=gammas)
    np.testing.assert_allclose(got, theirs, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("each_step", [False, True])
def test_large_rollouts_are_compiled_and_give_the_plain_numbers(each_step):
    rng = np.random.default_rng(0)
    numbers, flags = rng.random((4, 1000, 1000)), rng.random((2, 1000, 1000)) < 0.1
    gamma = rng.random((1000, 1000)) if each_step else 0.9
    call = {"terminated": flags[0], "truncated": flags[1], "lam": 0.8, "gamma": gamma}
    *arrays, ratios = numbers[..., :2]
    plain = (*arrays, *flags[..., :2]), (0.8, gamma[:, :2] if each_step else gamma)
    expected = vtrace_loop(*plain[0], ratios, *plain[1])
    np.testing.assert_allclose(td.vtrace(*numbers, **call)[:, :2], expected, atol=1e-12)
    expected = vtrace_loop(*plain[0], 1 + ratios, *plain[1]) - arrays[1]
    np.testing.assert_allclose(td.gae(*numbers[:3], **call)[:, :2], expected, atol=1e-12)
    assert all(loops[each_step].compiled.entry_point for loops in (_GAE, _VTRACE))


@pytest.mark.parametrize(
    ("ratios", "message"),
    [([1, -2, 1], "0 or more, got -2"), ([1, np.nan, 1], "got nan"), ([1, 1], "the shape")],
)
def test_bad_ratios_are_named(ratios, message):
    with pytest.raises(ValueError, match=f"ratios must .*{message}"):
        td.vtrace(**RUNNING | NO_FLAGS | SETTINGS, ratios=ratios)


@given(batches())
def test_memory_layout_is_no_matter_and_nothing_is_changed(batch):
    before = {name: array.copy() for name, array in batch.items()}
    advantages = td.gae(**batch, **SETTINGS, time_axis=0)
    np.testing.assert_equal(batch, before)
    transposed = {name: np.asfortranarray(array) for name, array in batch.items()}
    np.testing.assert_array_equal(td.gae(**transposed, **SETTINGS, time_axis=0), advantages)
    column = {name: array[:, -1] for name, array in batch.items()}
    np.testing.assert_allclose(
        td.gae(**column, **SETTINGS, time_axis=0), advantages[:, -1], atol=1e-12
    )


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [
        pytest.param([0, 0, 1], [0, 0, 0], [3.2175, 3.15, -1], id="terminated"),
        pytest.param([0, 0, 1], [0, 0, 1], [3.2175, 3.15, -1], id="both flags"),
        pytest.param([0, 0, 0], [0, 0, 1], [4.12875, 5.175, 3.5], id="time limit"),
        pytest.param([0, 0, 0], [0, 0, 0], [4.12875, 5.175, 3.5], id="end of the rollout"),
        pytest.param([0, 1, 0], [0, 0, 0], [1.8, 0, 3.5], id="terminated midway"),
        pytest.param([0, 0, 0], [0, 1, 0], [3.42, 3.6, 3.5], id="time limit midway"),
    ],
)
def test_each_ending_by_hand_from_integers(terminated, truncated, expected):
    got = td.gae(**RUNNING, terminated=terminated, truncated=truncated, **SETTINGS)
    np.testing.assert_allclose(got, expected, atol=1e-12)


def test_a_time_limit_bootstraps_from_the_state_reached_not_the_reset():
    got = td.gae([0, 0], [0, 100], [10, 0], terminated=[0, 0], truncated=[1, 0], **SETTINGS)
    assert got[0] == pytest.approx(9)


def test_a_long_rollout_of_32_bit_numbers_does_not_underflow():
    ones, no = np.ones(50_000, np.float32), np.zeros(50_000, np.float32)
    got = td.gae(ones, no, no, terminated=no, truncated=no, lam=0.95, gamma=0.99)
    np.testing.assert_allclose(got, (1 - 0.9405 ** np.arange(50_000, 0, -1)) / (1 - 0.9405))


def test_a_terminal_states_value_is_never_read():
    ended = NO_FLAGS | {"next_values": [2, 4, np.nan], "terminated": [0, 0, 1]}
    np.testing.assert_allclose(td.gae(**RUNNING | ended, **SETTINGS), [3.2175, 3.15, -1])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"lam": 95}, ValueError, "lam must be a number from 0 to 1"),
        ({"gamma": np.nan}, ValueError, "gamma"),
        ({"gamma": [1, 99, 0]}, ValueError, "gamma must hold numbers from 0 to 1, got 99"),
        ({"gamma": [0.9]}, ValueError, "gamma must have the shape of rewards"),
        ({"values": [1, 2, 4, 5]}, ValueError, r"values must have the shape of rewards, \(3,\)"),
        ({"values": [[1], [2], [4]]}, ValueError, "values must have the shape"),
        ({"rewards": np.ones((3, 1, 2))}, ValueError, r"rewards must have shape \(time"),
        ({"rewards": []}, ValueError, "at least one step"),
        ({"rewards": ["1", "2", "3"]}, TypeError, "rewards"),
        ({"rewards": [1, np.inf, 3]}, ValueError, r"rewards\[1\] is inf"),
        ({"next_values": [2, np.nan, 5]}, ValueError, r"next_values\[1\] is nan"),
        ({"terminated": [0, 0.99, 0]}, ValueError, "terminated must hold True or False"),
        ({"truncated": np.zeros(2, bool)}, ValueError, "truncated must have the shape"),
        ({"truncated": None}, TypeError, "truncated"),
        ({"rewards": [1.7e308] * 3}, OverflowError, "overflowed"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        td.gae(**RUNNING | NO_FLAGS | SETTINGS | change)


def test_a_rollout_is_what_single_environments_do():
    def wobble(states):
        return (np.sin(1000 * states[..., 0]) > 0).astype(int)

    rollout = rollouts.collect("CartPole-v1", wobble, copies=3, steps=300, time_limit=18, seed=4)
    for e in range(3):
        env = gym.make("CartPole-v1", max_episode_steps=18)
        state, _ = env.reset(seed=4 + e)
        for t in range(300):
            reached, reward, terminated, truncated, _ = env.step(wobble(state))
            row = [array[t, e] for array in rollout]
            np.testing.assert_equal(row, [state, reached, reward, terminated, truncated])
            state = env.reset()[0] if terminated or truncated else reached
    flags = set(zip(rollout.terminated.flat, rollout.truncated.flat, strict=True))
    assert len(flags) == 4, "some way of ending was never tried"


def test_random_rollouts_follow_their_seed_and_the_critic_sees_both_states():
    first, again, other = (
        rollouts.collect("FrozenLake-v1", copies=2, steps=30, time_limit=5, seed=seed)
        for seed in (0, 0, 1)
    )
    assert first.left.tolist() == again.left.tolist() != other.left.tolist()
    batch = first.judged_by(lambda states: -states)
    np.testing.assert_equal([batch["values"], batch["next_values"]], [-first.left, -first.reached])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"name": gym.make("CartPole-v1")}, TypeError, "name must be the name of an environment"),
        ({"name": "Blackjack-v1"}, TypeError, "a number or an array as its state"),
        ({"copies": 0}, ValueError, "copies"),
        ({"steps": 10**7}, ValueError, "past the limit"),
        ({"time_limit": 0.5}, ValueError, "time_limit"),
    ],
)
def test_a_bad_request_for_a_rollout_is_named(change, error, message):
    request = {"name": "CartPole-v1", "copies": 2, "steps": 3, "time_limit": 5, "seed": 0}
    with pytest.raises(error, match=message):
        rollouts.collect(**request | change)


TRAJECTORY = {
    "rewards": [1, 2, 3],
    "values": [1, 2, 4],
    "next_values": [2, 4, 5],
    "terminated": [False, False, True],
    "truncated": [0, 0, 0],
}


def shaped(shape):
    return {name: np.reshape(array, shape) for name, array in TRAJECTORY.items()}


@pytest.mark.parametrize(
    ("shape", "time_axis"), [((1, 3), 1), ((1, 3, 1), 1), ((3, 1, 1), None), ((3,), 0)]
)
def test_a_trajectory_in_any_layout(shape, time_axis):
    advantages = td.gae(**shaped(shape), lam=0.5, gamma=0.9, time_axis=time_axis)
    np.testing.assert_allclose(advantages, np.reshape([3.2175, 3.15, -1], shape), strict=True)


def test_a_networks_values_may_keep_their_last_axis():
    batch = shaped((3, 1)) | {"values": shaped((3, 1, 1))["values"]}
    np.testing.assert_allclose(td.gae(**batch, lam=0.5, gamma=0.9), [[3.2175], [3.15], [-1]])


@pytest.mark.parametrize("shape", [(1, 3), (1, 3, 1)])
def test_one_row_needs_a_time_axis(shape):
    with pytest.raises(ValueError, match="give time_axis=1"):
        td.gae(**shaped(shape), lam=0.5, gamma=0.9)


def test_a_gamma_rounded_past_one_is_one():
    assert td.gae(**TRAJECTORY, lam=1, gamma=1.0000000000000002).tolist() == [5, 3, -1]
    with pytest.raises(ValueError, match="gamma"):
        td.gae(**TRAJECTORY, lam=1, gamma=1.000001)


@pytest.mark.parametrize("name", TRAJECTORY)
@pytest.mark.parametrize("hide", [lambda masked: masked, list])
def test_a_mask_is_never_dropped(name, hide):
    batch = shaped((3, 1))
    batch[name] = hide(np.ma.array(batch[name], mask=[0, 1, 0]))
    with pytest.raises(ValueError, match=f"{name} has masked entries"):
        td.gae(**batch, lam=0.5, gamma=0.9)


class Coin(gym.Env):
    """Pays 1 for guessing a fair coin. Like much older code, it also seeds NumPy itself."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        np.random.RandomState(seed)
        return 0, {}

    def step(self, action):
        return 0, float(action == self.np_random.integers(2)), False, False, {}


@pytest.mark.parametrize("seed", [0, 2**32 - 1, 2**40])
@pytest.mark.parametrize("copies", [1, 3])
def test_random_actions_cannot_foresee_the_environment(seed, copies, monkeypatch):
    monkeypatch.setitem(gym.registry, "Coin-v0", gym.envs.registration.EnvSpec("Coin-v0", Coin))
    rollout = rollouts.collect("Coin-v0", copies=copies, steps=400, time_limit=400, seed=seed)
    np.testing.assert_allclose(rollout.rewards.mean(axis=0), 0.5, atol=0.12)
    assert len(td.sample_episode(Coin(), seed=seed, max_steps=5)) == 5


def test_a_policys_actions_get_the_type_of_their_space():
    request = {"copies": 2, "steps": 9, "time_limit": 9, "seed": 0}
    flags, numbers = (
        rollouts.collect("CartPole-v1", lambda s, kind=kind: (s[:, 2] > 0).astype(kind), **request)
        for kind in (bool, int)
    )
    np.testing.assert_array_equal(flags.reached, numbers.reached)
    with pytest.raises(ValueError, match="whole numbers"):
        rollouts.collect("CartPole-v1", lambda s: [0.5, 1], **request)
