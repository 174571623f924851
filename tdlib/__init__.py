"""n-step returns, TD(λ) and eligibility traces: the mathematics behind the lessons."""

from tdlib._jit.errors import JitError
from tdlib.declarations import declare
from tdlib.episodes import Episode
from tdlib.exact import Moments, state_distribution, target_moments, td_fixed_point
from tdlib.hyperparameters import per_state
from tdlib.parsing import maze, parse_episode
from tdlib.sweeps.result import ControlSweep, Sweep
from tdlib.sweeps.running import sweep
from tdlib.targets.advantages import gae, vtrace
from tdlib.targets.off_policy import (
    cut_coefficients,
    expected_off_policy_returns,
    off_policy_returns,
)
from tdlib.targets.returns import geometric_weights, lambda_weights
from tdlib.targets.traces import traces
from tdlib.training.batch_lstd import lstd
from tdlib.training.compiling import jit_compile
from tdlib.training.live import Learning, learn
from tdlib.training.recording import Record, record
from tdlib.training.returns import (
    lambda_returns,
    monte_carlo_returns,
    n_step_returns,
    td_errors,
    truncated_lambda_returns,
)
from tdlib.training.rules import (
    actor_critic,
    counting_monte_carlo,
    counting_sarsa_lambda,
    counting_td_lambda,
    emphatic_td,
    lstd_lambda,
    monte_carlo,
    n_step_sarsa,
    n_step_td,
    off_policy_td,
    offline_lambda_return,
    online_lambda_return,
    sarsa_lambda,
    td_lambda,
    true_online_sarsa,
    true_online_td,
    watkins_q_lambda,
)
from tdlib.worlds.car import MountainCar, mountain_car
from tdlib.worlds.chains import baird, random_mrp, random_walk
from tdlib.worlds.features import TileCoding, aggregate_features
from tdlib.worlds.grids import Grid, cliff_walk, windy_gridworld
from tdlib.worlds.gym import from_gymnasium, state_number
from tdlib.worlds.markov import MDP, MRP
from tdlib.worlds.policies import epsilon_greedy_policy, softmax_policy
from tdlib.worlds.sampling import sample_episode, sample_episodes

__all__ = [
    "MDP",
    "MRP",
    "ControlSweep",
    "Episode",
    "Grid",
    "JitError",
    "Learning",
    "Moments",
    "MountainCar",
    "Record",
    "Sweep",
    "TileCoding",
    "actor_critic",
    "aggregate_features",
    "baird",
    "cliff_walk",
    "counting_monte_carlo",
    "counting_sarsa_lambda",
    "counting_td_lambda",
    "cut_coefficients",
    "declare",
    "emphatic_td",
    "epsilon_greedy_policy",
    "expected_off_policy_returns",
    "from_gymnasium",
    "gae",
    "geometric_weights",
    "jit_compile",
    "lambda_returns",
    "lambda_weights",
    "learn",
    "lstd",
    "lstd_lambda",
    "maze",
    "monte_carlo",
    "monte_carlo_returns",
    "mountain_car",
    "n_step_returns",
    "n_step_sarsa",
    "n_step_td",
    "off_policy_returns",
    "off_policy_td",
    "offline_lambda_return",
    "online_lambda_return",
    "parse_episode",
    "per_state",
    "random_mrp",
    "random_walk",
    "record",
    "sample_episode",
    "sample_episodes",
    "sarsa_lambda",
    "softmax_policy",
    "state_distribution",
    "state_number",
    "sweep",
    "target_moments",
    "td_errors",
    "td_fixed_point",
    "td_lambda",
    "traces",
    "true_online_sarsa",
    "true_online_td",
    "truncated_lambda_returns",
    "vtrace",
    "watkins_q_lambda",
    "windy_gridworld",
]
