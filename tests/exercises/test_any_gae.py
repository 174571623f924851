"""`check_gae` on functions written in each convention, right and with planted bugs."""

import importlib
import inspect
import json
import linecache
import subprocess
import sys

import numpy as np
import pytest

import tdlib as td
from tdlib.exercises import Status, check_gae
from tdlib.exercises.any_gae import bugs
from tdlib.exercises.checking import mistakes


def cleanrl_loop(rewards, values, dones, next_value, next_done, gamma, gae_lambda):
    advantages, carried = np.zeros_like(rewards), 0
    for t in reversed(range(len(rewards))):
        last = t == len(rewards) - 1
        mask = 1.0 - (next_done if last else dones[t + 1])
        ahead = next_value if last else values[t + 1]
        delta = rewards[t] + gamma * ahead * mask - values[t]
        advantages[t] = carried = delta + gamma * gae_lambda * mask * carried
    return advantages, advantages + values


def cleanrl_arrays(next_done, next_value, dones, values, rewards, *, lam=0.95, gamma=0.99):
    mask = 1 - np.vstack([dones[1:], next_done])
    sums = rewards + gamma * mask * np.concatenate([values[1:], next_value]) - values
    for t in range(len(sums) - 2, -1, -1):
        sums[t] += gamma * lam * mask[t] * sums[t + 1]
    return sums + values, sums


def cleanrl_lists(rews, vals, dones, last_val, last_done, args):
    vals, dones, result = vals + [last_val], dones + [last_done], [0]  # noqa: RUF005
    for t in reversed(range(args.num_steps)):
        if dones[t + 1]:
            result.append(rews[t] - vals[t])
        else:
            result.append(rews[t] + args.gamma * (vals[t + 1] + args.lam * result[-1]) - vals[t])
    return result[:0:-1]


def sb3_buffer(self, last_values, dones):
    carried, ahead, mask = 0, last_values.flatten(), 1 - dones.astype(np.float32)
    for t in reversed(range(self.buffer_size)):
        delta = self.rewards[t] + self.gamma * ahead * mask - self.values[t]
        self.advantages[t] = carried = delta + self.gamma * self.gae_lambda * mask * carried
        ahead, mask = self.values[t], 1 - self.episode_starts[t]
    self.returns = self.advantages + self.values


def rlax_returns(r_t, discount_t, v_t, lambda_=1.0):
    assert r_t.ndim == 1
    G, returns = v_t[-1], []
    for t in reversed(range(len(r_t))):
        G = r_t[t] + discount_t[t] * ((1 - lambda_) * v_t[t] + lambda_ * G)
        returns.insert(0, G)
    return returns


def rlax_advantages(r_t, discount_t, lambda_, values, /):
    sums = r_t + discount_t * values[1:] - values[:-1]
    for t in reversed(range(len(r_t) - 1)):
        sums[t] += discount_t[t] * lambda_ * sums[t + 1]
    return sums


def dreamer(reward, value, pcont, bootstrap, lambda_):
    ahead, G = np.concatenate([value[1:], bootstrap[None]]), [bootstrap]
    for t in reversed(range(len(reward))):
        G.append(reward[t] + pcont[t] * (1 - lambda_) * ahead[t] + pcont[t] * lambda_ * G[-1])
    return np.stack(G[:0:-1])


def course(rewards, values, next_values, terminated, truncated, lam, gamma):
    sums = rewards + gamma * ~terminated * next_values - values
    for t in reversed(range(len(sums) - 1)):
        sums[t] += gamma * lam * ~(terminated | truncated)[t] * sums[t + 1]
    return sums


def batch_first(rewards, values, terminated, last_value, gamma, lam):
    ahead = np.column_stack([values[:, 1:], last_value])
    return course(rewards.T, values.T, ahead.T, terminated.T, False, lam, gamma).T


def edited(function, edits, **names):
    source = inspect.getsource(function)
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    file = f"<edit {hash(source)}>"
    linecache.cache[file] = (0, None, source.splitlines(keepends=True), file)
    scope = globals() | names
    exec(compile(source, file, "exec"), scope)
    return scope[function.__name__]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (cleanrl_loop, "CleanRL's convention, your function gave the right advantages and λ-"),
        (cleanrl_arrays, "right λ-returns and advantages"),
        (cleanrl_lists, "one environment at a time"),
        (sb3_buffer, "Stable-Baselines3's"),
        (rlax_returns, "right λ-returns on"),
        (rlax_advantages, "then V after the last step"),
        (dreamer, "Dreamer's"),
        (course, "2,048 steps"),
        (td.gae, "this course's"),
        (batch_first, "(environment, time)"),
        (edited(course, {"n sums\n": "n (sums - sums.mean()) / sums.std()\n"}), "normalised"),
    ],
)
def test_right_functions_pass_and_are_described(function, words):
    verdict = check_gae(function)
    assert verdict and words in repr(verdict)
    assert ("Time limits were not tried" in repr(verdict)) != (
        function.__name__ in ("course", "gae")
    )


PLANTED = {
    cleanrl_loop: [
        (bugs.FLAGS_OFF_BY_ONE, {"dones[t + 1]": "dones[t]"}),
        (bugs.FLAGS_OFF_BY_ONE, {"next_done if last else dones[t + 1]": "dones[t]"}),
        (bugs.ACROSS_EPISODES, {"mask * carried": "carried"}),
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, {"ahead * mask": "ahead"}),
        (bugs.NO_MASK, {"* mask": ""}),
        (bugs.LAST_FLAG, {"next_done if": "0 if"}),
        (bugs.LAST_FLAG, {"next_done if": "dones[t] if"}),
        (bugs.NO_GAMMA, {"gamma * ahead": "ahead"}),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, {"gamma * gae_lambda": "gae_lambda"}),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, {"gamma * gae_lambda": "gamma"}),
        (mistakes.GAMMA_AND_LAMBDA_SWAPPED, {"gamma * ahead": "gae_lambda * ahead"}),
        (bugs.MASK_INVERTED, {"1.0 - ": ""}),
        (bugs.LAST_VALUE, {"next_value if": "0 if"}),
        (bugs.VALUES_OFF_BY_ONE, {"values[t + 1]": "values[t]"}),
        (bugs.NOTHING_CARRIED, {"= carried =": "="}),
        (None, {"- values[t]": "+ values[t]"}),
        (None, {"advantages + values": "advantages + rewards"}),
    ],
    cleanrl_arrays: [
        (bugs.FLAGS_OFF_BY_ONE, {"dones[1:]": "dones[:-1]"}),
        (bugs.ACROSS_EPISODES, {"mask[t] * ": ""}),
        (bugs.LAST_FLAG, {"np.vstack([dones[1:], next_done])": "np.roll(dones, -1, 0)"}),
        (bugs.NO_GAMMA, {"gamma * ": ""}),
    ],
    cleanrl_lists: [
        (bugs.FLAGS_OFF_BY_ONE, {"dones[t + 1]": "dones[t]"}),
        (bugs.NO_MASK, {"dones[t + 1]": "False"}),
        (bugs.LAST_FLAG, {"[last_done]": "[False]"}),
        (bugs.NO_GAMMA, {"args.gamma * (": "args.gamma ** 0 * ("}),
    ],
    sb3_buffer: [
        (bugs.FLAGS_OFF_BY_ONE, {"starts[t]": "starts[t - 1]"}),
        (bugs.ACROSS_EPISODES, {"mask * carried": "carried"}),
        (bugs.LAST_FLAG, {"1 - dones.astype(np.float32)": "1"}),
        (bugs.NO_GAMMA, {"self.gamma * ahead": "ahead"}),
    ],
    rlax_returns: [
        (bugs.FLAGS_OFF_BY_ONE, {"discount_t[t]": "discount_t[t - 1]"}),
        (bugs.LAST_VALUE, {"v_t[-1]": "0"}),
        (bugs.NO_GAMMA, {"discount_t[t]": "(discount_t[t] > 0)"}),
        (
            mistakes.SHARES_EXCHANGED,
            {"(1 - lambda_)": "lambda_", "lambda_ * G": "(1 - lambda_) * G"},
        ),
    ],
    rlax_advantages: [
        (bugs.DISCOUNT_LEFT_OUT, {"discount_t[t] * ": ""}),
        (bugs.DISCOUNT_LEFT_OUT, {"discount_t * ": ""}),
        (bugs.FLAGS_OFF_BY_ONE, {"discount_t[t]": "discount_t[t + 1]"}),
    ],
    dreamer: [
        (bugs.VALUES_OFF_BY_ONE, {"ahead[t]": "value[t]"}),
        (bugs.DISCOUNT_LEFT_OUT, {"pcont[t] * lambda_": "lambda_"}),
        (bugs.DISCOUNT_LEFT_OUT, {"pcont[t] * (1": "(1"}),
        (bugs.DISCOUNT_LEFT_OUT, {"pcont[t] * ": ""}),
    ],
    course: [
        (mistakes.TIME_LIMIT_AS_TERMINAL, {"~terminated": "~(terminated | truncated)"}),
        (bugs.TIME_LIMIT_WINS, {"~terminated": "(truncated | ~terminated)"}),
        (bugs.VALUE_AFTER_RESET, {"* next_values": "* np.r_[values[1:], next_values[-1:]]"}),
        (mistakes.TIME_LIMIT_IGNORED, {"(terminated | truncated)": "terminated"}),
        (bugs.ACROSS_EPISODES, {"~(terminated | truncated)[t] * ": ""}),
        (mistakes.REVERSED_ORDER, {"return sums": "return sums[::-1]"}),
        (bugs.FLAGS_OFF_BY_ONE, {"truncated)[t]": "truncated)[t + 1]"}),
    ],
}


def list_planted_cases():
    """The first case of each bug is in the default set, and its other cases are slow."""
    seen = set()
    for function, cases in PLANTED.items():
        for bug, edits in cases:
            yield pytest.param(
                function, bug, edits, marks=[pytest.mark.slow] if bug in seen else []
            )
            seen.add(bug)


@pytest.mark.parametrize(("function", "bug", "edits"), list(list_planted_cases()))
def test_a_planted_bug_is_named(function, bug, edits):
    verdict = check_gae(edited(function, edits))
    assert not verdict and (verdict.mistake, verdict.also) == (bug, None)


def test_a_function_without_next_values_is_told_that_it_ignores_time_limits():
    def ignores(rewards, values, terminated, truncated, last_value, gamma, lam):
        next_values = np.concatenate([values[1:], [last_value]])
        return course(rewards, values, next_values, terminated, False, lam, gamma)

    assert check_gae(ignores).mistake == mistakes.TIME_LIMIT_IGNORED


@pytest.mark.parametrize("second_bug", [{"- values": "+ values"}, {"~terminated[t] * ": ""}])
def test_ignored_time_limits_are_reported_beside_another_bug(second_bug):
    verdict = check_gae(edited(course, {"(terminated | truncated)": "terminated"} | second_bug))
    assert "The flag for time limits never changed your result" in repr(verdict)


def test_bugs_that_give_the_same_results_are_listed_and_none_is_named():
    def ignores(rewards, values, next_values, dones, truncated, gamma, lam):
        return course(rewards, values, next_values, dones, False, lam, gamma)

    verdict = check_gae(ignores)
    assert (verdict.status, verdict.mistake) == (Status.FAILED, None)
    assert mistakes.TIME_LIMIT_IGNORED.name in repr(verdict)
    assert mistakes.TIME_LIMIT_AS_TERMINAL.name in repr(verdict)


@pytest.mark.slow
def test_unexplained_results_fail_only_in_a_declared_convention():
    function = edited(course, {"- values": "+ values"})
    assert check_gae(function).status is Status.UNDECIDED
    assert check_gae(function, "course").status is Status.FAILED


def test_every_known_bug_is_planted():
    assert {bug for cases in PLANTED.values() for bug, _ in cases} == {None, *bugs.BUGS}


def test_two_bugs_are_both_named():
    verdict = check_gae(edited(cleanrl_loop, {"next_done if": "0 if", "gamma * ahead": "ahead"}))
    assert (verdict.mistake, verdict.also) == (bugs.LAST_FLAG, bugs.NO_GAMMA)


def test_the_numbers_shown_are_those_of_a_real_call():
    function = edited(cleanrl_loop, {"dones[t + 1]": "dones[t]"})
    rows = {name: np.array(json.loads(text), float) for name, text in check_gae(function).rows}
    given = [rows[name] for name in inspect.signature(function).parameters]
    np.testing.assert_allclose(rows["your result 1"], function(*given)[0], atol=1e-3)
    np.testing.assert_allclose(rows["right advantages"], cleanrl_loop(*given)[0], atol=1e-3)
    assert not np.allclose(rows["your result 1"], rows["right advantages"], atol=1e-3)


def test_powers_that_underflow_are_named():
    def with_powers(rewards, discounts, values, lam):
        deltas = rewards + discounts * values[1:] - values[:-1]
        if lam == 0:
            return deltas
        sums = []
        for part in np.split(deltas, np.flatnonzero(discounts == 0) + 1):
            powers = (discounts.max() * lam) ** np.arange(len(part), dtype=np.float32)
            sums += list(np.cumsum((powers * part)[::-1])[::-1] / powers)
        return sums

    verdict = check_gae(with_powers)
    assert verdict.mistake == mistakes.POWERS_OUT_OF_RANGE and "2,048 steps" in verdict.message


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"values[t + 1]": "values[t + 2]"}, "IndexError"),
        ({"return advantages, advantages + values": "pass"}, "one number a step"),
        (
            {"last = t ==": "while True:\n            t += 1\n        last = t =="},
            "never to finish",
        ),
    ],
)
def test_a_function_that_gives_no_numbers_is_told_why(edits, words, low_line_limit):
    verdict = check_gae(edited(cleanrl_loop, edits))
    assert not verdict and words in repr(verdict)


def test_one_flag_array_needs_its_convention():
    def one_flag(rewards, values, dones, last_value, gamma, lam):
        return course(rewards, values, np.r_[values[1:], [last_value]], dones, False, lam, gamma)

    verdict = check_gae(one_flag)
    assert verdict.status is Status.UNDECIDED
    assert 'convention="course"' in verdict.more[0].text
    assert check_gae(one_flag, "course")
    assert check_gae(one_flag, " CleanRL").mistake == bugs.FLAGS_OFF_BY_ONE


def test_an_unusual_name_needs_its_role():
    function = edited(cleanrl_loop, {"rewards": "pay"})
    with pytest.raises(ValueError, match=r"(?s)what does pay hold.*def adapted_.*pay=\.\.\.,"):
        check_gae(function)
    assert check_gae(function, pay="rewards")


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda rewards, values, dones, next_done, lam: 0, {}, "for discounts or gamma"),
        (lambda rewards, dones, gamma, lam: 0, {}, "for next_values or values"),
        (lambda rewards, values, discounts, gamma, lam: 0, {}, "several things"),
        (lambda rewards, values, terminated, next_done, gamma, lam: 0, {}, "several things"),
        (cleanrl_loop, {"convention": "ppo"}, "convention must be 'cleanrl' or"),
        (cleanrl_loop, {"dones": "flags"}, "dones must be 'rewards' or"),
        (cleanrl_loop, {"done": "dones"}, "no parameter called done"),
    ],
)
def test_a_doubt_is_refused(function, options, message):
    with pytest.raises(ValueError, match=message):
        check_gae(function, **options)


def test_tensors():
    torch = pytest.importorskip("torch")
    loop = {"np.zeros_like": "torch.zeros_like"}
    assert "With PyTorch" in repr(check_gae(edited(cleanrl_loop, loop, torch=torch)))
    for bug, edits in PLANTED[cleanrl_loop]:
        verdict = check_gae(edited(cleanrl_loop, loop | edits, torch=torch))
        assert not verdict and verdict.mistake == bug
    assert check_gae(edited(sb3_buffer, {".flatten()": ".cpu().numpy().flatten()"}))


def test_numpy_is_enough():
    code = (
        "import sys; sys.modules |= dict.fromkeys(['numba', 'scipy', 'matplotlib', 'IPython'])\n"
        "import tdlib; from tdlib.exercises import check_gae\n"
        "assert check_gae(tdlib.gae) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_printing_still_works_after_a_check_under_ipython(capsys):
    importlib.import_module("IPython.utils.capture")
    check_gae(course)
    print("still here")
    assert capsys.readouterr().out == "still here\n"
