"""The public rules: plain functions from `tdlib.learning`, with validated input."""

from tdlib.hyperparameters import Hyperparameters
from tdlib.learning import (
    actor,
    control,
    counting,
    importance,
    least_squares,
    linear,
    prediction,
    tiled,
    varying,
)
from tdlib.training.builtin import LINEAR, LINEAR_PER_STATE, TABULAR, TABULAR_PER_STATE, Builtin
from tdlib.training.direct_calls import publish


def _count_visits(step_count: int, size: int, values: Hyperparameters) -> int:
    return step_count


def _count_trace_updates(step_count: int, size: int, values: Hyperparameters) -> int:
    return step_count * size


def _count_n_step_rewards(step_count: int, size: int, values: Hyperparameters) -> int:
    return step_count * min(step_count, int(values["n"]))


def _count_repeated_updates(step_count: int, size: int, values: Hyperparameters) -> int:
    update_size = 4 if values["features"] is None else size
    return step_count * (step_count * update_size + size)


def _count_lambda_return_terms(step_count: int, size: int, values: Hyperparameters) -> int:
    has_per_state = not (type(values["lam"]) is type(values["gamma"]) is float)
    is_recomputed = values["updates"] == "sequential" and has_per_state
    return step_count * (4 * step_count if is_recomputed else size)


def _count_matrix_updates(step_count: int, size: int, values: Hyperparameters) -> int:
    return (step_count + size) * size * size


monte_carlo = publish(Builtin("monte_carlo", {TABULAR: prediction.monte_carlo}, _count_visits))
n_step_td = publish(Builtin("n_step_td", {TABULAR: prediction.n_step_td}, _count_n_step_rewards))
offline_lambda_return = publish(
    Builtin(
        "offline_lambda_return",
        {
            TABULAR: prediction.offline_lambda_return,
            TABULAR_PER_STATE: varying.offline_lambda_return,
        },
        _count_lambda_return_terms,
    )
)
td_lambda = publish(
    Builtin(
        "td_lambda",
        {
            TABULAR: prediction.td_lambda,
            LINEAR: linear.linear_td_lambda,
            TABULAR_PER_STATE: varying.td_lambda,
            LINEAR_PER_STATE: varying.linear_td_lambda,
        },
        _count_trace_updates,
    )
)
true_online_td = publish(
    Builtin(
        "true_online_td",
        {
            TABULAR: prediction.true_online_td,
            LINEAR: linear.linear_true_online_td,
            TABULAR_PER_STATE: varying.true_online_td,
        },
        _count_trace_updates,
    )
)
online_lambda_return = publish(
    Builtin(
        "online_lambda_return",
        {TABULAR: prediction.online_lambda_return, LINEAR: linear.linear_online_lambda_return},
        _count_repeated_updates,
    )
)
off_policy_td = publish(
    Builtin("off_policy_td", {LINEAR_PER_STATE: importance.off_policy_td}, _count_trace_updates)
)
emphatic_td = publish(
    Builtin("emphatic_td", {LINEAR_PER_STATE: importance.emphatic_td}, _count_trace_updates)
)
counting_monte_carlo = publish(
    Builtin("counting_monte_carlo", {TABULAR: counting.counting_monte_carlo}, _count_visits)
)
counting_td_lambda = publish(
    Builtin("counting_td_lambda", {TABULAR: counting.counting_td_lambda}, _count_trace_updates)
)
lstd_lambda = publish(
    Builtin("lstd_lambda", {LINEAR: least_squares.lstd_lambda}, _count_matrix_updates)
)

sarsa_lambda = publish(
    Builtin(
        "sarsa_lambda",
        {TABULAR: control.sarsa_lambda_update, LINEAR: tiled.tiled_sarsa_lambda_update},
        _count_trace_updates,
        is_one_step=True,
    )
)
watkins_q_lambda = publish(
    Builtin(
        "watkins_q_lambda",
        {TABULAR: control.watkins_update, LINEAR: tiled.tiled_watkins_update},
        _count_trace_updates,
        is_one_step=True,
        needs_last_action=False,
    )
)
true_online_sarsa = publish(
    Builtin(
        "true_online_sarsa",
        {TABULAR: control.true_online_sarsa_update, LINEAR: tiled.tiled_true_online_sarsa_update},
        _count_trace_updates,
        is_one_step=True,
    )
)
n_step_sarsa = publish(
    Builtin(
        "n_step_sarsa",
        {TABULAR: control.n_step_sarsa_update},
        _count_n_step_rewards,
        is_one_step=True,
        episode_form=control.n_step_sarsa,
    )
)
counting_sarsa_lambda = publish(
    Builtin(
        "counting_sarsa_lambda",
        {TABULAR: counting.counting_sarsa_lambda},
        _count_trace_updates,
        is_one_step=True,
    )
)
actor_critic = publish(
    Builtin(
        "actor_critic",
        {TABULAR: actor.actor_critic},
        _count_trace_updates,
        is_one_step=True,
        needs_last_action=False,
    )
)
