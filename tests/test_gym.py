"""Gymnasium's own discrete environments: episodes, exact values and learning."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tdlib as td


def optimal_policy(mdp, gamma):
    return td.epsilon_greedy_policy(mdp.optimal_action_values(gamma))


def greedy_value(mdp, q, gamma):
    return mdp.start @ mdp.values(td.epsilon_greedy_policy(q), gamma)


def value_iteration(env, gamma):
    """Straight from the published table."""
    table = env.unwrapped.P
    V = np.zeros(len(table))
    for _ in range(300):
        for s, choices in table.items():
            V[s] = max(
                sum(p * (r + gamma * V[to] * (not ends)) for p, to, r, ends in results)
                for results in choices.values()
            )
    return V


def latest(name):
    return gym.make(max(key for key in gym.registry if key.startswith(f"{name}-v")))


@pytest.mark.parametrize("name", ["FrozenLake", "CliffWalking", "CliffWalkingSlippery"])
def test_exact_values_against_value_iteration(name):
    env = latest(name)
    mdp = td.from_gymnasium(env)
    ours = mdp.optimal_action_values(0.9).max(axis=1)
    np.testing.assert_allclose(ours[mdp.active], value_iteration(env, 0.9)[mdp.active], atol=1e-8)


def test_the_lakes_holes_and_goal_are_terminal():
    assert td.from_gymnasium(latest("FrozenLake")).terminal.tolist() == [5, 7, 11, 12, 15]


def test_the_slippery_lake_is_crossed_at_best_fourteen_times_in_seventeen():
    lake = td.from_gymnasium(latest("FrozenLake"))
    assert lake.values(optimal_policy(lake, 0.9999), 1)[0] == pytest.approx(14 / 17)


def learned(world, seed, lam, epsilon, q, schedule):
    """The table that SARSA(λ) ends with, after each (episodes, alpha) of the schedule in turn."""
    rng = np.random.default_rng(seed)
    settings = {"lam": lam, "epsilon": epsilon, "gamma": 0.99, "trace": "replacing", "seed": rng}
    for episodes, alpha in schedule:
        q = td.learn(td.sarsa_lambda, world, episodes=episodes, alpha=alpha, q=q, **settings).q
    return q


# An optimistic start does the exploring, and a short trace keeps early bad luck from sinking the
# best actions' estimates for good. On the exact copies, 593 of 600 seeds reach 95% of the lake's
# best value, and 200 of 200 find the cliff's best path. A larger λ or ε does worse.
LAKE = {"lam": 0.3, "epsilon": 0.02, "q": 1, "schedule": [(1500, 0.1), (1000, 0.03)]}
CLIFF = {"lam": 0.2, "epsilon": 0, "q": 0, "schedule": [(300, 0.2)]}


# The exact copy of an environment runs compiled, so it can afford more seeds.
@pytest.mark.slow
@pytest.mark.parametrize(("real", "seeds"), [(True, 2), (False, 12)])
def test_sarsa_lambda_learns_the_slippery_lake(real, seeds):
    env = gym.make("FrozenLake-v1", is_slippery=True)
    lake = td.from_gymnasium(env)
    best = lake.optimal_action_values(0.99)[0].max()
    for seed in range(seeds):
        assert greedy_value(lake, learned(env if real else lake, seed, **LAKE), 0.99) > 0.95 * best


@pytest.mark.slow
@pytest.mark.parametrize(("real", "seeds"), [(True, 4), (False, 30)])
def test_sarsa_lambda_learns_the_cliffs_path_of_thirteen_steps(real, seeds):
    env = latest("CliffWalking")
    cliff = td.from_gymnasium(env)
    assert cliff.start @ cliff.optimal_action_values(1).max(axis=1) == pytest.approx(-13)
    for seed in range(seeds):
        q = learned(env if real else cliff, seed, **CLIFF)
        assert greedy_value(cliff, q, 0.99) == pytest.approx(-sum(0.99**k for k in range(13)))


def test_episodes_follow_the_table_and_their_seed():
    env = latest("FrozenLake")
    episodes, again, other = (td.sample_episodes(env, 30, seed=seed) for seed in (0, 0, 1))
    paths = [[ep.states.tolist() for ep in each] for each in (episodes, again, other)]
    assert paths[0] == paths[1] != paths[2]
    for ep in episodes:
        for t, (s, a) in enumerate(zip(ep.states[:-1], ep.actions, strict=True)):
            outcome = (ep.states[t + 1], ep.rewards[t], t == len(ep) - 1)
            assert outcome in [result[1:] for result in env.unwrapped.P[s][a]]


def test_a_time_limit_cuts_short_and_an_ending_on_the_limit_terminates():
    episodes = td.sample_episodes(gym.make("FrozenLake-v1", max_episode_steps=3), 100, seed=0)
    assert {(len(ep), ep.terminated) for ep in episodes} == {(2, True), (3, True), (3, False)}
    assert all(ep.terminated == (ep.states[-1] in (5, 7, 11, 12)) for ep in episodes)


def test_an_environment_with_no_limit_still_stops():
    ep = td.sample_episode(latest("CliffWalking"), policy=[0] * 48, seed=0, max_steps=25)
    assert (len(ep), ep.terminated) == (25, False)


def test_live_learning_bootstraps_at_the_time_limit():
    env = gym.make("CliffWalking-v1", max_episode_steps=1)
    run = td.learn(td.sarsa_lambda, env, episodes=1, alpha=1, lam=0.5, gamma=0.5, q=10, seed=0)
    ep = run.episodes[0]
    assert run.q[36, ep.actions[0]] == ep.rewards[0] + 0.5 * 10


def test_replaying_the_episodes_gives_the_live_table():
    settings = {"alpha": 0.2, "lam": 0.8, "gamma": 0.9}
    env = gym.make("FrozenLake-v1", max_episode_steps=6)
    run = td.learn(td.sarsa_lambda, env, episodes=30, q=0.5, seed=0, **settings)
    q = np.full((16, 4), 0.5)
    for ep in run.episodes:
        q = td.sarsa_lambda(ep, q, **settings)
    np.testing.assert_allclose(run.q, q)


def test_taxis_exact_values_are_what_it_really_pays():
    env = latest("Taxi")
    taxi = td.from_gymnasium(env)
    policy = optimal_policy(taxi, 0.9)
    values = taxi.values(policy, 0.9)
    episodes = td.sample_episodes(env, 20, policy=policy, seed=0)
    assert len({ep.states[0] for ep in episodes}) > 10
    for ep in episodes:
        assert (ep.terminated, ep.rewards[-1]) == (True, 20)
        assert td.monte_carlo_returns(ep, gamma=0.9)[0] == pytest.approx(values[ep.states[0]])


def test_blackjack_has_episodes_and_learning_but_no_table():
    env = latest("Blackjack")
    run = td.learn(
        td.sarsa_lambda, env, episodes=1500, alpha=0.1, lam=0.8, gamma=1, epsilon=1, seed=0
    )
    stick, hit = run.q.reshape(32, 11, 2, 2)[20, 1:, 0].mean(axis=0)
    assert stick > 0 > hit
    with pytest.raises(TypeError, match="publishes its transition table"):
        td.from_gymnasium(env)


class Corridor(gym.Env):
    """Observations -1, 0 and 1. Action 5 stays and action 6 moves on; reaching 1 ends it."""

    observation_space, action_space = spaces.Discrete(3, start=-1), spaces.Discrete(2, start=5)

    def __init__(self):
        self.P = {s: {5: [(1, s, -1, False)], 6: [(1, s + 1, 2, s == 0)]} for s in (-1, 0)}
        self.P[1] = {a: [(1, 1, 0, True)] for a in (5, 6)}

    def reset(self, *, seed=None, options=None):
        self.state = -1
        return self.state, {}

    def step(self, action):
        _, self.state, reward, ends = self.P[self.state][action][0]
        return self.state, reward, ends, False, {}


def test_offset_spaces_are_numbered_from_zero():
    ep = td.sample_episode(Corridor(), policy=[1, 1, 1], seed=0)
    assert (ep.states.tolist(), ep.actions.tolist(), ep.terminated) == ([0, 1, 2], [1, 1], True)
    q = td.from_gymnasium(Corridor()).optimal_action_values(0.5)
    np.testing.assert_allclose(q, [[0.5, 3], [0, 2], [0, 0]])


def test_multi_discrete_observations_are_numbered_row_by_row():
    space = spaces.MultiDiscrete([3, 2], start=[-1, 7])
    env = gym.wrappers.TransformObservation(Corridor(), lambda s: np.array([s, 8]), space)
    assert td.sample_episode(env, policy=[1] * 6, seed=0).states.tolist() == [1, 3, 5]


def test_an_observation_outside_its_space_is_named():
    env = Corridor()
    env.observation_space = spaces.Discrete(3)
    with pytest.raises(ValueError, match=r"observation -1.*outside its space"):
        td.sample_episode(env, seed=0)


def test_unsuitable_spaces_are_refused():
    with pytest.raises(TypeError, match=r"(?s)observation space must be Discrete.*got Box"):
        td.learn(td.sarsa_lambda, latest("CartPole"), episodes=1, alpha=1, lam=0, gamma=1, seed=0)
    env = Corridor()
    env.action_space = spaces.Box(0, 1)
    with pytest.raises(TypeError, match="action space must be Discrete"):
        td.sample_episode(env, seed=0)


def test_a_name_is_not_an_environment():
    with pytest.raises(TypeError, match="Gymnasium environment"):
        td.from_gymnasium("FrozenLake-v1")


def test_a_wrapper_that_changes_the_rewards_makes_the_table_wrong():
    env = gym.wrappers.TransformReward(latest("FrozenLake"), lambda reward: 2 * reward)
    with pytest.raises(ValueError, match="TransformReward may change the environment"):
        td.from_gymnasium(env)


def test_an_observation_leads_to_its_row_of_q():
    env = latest("Blackjack")
    assert td.state_number(env, (20, 10, True)) == np.arange(704).reshape(32, 11, 2)[20, 10, 1]
    with pytest.raises(ValueError, match="outside its space"):
        td.state_number(env, (40, 1, 0))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(2),
        spaces.MultiDiscrete([[2, 3]], dtype=np.int8),
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=4)]),
    ],
)
def test_actions_are_like_their_spaces_own(space):
    env, taken = Corridor(), []
    env.action_space, env.step = space, lambda a: taken.append(a) or (0, 0, False, False, {})
    td.sample_episode(env, seed=0, max_steps=20)
    kinds = {(type(a), np.asarray(a).dtype) for a in [space.sample(), *taken]}
    assert len(taken) == 20 and len(kinds) == 1 and all(map(space.contains, taken))


def test_the_shortest_time_limit_counts_whether_or_not_the_spec_shows_it():
    assert td.from_gymnasium(gym.wrappers.TimeLimit(Corridor(), 7)).max_steps == 7
    assert td.from_gymnasium(gym.wrappers.TimeLimit(latest("FrozenLake"), 500)).max_steps == 100


@pytest.mark.parametrize(
    "draw",
    [lambda env: env.np_random.random() < 1e-9, lambda _: np.random.default_rng().integers(2)],
)
def test_a_random_start_that_is_not_published_must_be_given(draw):
    class Anywhere(Corridor):
        def reset(self, *, seed=None, options=None):
            return int(draw(self)) - 1, {}

    with pytest.raises(ValueError, match="give start="):
        td.from_gymnasium(Anywhere())
    assert td.from_gymnasium(Anywhere(), start=[0.5, 0.5, 0]).start.tolist() == [0.5, 0.5, 0]
