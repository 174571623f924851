import numpy as np
import pytest

from tdlib.exercises import lambda_in_todays_code as lesson
from tdlib.exercises.checking import mistakes


def two_masks(rewards, values, next_values, terminated, truncated, lam, gamma):
    advantages = rewards + gamma * next_values * (1 - terminated) - values
    for t in range(len(rewards) - 2, -1, -1):
        advantages[t] += gamma * lam * (1 - terminated[t]) * (1 - truncated[t]) * advantages[t + 1]
    return advantages


def forwards(r, v, next_v, terminated, truncated, lam, gamma):
    def advantage(t, e):
        if terminated[t][e]:
            return r[t][e] - v[t][e]
        delta = r[t][e] + gamma * next_v[t][e] - v[t][e]
        if truncated[t][e] or t == len(r) - 1:
            return delta
        return delta + gamma * lam * advantage(t + 1, e)

    return [[advantage(t, e) for e in range(len(r[0]))] for t in range(len(r))]


def by_returns(rewards, values, next_values, *, terminated, truncated, lam, gamma):
    G = [next_values[-1]]
    for t in reversed(range(len(rewards))):
        blend = np.where(truncated[t], next_values[t], (1 - lam) * next_values[t] + lam * G[0])
        G.insert(0, rewards[t] + gamma * ~terminated[t] * blend)
    return np.array(G[:-1]) - values


def slip(kind):
    def gae(rewards, values, next_values, terminated, truncated, lam, gamma):
        T, done, nothing = len(rewards), terminated | truncated, np.zeros_like(terminated[0])
        out = np.zeros_like(rewards) if kind.startswith("int") else np.zeros(rewards.shape)
        out = values if kind == "in place" else out
        lam, gamma = (gamma, lam) if kind == "swap" else (lam, gamma)
        carry = 0
        for t in reversed(range(T)):
            dead, cut, ahead, last = terminated[t], done[t], next_values[t], t == T - 1
            match kind:
                case "done":
                    dead = done[t]
                case "always bootstraps":
                    dead = nothing
                case "truncated first":
                    dead = np.where(truncated[t], False, dead)
                case "t + 1":
                    dead, cut = (nothing, nothing) if last else (terminated[t + 1], done[t + 1])
                case "t + 1, then next_done" if not last:
                    dead, cut = terminated[t + 1], done[t + 1]
                case "t - 1":
                    dead, cut = (terminated[t - 1], done[t - 1]) if t else (nothing, nothing)
                case "reset" if not last:
                    ahead = values[t + 1]
                case "last repeated" if last:
                    ahead = values[t]
                case "last zero" if last:
                    ahead = 0
                case "no cut":
                    cut = nothing
                case "one mask":
                    cut = dead
                case "int read back" if not last:
                    carry = out[t + 1]
            delta = rewards[t] + gamma * ahead * (1 - dead) - values[t]
            fade = {"no lam": gamma, "no gamma": lam}.get(kind, gamma * lam)
            carry = delta + fade * (1 - cut) * carry
            out[t] = carry
        return out + values if kind == "returns" else out

    return gae


def with_powers(rewards, values, next_values, terminated, truncated, lam, gamma):
    deltas = rewards + gamma * next_values * ~terminated - values
    out = np.zeros(rewards.shape)
    for t, e in np.ndindex(rewards.shape):
        stop = t + 1 + np.argmax([*(terminated | truncated)[t:-1, e], True])
        powers = (gamma * lam) ** np.arange(t, stop)
        with np.errstate(invalid="ignore"):
            out[t, e] = powers @ deltas[t:stop, e] / powers[0]
    return out


def rollout(rewards, terminated, truncated):
    return {"rewards": rewards, "terminated": terminated, "truncated": truncated}


RIGHT = {
    "gae": [two_masks, forwards, by_returns],
    "three_advantages": [[4.42, 1.6, 1]],
    "one_mask_suffices": [rollout([1, 1], [0, 0], [1, 0]), rollout([0] * 3, [0, 0, 1], [0, 1, 0])],
}
WRONG = {
    "gae": [
        (mistakes.TIME_LIMIT_AS_TERMINAL, slip("done")),
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, slip("always bootstraps")),
        (lesson.TIME_LIMIT_WINS, slip("truncated first")),
        (lesson.FLAGS_OFF_BY_ONE, slip("t + 1")),
        (lesson.FLAGS_OFF_BY_ONE, slip("t + 1, then next_done")),
        (lesson.FLAGS_OFF_BY_ONE, slip("t - 1")),
        (lesson.VALUE_AFTER_RESET, slip("reset")),
        (lesson.LAST_VALUE, slip("last repeated")),
        (lesson.LAST_VALUE, slip("last zero")),
        (lesson.ACROSS_EPISODES, slip("no cut")),
        (mistakes.TIME_LIMIT_IGNORED, slip("one mask")),
        (mistakes.REVERSED_ORDER, lambda *arguments: two_masks(*arguments)[::-1]),
        (mistakes.INTEGER_TRUNCATION, slip("int")),
        (mistakes.INTEGER_TRUNCATION, slip("int read back")),
        (mistakes.GAMMA_AND_LAMBDA_SWAPPED, slip("swap")),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, slip("no lam")),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, slip("no gamma")),
        (lesson.RETURNS_FOR_ADVANTAGES, slip("returns")),
        (mistakes.CHANGES_INPUTS, slip("in place")),
        (None, with_powers),
    ],
    "three_advantages": [
        (mistakes.TIME_LIMIT_AS_TERMINAL, [2.8, -2, 1]),
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, [4.42, 1.6, 6.4]),
        (lesson.VALUE_AFTER_RESET, [3.61, -0.2, 1]),
        (lesson.ACROSS_EPISODES, [4.62, 2.05, 1]),
        (lesson.RETURNS_FOR_ADVANTAGES, [5.42, 4.6, 3]),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, [4.5, 1.6, 1]),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, [3.7 + 0.9 * 1.6, 1.6, 1]),
    ],
    "one_mask_suffices": [
        (None, rollout([1, 1], [0, 0], [0, 1])),
        (None, rollout([1, 1], [1, 0], [1, 0])),
        (None, rollout([1, 0.1], [0, 0], [1, 0])),
    ],
}


def test_answers(exercise_name, assert_answers):
    assert_answers(exercise_name, RIGHT, WRONG)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (rollout([1, 1], [0], [1, 0]), "terminated must have the shape"),
        (rollout([1] * 21, [0] * 21, [1] * 21), "past the limit"),
        (rollout([1, 1], [0, 0], [2, 0]), "truncated must hold True or False"),
    ],
)
def test_a_rollout_against_the_rules_is_refused(answer, message):
    verdict = lesson.one_mask_suffices.check(answer)
    assert not verdict
    assert message in str(verdict)
