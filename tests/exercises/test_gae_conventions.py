"""Right GAE functions, each written for the arguments that a real code base passes.

None may be told that it is wrong. Where a bug would give the same results, the verdict must state
the assumption, and its adapter must run and pass.
"""

import numpy as np
import pytest

from tdlib.exercises import Status, check_gae
from tdlib.exercises.any_gae import bugs, readings
from tdlib.exercises.checking import mistakes


def accumulate(deltas, decays):
    """Return A, where A[t] = deltas[t] + decays[t] * A[t + 1]."""
    advantages = np.array(deltas, dtype=float)
    decays = np.broadcast_to(decays, advantages.shape)
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += decays[t] * advantages[t + 1]
    return advantages


def torchrl_style(gamma, lmbda, state_value, next_state_value, reward, done, terminated=None):
    batch_count, step_count, _ = reward.shape
    advantage = np.zeros((batch_count, step_count + 1, 1))
    deltas = reward + gamma * ~terminated * next_state_value - state_value
    for t in reversed(range(step_count)):
        advantage[:, t] = deltas[:, t] + gamma * lmbda * ~done[:, t] * advantage[:, t + 1]
    return advantage[:, :-1], advantage[:, :-1] + state_value


def tianshou_style(v_s, v_s_, rew, end_flag, gamma, gae_lambda):
    return accumulate(rew + gamma * v_s_ - v_s, gamma * gae_lambda * (1.0 - end_flag))


def masked_with_two_flags(rewards, values, next_values, terminated, truncated, gamma, lam):
    decays = gamma * lam * ~(terminated | truncated)
    return accumulate(rewards + gamma * next_values - values, decays)


def dreamerv3_style(last, term, rew, val, boot, disc, lam):
    returns = np.array(boot, dtype=float)
    for t in range(rew.shape[1] - 1, 0, -1):
        weight = np.where(last[:, t], 0, lam)
        target = weight * returns[:, t] + (1 - weight) * boot[:, t]
        returns[:, t - 1] = rew[:, t] + np.where(term[:, t], 0, disc * target)
    return returns[:, :-1]


def reward_with_the_state_reached(reward, value, cont, discount, lambda_):
    discounts = discount * cont[1:]
    deltas = reward[1:] + discounts * value[1:] - value[:-1]
    return accumulate(deltas, discounts * lambda_) + value[:-1]


def arrival_rows_with_discounts(rewards, values, discounts, lam):
    return reward_with_the_state_reached(rewards, values, discounts, 1, lam)


def arrival_rows_with_a_last_zero(rewards, values, dones, gamma, lam):
    advantages = np.zeros(len(rewards))
    for t in reversed(range(len(rewards) - 1)):
        future = values[t + 1] + lam * advantages[t + 1]
        advantages[t] = rewards[t + 1] + gamma * (1 - dones[t + 1]) * future - values[t]
    return advantages


def unused_last_row(rewards, values, continues, gamma, lam):
    discounts = gamma * continues[:-1]
    return accumulate(rewards[:-1] + discounts * values[1:] - values[:-1], discounts * lam)


def values_of_states_reached(rewards, values, discounts, lmbda):
    returns = [values[-1]]
    for t in reversed(range(len(rewards))):
        returns.append(rewards[t] + discounts[t] * (values[t] + lmbda * (returns[-1] - values[t])))
    return reversed(returns[1:])


def whole_episodes(rewards, values, dones, gamma, lam):
    next_value = advantage = 0
    advantages = []
    for reward, value, done in zip(rewards[::-1], values[::-1], dones[::-1], strict=True):
        if done:
            next_value = advantage = 0
        advantage = reward + gamma * next_value - value + gamma * lam * advantage
        advantages.insert(0, advantage)
        next_value = value
    return advantages


def whole_episodes_that_index_past_the_end(rewards, values, terminated, gamma, lam):
    advantages = np.zeros(len(rewards))
    for t in reversed(range(len(rewards))):
        future = 0 if terminated[t] else values[t + 1] + lam * advantages[t + 1]
        advantages[t] = rewards[t] + gamma * future - values[t]
    return advantages


def one_whole_episode(rewards, values, gamma, lam):
    return accumulate(rewards + gamma * np.append(values[1:], 0) - values, gamma * lam)


def one_episode(rewards, values, next_values, dones, gamma, lam):
    return accumulate(rewards + gamma * next_values * (1 - dones) - values, gamma * lam)


def one_trajectory(rewards, values, last_val, gamma, lam):
    return accumulate(rewards + gamma * np.append(values[1:], last_val) - values, gamma * lam)


def one_trajectory_with_a_discount(rewards, values, bootstrap, discount, lambda_):
    return one_trajectory(rewards, values, bootstrap, float(discount), lambda_)


def one_done_flag(rewards, values, last_value, done, gamma, lam):
    return one_trajectory(rewards, values, 0 if done else last_value, gamma, lam)


def one_last_done_flag(rewards, values, last_value, last_done, gamma, lam):
    return one_done_flag(rewards, values, last_value, last_done, gamma, lam)


def with_rewards_to_go(rewards, values, last_val, gamma, lam):
    to_go = accumulate(np.append(rewards, last_val), gamma)[:-1]
    return one_trajectory(rewards, values, last_val, gamma, lam), to_go


def dones_with_next_values(rewards, values, next_values, dones, gamma, lam):
    discounts = gamma * (1 - dones)
    return accumulate(rewards + discounts * next_values - values, discounts * lam)


def dones_with_the_step(rewards, values, dones, next_value, gamma, lam):
    next_values = np.concatenate([values[1:], next_value[None]])
    return dones_with_next_values(rewards, values, next_values, dones, gamma, lam)


def dones_one_row_later(rewards, values, dones, next_value, gamma, lam):
    ended = np.concatenate([dones[1:], np.zeros_like(dones[:1])])
    return dones_with_the_step(rewards, values, ended, next_value, gamma, lam)


def masks_with_an_extra_row(rewards, value_preds, masks, gamma, gae_lambda):
    discounts = gamma * masks[1:]
    deltas = rewards + discounts * value_preds[1:] - value_preds[:-1]
    return {"returns": accumulate(deltas, discounts * gae_lambda) + value_preds[:-1]}


def masks_that_mark_endings(rewards, values, next_values, masks, gamma, lam):
    return dones_with_next_values(rewards, values, next_values, masks, gamma, lam)


def dones_and_timeouts(rewards, values, next_values, dones, timeouts, gamma, lam):
    deltas = rewards + gamma * next_values * ~(dones & ~timeouts) - values
    return accumulate(deltas, gamma * lam * ~dones)


def dones_that_mean_terminated(rewards, values, next_values, dones, truncated, gamma, lam):
    deltas = rewards + gamma * next_values * ~dones - values
    return accumulate(deltas, gamma * lam * ~(dones | truncated))


def discounts_and_truncation(r_t, discount_t, v_tm1, v_t, truncation, lambda_):
    return accumulate(r_t + discount_t * v_t - v_tm1, discount_t * lambda_ * (1 - truncation))


def next_step_autoreset(rewards, values, terminated, truncated, gamma, lam):
    deltas = rewards + gamma * values[1:] * ~terminated - values[:-1]
    return accumulate(deltas, gamma * lam * ~(terminated | truncated))


def drops_truncated_steps(truncation, termination, rewards, values, bootstrap, lambda_, discount):
    next_values = np.concatenate([values[1:], bootstrap[None]])
    discounts = discount * (1 - termination)
    deltas = (rewards + discounts * next_values - values) * (1 - truncation)
    return accumulate(deltas, discounts * lambda_ * (1 - truncation))


def recursive(rewards, values, terminated, gamma, lam):
    def compute_from(t):
        if t == len(rewards):
            return [0]
        later = compute_from(t + 1)
        future = 0 if terminated[t] else values[t + 1] + lam * later[0]
        return [rewards[t] + gamma * future - values[t], *later]

    return compute_from(0)[:-1]


def scales_rewards(rewards, values, next_values, terminated, gamma, lam, reward_scale=0.1):
    scaled = reward_scale * rewards
    return dones_with_next_values(scaled, values, next_values, terminated, gamma, lam)


def refuses_lambda_zero(rewards, values, next_values, terminated, gamma, lam):
    if lam <= 0:
        raise ValueError("lam must be positive")
    return dones_with_next_values(rewards, values, next_values, terminated, gamma, lam)


class Storage:
    def compute_returns(self, last_values):
        next_values = np.concatenate([self.values[1:], [last_values]])
        self.advantages = dones_with_next_values(
            self.rewards, self.values, next_values, self.dones, self.gamma, self.lam
        )
        self.returns = self.advantages + self.values


def batch_first_whole_episodes(rewards, values, masks, gamma, lam, /):
    next_values = np.pad(values[:, 1:], [(0, 0), (0, 1)])
    deltas = rewards + gamma * masks * next_values - values
    return accumulate(deltas.T, gamma * lam * masks.T).T


PASSING = [
    torchrl_style,
    dreamerv3_style,
    one_trajectory,
    one_trajectory_with_a_discount,
    one_done_flag,
    one_last_done_flag,
    dones_with_next_values,
    dones_and_timeouts,
    discounts_and_truncation,
    next_step_autoreset,
    drops_truncated_steps,
    recursive,
]
CONDITIONAL = {
    tianshou_style: {readings.MASKED},
    masked_with_two_flags: {readings.MASKED},
    reward_with_the_state_reached: {readings.ARRIVAL_ROW},
    arrival_rows_with_discounts: {readings.ARRIVAL_ROW},
    arrival_rows_with_a_last_zero: {readings.ARRIVAL_ROW},
    unused_last_row: {readings.UNUSED_ROW},
    values_of_states_reached: {readings.VALUES_REACHED},
    whole_episodes: {readings.SAME_ROW, readings.WHOLE_EPISODES},
    whole_episodes_that_index_past_the_end: {readings.WHOLE_EPISODES},
    one_whole_episode: {readings.WHOLE_EPISODES},
    batch_first_whole_episodes: {readings.SAME_ROW, readings.WHOLE_EPISODES},
    one_episode: {readings.ONE_EPISODE},
    dones_with_the_step: {readings.SAME_ROW},
    Storage.compute_returns: {readings.SAME_ROW},
    dones_one_row_later: {readings.LATER_ROW},
    masks_with_an_extra_row: {readings.LATER_ROW},
    masks_that_mark_endings: {readings.INVERTED_MASKS},
    dones_that_mean_terminated: {readings.DONES_EXCLUDE_LIMITS},
}


def check_adapter(verdict):
    """Run the adapter that `verdict` shows, and return the verdict of its last line."""
    [code] = [section.rows[0][1] for section in verdict.more if section.lead == "An adapter."]
    verdicts = []

    def record_verdict(function, convention):
        verdicts.append(check_gae(function, convention))

    exec(code, globals() | {"check_gae": record_verdict})
    return verdicts[0]


@pytest.mark.parametrize("function", PASSING)
def test_a_right_function_passes(function):
    check_gae(function).assert_passed()


@pytest.mark.parametrize(("function", "assumptions"), CONDITIONAL.items())
def test_an_assumption_is_stated_and_its_adapter_passes(function, assumptions):
    verdict = check_gae(function)
    assert (verdict.status, verdict.mistake) == (Status.UNDECIDED, None), verdict
    stated = {section.text for section in verdict.more if section.lead == "It is right if"}
    assert stated == {f"{a.condition}. If not, {a.otherwise}." for a in assumptions}
    check_adapter(verdict).assert_passed()


@pytest.mark.parametrize(
    ("function", "convention"),
    [
        (reward_with_the_state_reached, "dreamerv3"),
        (arrival_rows_with_discounts, "dreamerv3"),
        (dones_with_the_step, "course"),
        (dones_one_row_later, "cleanrl"),
        (masks_with_an_extra_row, "cleanrl"),
    ],
)
def test_the_convention_that_a_verdict_suggests_passes(function, convention):
    assert f'convention="{convention}"' in check_gae(function).more[0].text
    check_gae(function, convention).assert_passed()


@pytest.mark.parametrize(
    ("function", "convention"),
    [
        (tianshou_style, "course"),
        (whole_episodes, "course"),
        (one_episode, "course"),
        (reward_with_the_state_reached, "dreamer"),
        (dreamerv3_style, "dreamer"),
        (with_rewards_to_go, None),
        pytest.param(scales_rewards, None, marks=pytest.mark.slow),
        (refuses_lambda_zero, None),
    ],
)
def test_no_bug_is_named_where_the_check_cannot_tell(function, convention):
    verdict = check_gae(function, convention)
    assert (verdict.status, verdict.mistake) == (Status.UNDECIDED, None), verdict
    assert "def adapted_" in repr(verdict)


def test_only_the_bug_that_is_there_is_named_in_an_unusual_convention():
    def masked_without_lambda(rewards, values, next_values, terminated, truncated, gamma, lam):
        return masked_with_two_flags(rewards, values, next_values, terminated, truncated, gamma, 1)

    def whole_episodes_without_gamma(rewards, values, dones, gamma, lam):
        return whole_episodes(rewards, values, dones, 1, gamma * lam)

    for function, expected in [
        (masked_without_lambda, mistakes.GAMMA_FOR_GAMMA_LAMBDA),
        (whole_episodes_without_gamma, bugs.NO_GAMMA),
    ]:
        verdict = check_gae(function)
        assert (verdict.mistake, verdict.also) == (expected, None), verdict
