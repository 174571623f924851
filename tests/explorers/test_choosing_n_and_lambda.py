import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import choosing_n_and_lambda as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")

TRUE_VALUES = np.r_[0, np.arange(1, 10) / 5 - 1, 0]


@pytest.mark.parametrize(("wrong", "noise"), [(0, 0), (1, 0), (0, 0.3), (1, 0.3), (0.35, 0.14)])
def test_curves_are_exact_and_samples_follow_them(plotted, wrong, noise):
    explorer = pictures.bias_and_variance().set(wrong=wrong, noise=noise)
    walk, V = td.random_walk(9, noise=noise), (1 - wrong) * TRUE_VALUES
    for knob in "n", "lam":
        stops = plotted(explorer, f"{knob}: variance").x
        moments = [td.target_moments(walk, V, gamma=1, **{knob: stop}) for stop in stops]
        parts = np.array([(m.bias[8] ** 2, m.variance[8], m.mse[8]) for m in moments]).T
        for name, exact in zip(["bias²", "variance", "mean squared error"], parts, strict=True):
            np.testing.assert_allclose(plotted(explorer, f"{knob}: {name}").y, exact, atol=1e-10)
            dots = plotted(explorer, f"{knob}: {name} dots")
            np.testing.assert_allclose(dots.y, exact[np.isin(stops, dots.x)], rtol=0.15, atol=0.015)
        assert plotted(explorer, f"{knob}: best").y == pytest.approx(parts[2].min())


def test_the_best_settings_are_those_that_the_lesson_quotes():
    explorer = pictures.bias_and_variance()
    assert explorer.numbers["best n"] == "6 (error 0.317)"
    assert explorer.numbers["best λ"] == "0.84 (error 0.217)"
    for wrong, noise, best in (0.5, 0.1, "0.26"), (0, 0.1, "0"), (1, 0.3, "0.56"):
        assert explorer.set(wrong=wrong, noise=noise).numbers["best λ"].split()[0] == best


@pytest.mark.parametrize(
    ("visits", "lam", "alpha", "E"),
    [(5, 1, 0.5, 5), (5, 0.8, 0.5, 3.3616), (1, 1, 1, 1), (20, 0, 0.3, 1), (20, 1, 0, 20)],
)
def test_each_episode_scales_the_error_by_one_factor(plotted, visits, lam, alpha, E):
    explorer, seen = pictures.overshoot().set(visits=visits, lam=lam, alpha=alpha), np.arange(9)
    np.testing.assert_allclose(plotted(explorer, "accumulating").y, 1 - (1 - alpha * E) ** seen)
    np.testing.assert_allclose(plotted(explorer, "replacing").y, 1 - (1 - alpha) ** seen)
    assert explorer.numbers["αE"] == pytest.approx(alpha * E)
    assert plotted(explorer, "diverges").low[[0, -1]] == pytest.approx([2, 2 / visits])
    assert plotted(explorer, "overshoots").low[[0, -1]] == pytest.approx([1, 1 / visits])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("states", "episodes", "gamma", "trace"),
    [(5, 20, 0.7, "accumulating"), (25, 1, 1, "replacing")],
)
def test_the_study_agrees_with_a_plain_loop(plotted, states, episodes, gamma, trace):
    def rule(ep, V, alpha, gamma):
        E = np.zeros_like(V)
        for state, reward, to in zip(ep.states, ep.rewards, ep.states[1:], strict=False):
            E *= gamma * 0.8
            E[state] = 1 if trace == "replacing" else E[state] + 1
            V = V + alpha * (reward + gamma * V[to] - V[state]) * E
        return V

    explorer = pictures.walk_study().set(states=states, episodes=episodes, gamma=gamma, trace=trace)
    walk = td.random_walk(states)
    error = td.sweep(rule, walk, alpha=0.25, gamma=gamma, episodes=episodes, progress=False).mean
    line = plotted(explorer, "λ = 0.8")
    unlearned = np.sqrt(np.mean(walk.values(gamma)[1:-1] ** 2))
    assert line.y[line.x == 0.25] == pytest.approx(error / unlearned)
    assert plotted(explorer, "tuned").y[3] == np.nanmin(line.y)
    assert plotted(explorer, "best").y == plotted(explorer, "tuned").y.min()


def test_many_problems_are_each_judged_against_their_own_best(plotted):
    def study(errors):
        axes, mean = {"lam": [0, 1], "alpha": [0.1, 0.4]}, np.array(errors)
        return td.Sweep(
            "RMS error", axes, 1, mean, mean, mean[..., None], mean[..., None], 0 * mean
        )

    picture = pictures.many_problems({"two": [study([[2, 1], [3, 4]]), study([[9, 6], [7, 5]])]})
    assert plotted(picture, "two: cost").y == pytest.approx([(0 + 0.2) / 2, (2 + 0) / 2])
    assert plotted(picture, "two: alpha").y == pytest.approx([0.4, 0.2])


def test_no_number_of_visits_diverges_below_the_safe_step_size():
    step = pictures.overshoot().set(lam=0.8, alpha=0.3, visits=20).numbers["αE"]
    assert step == pytest.approx(1.5 * (1 - 0.8**20))


@pytest.mark.parametrize(("states", "episodes", "gamma"), [(19, 10, 1), (25, 20, 0.7), (25, 1, 1)])
def test_the_ring_is_in_view_where_the_numbers_say(plotted, states, episodes, gamma):
    explorer = pictures.walk_study().set(states=states, episodes=episodes, gamma=gamma)
    ring, numbers = plotted(explorer, "best"), explorer.numbers
    assert (*ring.x, *ring.y) == (float(numbers["best α"]), numbers["share of the error left"])
    line = plotted(explorer, f"λ = {numbers['best λ']}")
    assert line.y[line.x == ring.x] == ring.y
    low, high = explorer.figure.axes[0].get_ylim()
    assert low + 0.05 < ring.y[0] < high
