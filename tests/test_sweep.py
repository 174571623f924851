"""Sweeps: right numbers, honest about divergence, and the same on any number of threads."""

import _thread
import signal
import threading
import tracemalloc
import warnings

import numpy as np
import pytest

import tdlib as td
from tdlib.sweeps import progress

WALK = td.random_walk(19)


def as_own(rule):
    """The rule as a learner's function, which a sweep calls one setting at a time."""
    return lambda ep, values, **settings: rule(ep, values, **settings)


@pytest.mark.parametrize(
    ("rule", "setting", "error"),
    [
        (td.n_step_td, {"n": 1, "alpha": 0.8}, 0.345),
        (td.n_step_td, {"n": 4, "alpha": 0.4}, 0.264),
        (td.offline_lambda_return, {"lam": 0, "alpha": 0.8}, 0.345),
        (td.offline_lambda_return, {"lam": 0.8, "alpha": 0.4}, 0.259),
        (td.td_lambda, {"lam": 0, "alpha": 0.8}, 0.345),
        (td.td_lambda, {"lam": 0.8, "alpha": 0.3}, 0.263),
        (td.td_lambda, {"lam": 0.8, "alpha": 0}, 0.5477),
        (td.true_online_td, {"lam": 0, "alpha": 0.8}, 0.345),
        (td.true_online_td, {"lam": 0.8, "alpha": 0.4}, 0.255),
    ],
)
def test_reference_errors(rule, setting, error):
    result = td.sweep(rule, WALK, gamma=1, runs=10_000, **setting)
    assert result.stderr < 0.001
    # The references are rounded to 0.001 and have a standard error of up to 0.0005.
    assert result.mean == pytest.approx(error, abs=0.0005 + 3 * np.hypot(result.stderr, 0.0005))


def test_means_and_standard_errors_from_the_errors_themselves():
    seen = {0.1: [], 0.5: []}

    def spy(ep, values, alpha, gamma):
        values += alpha * (ep.rewards[-1] - values)  # A learner's rule may work in place.
        seen[alpha].append((ep, np.sqrt(np.mean((values[1:-1] - np.arange(-9, 10) / 10) ** 2))))
        return list(values)

    result = td.sweep(spy, WALK, alpha=[0.1, 0.5], gamma=1, runs=51, episodes=3)
    assert [ep for ep, _ in seen[0.1]] == [ep for ep, _ in seen[0.5]]
    errors = np.reshape([[error for _, error in calls] for calls in seen.values()], (2, 51, 3))
    np.testing.assert_allclose(result.curves, errors.mean(axis=1))
    np.testing.assert_allclose(
        result.curves_stderr, errors.std(axis=1, ddof=1) / 51**0.5, atol=1e-12
    )
    np.testing.assert_allclose(result.mean, errors.mean(axis=(1, 2)))
    np.testing.assert_allclose(result.stderr, errors.mean(axis=2).std(axis=1, ddof=1) / 51**0.5)


def test_axes_come_in_the_order_given_and_do_not_affect_each_other():
    result = td.sweep(td.td_lambda, WALK, alpha=np.linspace(0, 0.5, 6), gamma=1, lam=[0, 0.8])
    assert list(result.axes) == ["alpha", "lam"] and result.curves.shape == (6, 2, 10)
    alone = td.sweep(td.td_lambda, WALK, alpha=result.axes["alpha"][3], lam=0.8, gamma=1)
    assert result.mean[3, 1] == result.at(alpha=0.3).at(lam=0.8).mean == alone.mean
    assert result.at(**result.best()).mean == result.mean.min()
    assert td.sweep(td.td_lambda, WALK, alpha=0.3, lam=0.8, gamma=1, seed=1).mean != alone.mean


@pytest.mark.parametrize(
    ("rule", "world"), [(td.td_lambda, WALK), (td.sarsa_lambda, td.cliff_walk())]
)
@pytest.mark.parametrize("runs", [2, 170])
def test_any_number_of_threads_gives_identical_results(rule, world, runs):
    settings = {"alpha": [0.1, 0.2, 0.3], "lam": [0, 0.3, 0.5], "gamma": 1, "episodes": 3}
    one, *others = (td.sweep(rule, world, runs=runs, threads=k, **settings) for k in (1, 2, 40))
    for other in others:
        for part in ("mean", "stderr", "curves", "curves_stderr"):
            assert (getattr(one, part) == getattr(other, part)).all()


def test_control_scores_steps_and_returns():
    corridor = td.maze("S..G", step_reward=-2, goal_reward=10)
    right = np.tile([0, 1.0, 0, 0], (4, 1))
    result = td.sweep(
        td.n_step_sarsa,
        corridor,
        q=right,
        epsilon=[0, 1],
        alpha=0,
        n=2,
        gamma=1,
        max_steps=3,
        runs=1000,
    )
    assert result.mean.tolist() == [3, 3]
    assert result.returns.at(epsilon=0).mean == 6 and result.returns.best() == {"epsilon": 0}
    np.testing.assert_allclose(result.cut_short.mean, [0, 1 - 1 / 64], atol=0.005)


@pytest.mark.parametrize("rule", [td.td_lambda, as_own(td.td_lambda)])
def test_divergence_is_reported_and_stays_in_the_mean(rule):
    # One state worth 2. Each step multiplies the error by 1 - α/2, so α = 6 doubles it.
    forever = td.MRP([[1]], [[1]], max_steps=10)
    with warnings.catch_warnings(action="error"):
        result = td.sweep(rule, forever, alpha=[1, 6, 1e6], lam=0, gamma=0.5, runs=8)
    assert result.diverged_runs.tolist() == [0, 8, 8]
    np.testing.assert_allclose(result.curves[1], 2 * 1024.0 ** np.arange(1, 11))
    assert result.mean[2] == np.inf
    assert result.best() == {"alpha": 1} and "diverged: 2 of 3" in repr(result)


def test_divergence_in_control():
    result = td.sweep(
        td.sarsa_lambda, td.windy_gridworld(), alpha=[0.5, 5], lam=0.5, gamma=1, runs=4
    )
    assert result.diverged_runs.tolist() == [0, 4]
    assert result.mean[1] == np.inf and result.returns.mean[1] == -np.inf


def test_large_rewards_are_not_divergence():
    walk = td.random_walk(5, left=-1e9, right=1e9)
    assert not td.sweep(td.td_lambda, walk, alpha=0.1, lam=0.5, gamma=1).diverged


def test_learning_nothing_from_large_features_is_not_divergence():
    settings = {"alpha": 0, "lam": 0.5, "gamma": 1, "runs": 2, "values": 1}
    assert not td.sweep(td.td_lambda, WALK, features=np.full((21, 3), 1e3), **settings).diverged


def test_features_are_scored_by_the_values_they_give():
    settings = {"alpha": 0.1, "lam": 0.5, "gamma": 1, "runs": 3}
    with_features = td.sweep(td.td_lambda, WALK, features=np.eye(21), **settings)
    np.testing.assert_allclose(
        with_features.curves, td.sweep(td.td_lambda, WALK, **settings).curves
    )


@pytest.mark.slow
def test_memory_does_not_grow_with_runs():
    def peak(runs):
        tracemalloc.start()
        td.sweep(
            td.td_lambda,
            WALK,
            alpha=np.linspace(0, 1, 16),
            lam=0,
            gamma=1,
            runs=runs,
            episodes=100,
            threads=1,
        )
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    peak(1)
    assert peak(3200) < 1.5 * peak(320)


@pytest.mark.parametrize(
    ("rule", "world"),
    [
        (td.td_lambda, WALK),
        (as_own(td.td_lambda), WALK),
        (td.sarsa_lambda, td.windy_gridworld()),
    ],
)
def test_interrupt_stops_every_thread(rule, world, request):
    # A background job starts with Interrupt ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    settings = {"alpha": 0.0, "lam": 0.5, "gamma": 1}
    td.sweep(rule, world, runs=1, episodes=1, **settings)
    before = set(threading.enumerate())
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        td.sweep(rule, world, runs=1000, episodes=1_000_000, **settings)  # Hours of work.
    for thread in set(threading.enumerate()) - before:
        thread.join(timeout=20)
        assert not thread.is_alive()


@pytest.mark.parametrize(
    ("delay", "is_enabled", "is_shown"), [(0, True, True), (0, False, False), (600, True, False)]
)
def test_a_progress_bar_shows_on_long_work_only(monkeypatch, capsys, delay, is_enabled, is_shown):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)

    def my_rule(ep, values, gamma):
        return values

    td.sweep(my_rule, WALK, gamma=1, runs=1, progress=is_enabled)
    output = capsys.readouterr()
    assert ("%|" in output.err) == is_shown
    advice = "my_rule runs as Python. Passing td.jit_compile(my_rule) may be much faster.\n"
    assert output.out == (advice if is_shown else "")
