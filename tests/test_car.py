"""Mountain car and tile coding, against Gymnasium and against plain loops."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdlib as td

CAR = td.mountain_car()
GREEDY = {"gamma": 1, "epsilon": 0}


def their_step(state, action):
    env = gym.make("MountainCar-v0").unwrapped
    env.state = state
    _, reward, terminated, _, _ = env.step(action)
    return env.state, reward, terminated


@given(st.floats(-1.2, 0.4999), st.floats(-0.07, 0.07), st.integers(0, 2))
def test_one_step_is_gymnasiums_except_that_the_road_ends_at_the_goal(position, velocity, action):
    state, reward, terminated, truncated = CAR.dynamics.step((position, velocity), action, None)
    (their_position, their_velocity), *their_outcome = their_step((position, velocity), action)
    np.testing.assert_allclose(state, (min(their_position, 0.5), their_velocity), atol=1e-15)
    assert [reward, terminated, truncated] == [*their_outcome, False]


def test_whole_learned_episodes_replay_in_gymnasium():
    run = td.learn(td.sarsa_lambda, CAR, episodes=6, alpha=0.05, lam=0.8, seed=0, **GREEDY)
    env = gym.make("MountainCar-v0").unwrapped
    for ep in run.episodes:
        env.state = ep.states[0]
        seen, rewards, terminated, *_ = zip(*map(env.step, ep.actions), strict=True)
        np.testing.assert_allclose(np.minimum(seen, 0.5), ep.states[1:], atol=1e-6)
        assert list(rewards) == ep.rewards.tolist()
        assert list(terminated) == [False] * (len(rewards) - 1) + [ep.terminated]
    assert any((ep.states[:, 0] == -1.2).any() for ep in run.episodes), "the wall was never tried"


@pytest.mark.parametrize("seed", range(5))
def test_starts_are_gymnasiums(seed):
    theirs, _ = gym.make("MountainCar-v0").reset(seed=seed)
    np.testing.assert_allclose(CAR.dynamics.reset(np.random.default_rng(seed)), theirs, atol=1e-7)


def test_the_stated_differences_are_real():
    env = gym.make("MountainCar-v0")
    assert (CAR.max_steps, env.spec.max_episode_steps) == (5000, 200)
    assert env.reset(seed=0)[0].dtype == np.float32
    assert CAR.dynamics.step((0.49, 0.06), 2, None)[0][0] == 0.5 < their_step((0.49, 0.06), 2)[0][0]


def test_an_episode_at_the_limit_is_cut_short_and_counted_in_full():
    short, settings = td.mountain_car(max_steps=30), {"alpha": 0.1, "lam": 0.5, **GREEDY}
    run = td.learn(td.sarsa_lambda, short, episodes=2, seed=0, **settings)
    assert [ep.terminated for ep in run.episodes] == [False, False]
    study = td.sweep(td.sarsa_lambda, short, runs=2, episodes=2, **settings)
    assert (study.mean, study.returns.mean, study.cut_short.mean) == (30, -30, 1)


def test_tiles_on_a_line_by_hand():
    # The first tiling has edges at 0 and 2, and the second at -1, 1 and 3.
    coding = td.TileCoding((0,), (4,), tilings=2, tiles=2)
    assert coding.n_features == 6
    assert coding.active([[0.5], [1.5], [2.5], [3.5]]).tolist() == [[0, 3], [0, 4], [1, 4], [1, 5]]


@given(
    st.lists(st.floats(0, 1), min_size=2, max_size=2),
    st.sampled_from([1, 2, 4, 8]),
    st.integers(1, 6),
)
def test_one_feature_is_on_in_each_tiling(point, tilings, tiles):
    coding = td.TileCoding((0, 0), (1, 1), tilings, tiles)
    row = coding.features(point)
    assert row.reshape(tilings, -1).sum(axis=1).tolist() == [1] * tilings
    assert np.flatnonzero(row).tolist() == coding.active(point).tolist()


@pytest.mark.parametrize("direction", [(1, 0), (0, 1)])
@pytest.mark.parametrize("eighths", range(10))
def test_each_eighth_of_a_tile_apart_loses_one_shared_tile(direction, eighths):
    coding, point = td.TileCoding((0, 0), (64, 64)), np.array([20.5, 33.5])
    shared = coding.features(point) @ coding.features(point + eighths * np.array(direction))
    assert shared == max(8 - eighths, 0)


def test_a_point_outside_the_box_counts_as_the_nearest_inside():
    coding = td.TileCoding((0, 0), (1, 1))
    assert coding.active([-3, 9]).tolist() == coding.active([0, 0.9999]).tolist()


def features(car, state, action):
    x = np.zeros(car.q_shape)
    x[action] = car.coding.features(state)
    return x.ravel()


def plain_loop(car, episodes, kind, alpha, lam, gamma, reset=True):
    """The book's pseudocode on dense vectors, over episodes that terminated."""
    w = np.zeros(np.prod(car.q_shape))
    z = np.zeros_like(w)
    for ep in episodes:
        assert ep.terminated
        xs = [features(car, s, a) for s, a in zip(ep.states[:-1], ep.actions, strict=True)]
        z, q_old = z * (not reset), 0
        for x, reward, next_x in zip(xs, ep.rewards, [*xs[1:], 0 * w], strict=True):
            q, next_q = w @ x, w @ next_x
            delta = reward + gamma * next_q - q
            if kind == "true online":
                z = gamma * lam * z + (1 - alpha * gamma * lam * (z @ x)) * x
                w = w + alpha * (delta + q - q_old) * z - alpha * (q - q_old) * x
                q_old = next_q
            else:
                z = gamma * lam * z + x
                z = np.minimum(z, 1) if kind == "replacing" else z
                w = w + alpha * delta * z
    return w.reshape(car.q_shape)


def live(car, kind, **settings):
    if kind == "true online":
        return td.learn(td.true_online_sarsa, car, **settings)
    return td.learn(td.sarsa_lambda, car, trace=kind, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["accumulating", "replacing", "true online"])
def test_live_learning_is_the_plain_loop_with_traces_reset(kind):
    settings = {"alpha": 0.3 / 8, "lam": 0.8, "gamma": 0.99}
    run = live(CAR, kind, episodes=3, epsilon=0.05, seed=1, **settings)
    np.testing.assert_allclose(run.q, plain_loop(CAR, run.episodes, kind, **settings), atol=1e-9)
    leaky = plain_loop(CAR, run.episodes, kind, reset=False, **settings)
    assert abs(run.q - leaky).max() > 1e-3


def test_action_values_sum_the_active_weights():
    q, point = np.random.default_rng(0).normal(size=CAR.q_shape), [-0.3, 0.01]
    expected = [q.ravel() @ features(CAR, point, action) for action in range(3)]
    np.testing.assert_allclose(CAR.action_values(q, point), expected)
    np.testing.assert_allclose(CAR.action_values(q, [point, point]), [expected, expected])


@pytest.mark.parametrize("seed", range(3))
def test_the_first_fifty_episodes_take_the_reference_number_of_steps(seed):
    settings = {"lam": [0, 0.9], "alpha": 1 / 8, "trace": "replacing", "progress": False}
    study = td.sweep(td.sarsa_lambda, CAR, runs=10, episodes=50, seed=seed, **settings, **GREEDY)
    np.testing.assert_allclose(study.mean, [236, 187], rtol=0.06)


def test_divergence_is_reported():
    settings = {"alpha": 2 / 8, "lam": 0.9, "episodes": 20, **GREEDY}
    study = td.sweep(td.sarsa_lambda, CAR, runs=2, progress=False, **settings)
    assert (study.diverged_runs, study.mean) == (2, np.inf)
    with pytest.raises(OverflowError, match="smaller alpha"):
        td.learn(td.sarsa_lambda, CAR, seed=0, **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.mountain_car(tilings=0), "tilings"),
        (lambda: td.mountain_car(tiles=2.5), "tiles"),
        (lambda: td.mountain_car(tilings=64, tiles=64), "past the limit"),
        (lambda: td.mountain_car(max_steps=0), "max_steps"),
        (lambda: td.TileCoding((0, 1), (1, 1)), "low must be below high"),
        (lambda: CAR.coding.active([0, 0, 0]), "2 coordinates"),
        (lambda: CAR.coding.active([np.nan, 0]), "finite"),
        (lambda: CAR.action_values(np.zeros((3, 5)), [0, 0]), "q must have shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_what_needs_a_table_says_so():
    with pytest.raises(TypeError, match="needs a table"):
        td.learn(td.n_step_sarsa, CAR, episodes=1, alpha=0.1, n=2, gamma=1, seed=0)
    with pytest.raises(TypeError, match="numbered states"):
        td.sample_episode(CAR, seed=0)
