"""What a learner reads, whatever they hand in."""

import linecache
import sys
from array import array
from collections import deque
from fractions import Fraction
from itertools import count, repeat

import numpy as np
import pytest
from bs4 import BeautifulSoup

import tdlib as td
from tdlib.exercises import Status, check
from tdlib.exercises.checking import Mistake, NumberExercise, mistakes
from tdlib.exercises.checking.finding import find

# test_finding_the_line.py tests the search.
pytestmark = pytest.mark.usefixtures("without_search")


def untouched(lam, steps):
    """Return the weights."""
    ...


def scaffold(lam, steps):
    weights = ...
    return weights[:steps]


def fill_the_gap(lam, steps):
    ...
    return weights  # noqa: F821


def unwritten(lam, steps):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("lambda_weights", untouched),
        ("lambda_weights", scaffold),
        ("lambda_weights", fill_the_gap),
        ("lambda_weights", unwritten),
        ("lambda_weights", lambda lam, steps: ...),
        ("lambda_weights", ...),
        ("three_weights", ...),
        ("three_weights", (1, ...)),
        ("ten_weights_suffice", {"lam": ..., "n": 10}),
    ],
)
def test_an_untouched_exercise_is_not_started(name, answer):
    verdict = check(name, answer)
    assert verdict.status is Status.NOT_STARTED
    assert not verdict


def test_a_leftover_placeholder_does_not_fail_a_right_answer():
    def weights(lam, steps):
        ...
        return td.lambda_weights(lam, steps)

    assert check("lambda_weights", weights)


def test_an_answer_written_beside_the_placeholder_gets_its_feedback():
    def below(lam, steps):
        """Return the weights."""
        ...
        return (1 - lam) * lam ** np.arange(steps)

    def above(lam, steps):
        return (1 - lam) * lam ** np.arange(steps)
        ...

    for answer in (below, above):
        assert check("lambda_weights", answer).mistake.name == "the last weight lost"


def forgets_to_return(lam, steps):
    np.ones(steps)[...].cumsum()


def divides_by_zero(lam, steps):
    return [1 / (steps - 1)]


def misuses_numpy(lam, steps):
    return np.linalg.inv(lam)


def not_a_number(lam, steps):
    return np.zeros(steps) / 0


def one_number(lam, steps):
    return lam


def exits(lam, steps):
    sys.exit()


def swapped(steps, lam):
    return td.lambda_weights(lam, steps)


def spins(lam, steps):
    while steps > 0:
        print(steps)


def spins_and_swallows(lam, steps):
    while True:
        try:  # noqa: SIM105
            steps += 1
        except BaseException:
            pass


def yields_forever(lam, steps):
    while lam < 2:
        yield lam


def returns_an_append(lam, steps):
    return [].append(lam)


def raises_with_a_caret(lam, steps):
    return [lam ^ steps]


def scales_a_list(lam, steps):
    return lam * ([1] * steps)


def scales_integers(lam, steps):
    weights = np.array([1] * steps)
    weights *= lam


def recurses(lam, steps):
    return recurses(lam, steps + 1)


@pytest.mark.parametrize(
    ("answer", "words", "line"),
    [
        (forgets_to_return, "returned `None`", "cumsum()"),
        (divides_by_zero, "ZeroDivisionError", "return [1 / (steps - 1)]"),
        (misuses_numpy, "LinAlgError", "return np.linalg.inv(lam)"),
        (not_a_number, "NaN", "return np.zeros(steps) / 0"),
        (one_number, "a sequence of 1 number, but it gave a single number", "return lam"),
        (exits, "SystemExit", "sys.exit()"),
        (spins, "never to finish", "while steps > 0:"),
        (spins_and_swallows, "never to finish", "while True:"),
        (yields_forever, "never to finish", "lam"),
        (returns_an_append, "return the list itself", "append(lam)"),
        (raises_with_a_caret, "a power as `x ** n`", "lam ^ steps"),
        (scales_a_list, "a NumPy array can", "[1] * steps"),
        (scales_integers, "`dtype=float`", "weights *= lam"),
        (recurses, "RecursionError", "recurses(lam, steps"),
    ],
)
def test_a_fault_is_explained_quietly_and_points_at_the_line(
    answer, words, line, capsys, recwarn, low_line_limit
):
    tracer = sys.gettrace()
    verdict = check("lambda_weights", answer)
    assert (verdict.status, verdict.mistake) == (Status.FAILED, None)
    assert words in repr(verdict)
    label, text = verdict.rows[0]
    assert line in text
    assert linecache.getline(__file__, int(label.removeprefix("line "))).strip() == text
    assert len(repr(verdict).splitlines()) < 25
    assert (capsys.readouterr(), len(recwarn), sys.gettrace()) == (("", ""), 0, tracer)


def test_an_endless_loop_on_one_line_is_stopped(low_line_limit):
    exec("def spins(lam, steps):\n    while True: pass", scope := {})
    assert "never to finish" in repr(check("lambda_weights", scope["spins"]))


def test_arguments_in_another_order_are_told_so():
    assert "`(lam, steps)`, in that order" in repr(check("lambda_weights", swapped))


def test_interrupt_gets_through():
    def interrupted(lam, steps):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check("lambda_weights", interrupted)


@pytest.mark.parametrize(
    "junk", [None, "0.488", [[1], [2, 3]], {1: 2}, {1}, 1j, 10**400, np.nan, print, (), [None]]
)
def test_junk_fails_without_raising(junk):
    def returns_junk(*arguments):
        return junk

    for name in ("three_weights", "ten_weights_suffice", "lambda_weights", "sarsa_lambda_update"):
        for answer in (junk, returns_junk, {"lam": junk, "n": junk}):
            verdict = check(name, answer)
            assert verdict.status is Status.FAILED
            assert "Not yet" in verdict._repr_html_()


def test_a_rule_must_keep_the_names_that_a_sweep_calls_it_by():
    verdict = check("td_lambda", lambda ep, values, step_size, lam, gamma: values)
    assert "Keep the names `alpha, lam, gamma`" in repr(verdict)


def test_the_smallest_failing_input_is_shown_and_no_mistake_is_guessed():
    def loses_the_last_weight_from_three_steps_on(lam, steps):
        print("steps is", steps)
        return td.lambda_weights(lam, steps + (steps >= 3))[:steps]

    verdict = check("lambda_weights", loses_the_last_weight_from_three_steps_on)
    rows = dict(verdict.rows)
    lam = float(rows["lam"])
    assert (rows["steps"], rows["you printed"], verdict.mistake) == ("3", "steps is 3", None)
    assert rows["expected"].endswith(f" {lam**2:.7g}]")
    assert rows["got"].endswith(f" {(1 - lam) * lam**2:.7g}]")


def test_a_learners_text_stays_text():
    markup = "<img src=x onerror=alert(1)> `<b>` $x$"

    def noisy(lam, steps):
        print(markup)
        raise ValueError(markup)

    page = BeautifulSoup(check("lambda_weights", noisy)._repr_html_(), "html.parser")
    assert page.text.count(markup) == 2
    assert not page.find_all(["img", "b"])


def test_pytest_gets_the_feedback_as_its_message():
    check("three_weights", 0.488).assert_passed()
    with pytest.raises(AssertionError, match="a finite sum taken for 1"):
        check("three_weights", 1).assert_passed()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (4.2175, "Passed"),
        (4.22, "Passed"),
        (4.21, "Passed"),
        (4.218, "Passed"),
        (Fraction(1687, 400), "Passed"),
        (4.2, "That is close"),
        (4.23, "That is close"),
        (5, "too large"),
        ((4, 22), "write decimals as `1.5`"),
        ("4.22", "quotation marks"),
    ],
)
def test_rounding_is_fair(answer, words):
    assert words in repr(NumberExercise(right=4.2175).check(answer))


def test_the_wrong_one_of_several_numbers_is_picked_out_but_not_given_away():
    text = repr(NumberExercise(right=[0.02, 0.08, 0.2]).check((0.02, 0.8, 0.2)))
    assert "look again at number 2" in text
    assert "0.08" not in text


def test_a_mistake_that_would_pass_is_refused():
    with pytest.raises(ValueError, match="would pass at decimals=2"):
        NumberExercise(right=0.9999, mistakes={Mistake("one", "It is not. Look again."): 1})


def test_a_counterexample_is_answered_with_numbers():
    assert "add up to 0.6513" in repr(check("ten_weights_suffice", {"lam": 0.9, "n": 10}))
    assert "add up to 0.0956" in repr(check("ten_weights_suffice", {"lam": 0.99, "n": 10}))
    assert "lam must be" in repr(check("ten_weights_suffice", {"lam": 2, "n": 10}))


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(ValueError, match="nearest are lambda_weights"):
        check("lambda_weight", ...)


def test_a_named_mistake_in_a_number_is_not_stated_as_certain():
    assert "gives the same answer" in check("three_weights", 1).message
    assert "gives the same answer" not in check("three_weights", 0.3).message


def test_right_numbers_in_the_wrong_order_are_told_so():
    assert "not in the order" in repr(check("two_returns", [5, 12]))
    assert "not in the order" not in repr(check("two_returns", [5, 13]))


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("summed_and_sequential", [4, 5, 5, 25]),
        ("shared_reward", [2, 71, 1, 1, 5]),
        ("ten_weights_suffice", {"lam": (0, 99), "n": 10}),
    ],
)
def test_a_decimal_comma_is_pointed_out_among_other_numbers(name, answer):
    assert "write decimals as `1.5`" in repr(check(name, answer))


@pytest.mark.parametrize("decimals", [1, 2, 4])
def test_a_rounded_result_is_told_so(decimals):
    def rounds(lam, steps):
        return [round(weight, decimals) for weight in td.lambda_weights(lam, steps).tolist()]

    assert check("lambda_weights", rounds).mistake == mistakes.ROUNDED


def test_an_answer_for_lists_is_told_so_even_if_it_calls_tdlib():
    def pads(ep, values, lam, gamma):
        table = values[:]
        table.append(0)
        return td.lambda_returns(ep, table, lam=lam, gamma=gamma)

    def converts_first(ep, values, lam, gamma):
        return pads(ep, values.tolist(), lam, gamma)

    def pads_and_errs(ep, values, lam, gamma):
        return pads(ep, values, lam, 1)

    assert check("lambda_returns", pads).mistake == mistakes.WRITTEN_FOR_LISTS
    assert check("lambda_returns", converts_first)
    assert check("lambda_returns", pads_and_errs).mistake is None


@pytest.mark.parametrize(
    "convert",
    [
        deque,
        iter,
        lambda numbers: array("d", numbers),
        lambda numbers: dict(enumerate(numbers)).values(),
        lambda numbers: type("Iterable", (), {"__iter__": lambda self: iter(numbers)})(),
    ],
    ids=["deque", "iterator", "array", "dict values", "custom"],
)
def test_any_ordered_iterable_is_a_result(convert):
    assert check("lambda_weights", lambda lam, steps: convert(td.lambda_weights(lam, steps)))
    assert check("two_returns", convert([12, 5]))


def test_iterables_may_be_nested():
    def step(*arguments, **keywords):
        tables = find("sarsa_lambda_update").right(*arguments, **keywords)
        return (map(deque, table) for table in tables)

    assert check("sarsa_lambda_update", step)


@pytest.mark.slow
@pytest.mark.parametrize("make_result", [count, lambda: repeat(repeat(1.0))])
def test_an_endless_result_is_stopped(make_result):
    verdict = check("lambda_weights", lambda lam, steps: make_result())
    assert "result became too large" in verdict.message


def test_a_set_is_refused_because_it_has_no_order():
    verdict = check("lambda_weights", lambda lam, steps: set(td.lambda_weights(lam, steps)))
    assert "should return a sequence" in verdict.message


@pytest.mark.parametrize("name", ["lambda_weights", "trace_update", "lambda_errors", "gae"])
def test_results_in_reverse_order_are_named(name):
    verdict = check(name, lambda *arguments: reversed(find(name).right(*arguments)))
    assert (verdict.mistake, verdict.also) == (mistakes.REVERSED_ORDER, None)


def test_a_read_only_error_is_blamed_on_an_argument_only_if_one_is_written():
    def writes_the_episode(ep, values, lam, gamma):
        ep.rewards[-1] += 1

    def writes_its_own_view(ep, values, lam, gamma):
        np.broadcast_to(0.0, len(ep))[-1] += 1

    assert check("lambda_returns", writes_the_episode).mistake == mistakes.CHANGES_INPUTS
    assert check("lambda_returns", writes_its_own_view).mistake is None


def test_an_index_error_alone_names_no_mistake():
    def uses_a_short_buffer(ep, values, lam, gamma):
        np.zeros(4)[len(ep)]  # It raises on the same inputs as `values[len(ep)]`.
        return td.lambda_returns(ep, values, lam=lam, gamma=gamma)

    assert check("lambda_returns", uses_a_short_buffer).mistake is None


def test_powers_are_not_blamed_for_another_failure_on_long_inputs():
    def has_a_length_limit(lam, steps):
        return td.lambda_weights(lam, steps) / np.float64(steps < 100)

    verdict = check("lambda_weights", has_a_length_limit)
    assert "not on 400 steps" in verdict.message
    assert (verdict.mistake, verdict.line) == (None, None)


def test_advice_is_not_given_for_a_similar_error_with_another_cause():
    def stores_a_complex_number(lam, steps):
        weights = np.ones(steps)
        weights *= 1j

    def returns_only_sometimes(lam, steps):
        if steps > 1:
            return np.append([], lam)

    assert "integers" not in repr(check("lambda_weights", stores_a_complex_number))
    assert "the list itself" not in repr(check("lambda_weights", returns_only_sometimes))


def test_an_attribute_error_is_blamed_on_its_line_only_if_the_cause_is_there():
    def misspells(lam, steps):
        return np.zeroes(steps)

    def loses_the_list(lam, steps):
        weights = [].append(lam)
        return weights.copy()

    assert check("lambda_weights", misspells).line == misspells.__code__.co_firstlineno + 1
    assert check("lambda_weights", loses_the_list).line is None
