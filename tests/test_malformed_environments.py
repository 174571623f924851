"""An environment that breaks Gymnasium's API gets an error that names the cause."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tdlib as td
from tdlib import rollouts

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")  # from Gymnasium's own checker

HYPERPARAMETERS = {"alpha": 0.5, "lam": 0.5, "gamma": 0.9, "episodes": 2, "seed": 0}
TABLE = [
    [[(1, 0, -1, False)], [(0.25, 0, 0, False), (0.75, 1, 2, True)]],
    [[(1, 1, 0, True)], [(1, 1, 0, True)]],
]


class OneStep(gym.Env):
    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)
    reset_result = (0, {})
    step_result = (1, 2.0, True, False, {})
    P = TABLE

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.reset_result

    def step(self, action):
        return self.step_result


def make_class(**attributes):
    return type("Custom", (OneStep,), attributes)


def make_spec(env_class):
    return gym.envs.registration.EnvSpec("Custom-v0", entry_point=env_class, max_episode_steps=5)


def collect_rollout(env_class):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(gym.registry, "Custom-v0", make_spec(env_class))
        return rollouts.collect("Custom-v0", copies=2, steps=3, time_limit=5, seed=0)


def learn(env):
    return td.learn(td.sarsa_lambda, env, **HYPERPARAMETERS)


CALLERS = {
    "learn": lambda env_class: learn(env_class()),
    "learn, wrapped": lambda env_class: learn(gym.make(make_spec(env_class))),
    "learn, TimeLimit": lambda env_class: learn(gym.wrappers.TimeLimit(env_class(), 5)),
    "sweep": lambda env_class: td.sweep(td.sarsa_lambda, env_class(), runs=2, **HYPERPARAMETERS),
    "sample_episode": lambda env_class: td.sample_episode(env_class(), seed=0),
    "collect": collect_rollout,
}
PAIR_SPACE = spaces.MultiDiscrete([2, 2])
RESET_FAULTS = {
    "no seed": ({"reset": lambda self: 0}, r"Custom.reset must accept seed.*old Gym"),
    "no info": ({"reset_result": 0}, r"reset must return \(observation, info\), got 0\. Old Gym"),
    "no result": ({"reset_result": None}, "reset must return .* got None"),
    "tuple": ({"reset_result": (1, 0), "observation_space": PAIR_SPACE}, "observation alone"),
    "array": ({"reset_result": np.arange(2), "observation_space": PAIR_SPACE}, "observation alone"),
}
STEP_FAULTS = {
    "done": ({"step_result": (1, 0, True, {})}, "got 4 values, as in old Gym"),
    "None": ({"step_result": None}, "step must return .* got None"),
    "reward": ({"step_result": (1, [1, 2], True, False, {})}, r"reward must be a number, got \["),
    "flags": ({"step_result": (1, 0, np.ones(2, bool), False, {})}, "terminated must be True or"),
}


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("fault", RESET_FAULTS | STEP_FAULTS)
def test_a_faulty_reset_or_step_is_named(caller, fault):
    attributes, message = (RESET_FAULTS | STEP_FAULTS)[fault]
    with pytest.raises(TypeError, match=message):
        CALLERS[caller](make_class(**attributes))


@pytest.mark.parametrize("fault", ["no seed", "no info"])
def test_an_old_reset_matters_to_a_table_only_without_a_start(fault):
    attributes, message = RESET_FAULTS[fault]
    env = make_class(**attributes)()
    with pytest.raises(TypeError, match=message):
        td.from_gymnasium(env)
    assert td.from_gymnasium(env, start=0).start.tolist() == [1, 0]


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("method", ["reset", "step"])
def test_an_error_in_the_environments_own_code_is_unchanged(caller, method):
    def fail(self, action=None, *, seed=None, options=None):
        raise TypeError("a bug of its own")

    with pytest.raises(TypeError, match=r"^a bug of its own"):
        CALLERS[caller](make_class(**{method: fail}))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"action_space": None}, "Custom has no action_space"),
        ({"observation_space": 2}, "observation_space must be one of gymnasium.spaces.*got 2 of"),
        ({"step_result": (1, 0, True, {"key": 1}, False)}, "truncated must be True or False"),
        ({"step_result": (1, None, True, False, {})}, "reward must be a number, got None"),
        ({"step_result": (1, 10**400, True, False, {})}, "reward must be a finite number"),
        ({"step_result": (0.5, 0, True, False, {})}, "observation 0.5 is outside its space"),
        ({"observation_space": PAIR_SPACE}, "observation 0 is outside its space"),
    ],
)
def test_other_faults_are_named(attributes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        td.sample_episode(make_class(**attributes)(), seed=0)


def test_a_class_is_told_from_an_instance():
    with pytest.raises(TypeError, match=r"got the class: write OneStep\(\)"):
        learn(OneStep)


@pytest.mark.parametrize(
    "step_result",
    [(1.0, np.float32(2), 1, np.False_, None), [[1], np.array([2]), np.array([True]), 0, {}]],
)
def test_unambiguous_values_are_converted(step_result):
    episode = td.sample_episode(make_class(step_result=step_result)(), seed=0)
    assert episode.states.tolist() == [0, 1]
    assert episode.rewards.tolist() == [2]
    assert episode.terminated


def test_an_environment_need_not_inherit_from_gymnasium():
    names = ("observation_space", "action_space", "reset", "step", "P")
    env = SimpleNamespace(**{name: getattr(OneStep(), name) for name in names})
    np.testing.assert_array_equal(learn(env).q, learn(OneStep()).q)
    assert td.from_gymnasium(env).start.tolist() == [1, 0]


@pytest.mark.parametrize(
    "table",
    [TABLE, dict(enumerate(TABLE)), [dict(enumerate(row)) for row in TABLE]],
    ids=["lists", "dict of lists", "list of dicts"],
)
def test_a_table_may_use_lists(table):
    mdp = td.from_gymnasium(make_class(P=table)())
    value = 1.5 / (1 - 0.25 * 0.5)
    np.testing.assert_allclose(mdp.optimal_action_values(0.5)[0], [-1 + 0.5 * value, value])
    assert mdp.terminal.tolist() == [1]


def replace_first_entry(transitions):
    return [[transitions, TABLE[0][1]], TABLE[1]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (None, "publishes its transition table"),
        (len, "P must be a dict or a list with an entry for each observation"),
        ({}, "P holds no transition"),
        (TABLE[:1], "P has 1 entries, expected 2"),
        ({7: TABLE[0]}, "in P, the observation 7 is outside its space"),
        ([TABLE[0], TABLE[1] * 2], r"P\[1\] has 4 entries, expected 2: one for each action"),
        (np.full((2, 2, 2), 0.5), r"(?s)P\[0\]\[0\] must be a list of .*td\.MDP"),
        (replace_first_entry((1, 0, 0, False)), r"P\[0\]\[0\] must be a list of \(probability"),
        (replace_first_entry([(1, 0, 0)]), r"P\[0\]\[0\] must be a list of \(probability"),
        (replace_first_entry([(-1, 0, 0, False)]), r"probability in P\[0\]\[0\] is negative"),
        (replace_first_entry([(1, 5, 0, False)]), r"in P\[0\]\[0\], the observation 5 is outside"),
        (replace_first_entry([(1, 0, np.nan, False)]), r"reward in P\[0\]\[0\] must be a finite"),
        (replace_first_entry([(1, 0, False, -1)]), r"terminated in P\[0\]\[0\] must be True"),
        (replace_first_entry([(0.5, 0, 0, False)]), "sum"),
    ],
)
def test_a_malformed_table_is_named(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        td.from_gymnasium(make_class(P=table)())


def test_play_needs_a_vector_environment_in_same_step_mode():
    def choose_actions(states):
        return np.zeros(2, int)

    with pytest.raises(TypeError, match="must be a vector environment"):
        rollouts.play(OneStep(), choose_actions, steps=2, seed=0)
    with pytest.raises(ValueError, match="SAME_STEP"):
        rollouts.play(gym.vector.SyncVectorEnv([OneStep] * 2), choose_actions, steps=2, seed=0)
