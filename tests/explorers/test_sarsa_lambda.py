import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import palette
from tdlib.explorers import sarsa_lambda as pictures
from tests.support.seen import NARROW_PICTURE, patches_of

pytestmark = pytest.mark.usefixtures("defer_rendering")

COSTS = "each step costs 1"
METHODS = ["one-step SARSA", "n-step SARSA", "SARSA(λ)"]


def with_each_control_at_its_ends(explorer):
    """Move one control at a time, and give all the controls' values."""
    start = explorer.values
    for name, control in explorer.controls.items():
        for end in control.ends:
            yield explorer.set(**start | {name: end}).values


def test_one_walk_gives_the_credit_that_the_formulas_say(plotted):
    explorer = pictures.one_path()
    k = np.arange(13)[::-1]
    for at in with_each_control_at_its_ends(explorer):
        if at["walks"] > 1:
            continue
        one, many, traces = (plotted(explorer, f"{name} bars").heights for name in METHODS)
        np.testing.assert_allclose(one, 0.5 * (k == 0))
        expected = 0.5 * at["gamma"] ** k * (k < at["n"])
        np.testing.assert_allclose(many, expected)
        expected = 0.5 * (at["gamma"] * at["lam"]) ** k
        np.testing.assert_allclose(traces, expected)


def test_one_step_sarsa_reaches_the_start_on_the_thirteenth_walk(plotted):
    explorer = pictures.one_path()
    assert [len(plotted(explorer, f"{name} arrows").x) for name in METHODS] == [1, 4, 13]
    for walks in (1, 2, 12, 13):
        bars = plotted(explorer.set(walks=walks), "one-step SARSA bars").heights
        assert (bars[0] > 0) == (walks >= 13)
        assert bars[-1] == pytest.approx(1 - 0.5**walks)


def replayed(t, lam, gamma, trace, rewards):
    """The traces, values and TD errors after t steps of the pictured walk, by a plain loop."""
    walk = td.sample_episode(td.maze(pictures.ROOM), seed=10)
    Q, E, errors = np.zeros((24, 4)), np.zeros((24, 4)), []
    for k in range(t):
        pair, last = (walk.states[k], walk.actions[k]), k == len(walk) - 1
        ahead = 0 if last else Q[walk.states[k + 1], walk.actions[k + 1]]
        errors.append((-1 if rewards == COSTS else last) + gamma * ahead - Q[pair])
        E *= gamma * lam
        E[pair] = 1 + E[pair] * (trace == "accumulating")
        Q += 0.1 * errors[-1] * E
    return E, Q, errors, walk.states[t]


@pytest.mark.parametrize("rewards", pictures.REWARDS)
def test_the_replay_agrees_with_a_plain_loop(plotted, rewards):
    explorer = pictures.replay().set(rewards=rewards)
    for at in with_each_control_at_its_ends(explorer):
        E, Q, errors, state = replayed(**at)
        assert explorer.numbers["latest TD error"] == pytest.approx(
            errors[-1] if errors else "none yet"
        )
        glow, agent = plotted(explorer, "traces glow"), plotted(explorer, "traces agent")
        brightness = np.zeros(24)
        brightness[(6 * glow.y + glow.x).astype(int)] = glow.values
        np.testing.assert_allclose(brightness, np.minimum(E.max(axis=1), 1))
        assert 6 * agent.y + agent.x == state
        assert explorer.numbers["lowest, highest Q"] == pytest.approx((Q.min(), Q.max()))


def test_nothing_is_learned_before_the_goal_and_then_the_values_copy_the_traces(plotted):
    explorer = pictures.replay()
    traces, values = plotted(explorer, "traces arrows"), plotted(explorer, "values arrows")
    np.testing.assert_array_equal(traces.vertices, values.vertices)
    explorer.set(t=30)
    assert [len(plotted(explorer, f"{name} arrows").x) for name in ("traces", "values")] == [18, 0]
    blame = plotted(explorer.set(rewards=COSTS), "values arrows").values
    assert len(blame) == 18 and (blame < 0).all()


@pytest.mark.parametrize("make", [pictures.one_path, pictures.replay])
def test_no_arrow_is_a_speck_in_a_narrow_window(make):
    explorer = make()
    explorer.png()
    shrink = NARROW_PICTURE / explorer.figure.bbox.width
    layers = explorer.figure.findobj(lambda artist: (artist.get_gid() or "").endswith("arrows"))
    boxes = [p.get_extents(layer.get_transform()) for layer in layers for p in layer.get_paths()]
    assert min(max(box.size) for box in boxes) * shrink > 12


def assert_race(explorer, plotted, world, episodes, n, lam, trace, agent=1, **shared):
    shared |= {"episodes": episodes, "max_steps": 1000}
    rules = [
        (td.sarsa_lambda, {"lam": 0}),
        (td.n_step_sarsa, {"n": n}),
        (td.sarsa_lambda, {"lam": lam, "trace": trace}),
    ]
    for name, (rule, own) in zip(METHODS, rules, strict=True):
        study = td.sweep(rule, world, runs=20, **own, **shared)
        np.testing.assert_allclose(plotted(explorer, name).y, study.curves)
    q = td.learn(td.sarsa_lambda, world, seed=agent, lam=lam, trace=trace, **shared).q
    path = plotted(explorer, "path")
    states = (path.y * world.shape[1] + path.x).astype(int)
    greedy = q == q.max(axis=1, keepdims=True)
    assert states[0] == world.state(*world.start_cell)
    assert (world.P[states[:-1], :, states[1:]] * greedy[states[:-1]]).any(axis=1).all()
    steps = "does not arrive" if world.active[states[-1]] else str(len(states) - 1)
    assert explorer.numbers["steps, greedy path"] == steps


def test_each_windy_control_reaches_the_curves_and_the_path(plotted):
    explorer = pictures.windy()
    for at in with_each_control_at_its_ends(explorer):
        assert_race(explorer, plotted, td.windy_gridworld(), 100, gamma=1, **at)
    assert plotted(explorer, "shortest path").y.tolist() == [15, 15]


def test_each_maze_control_reaches_the_curves_and_the_path(plotted):
    explorer = pictures.your_maze()
    for at in with_each_control_at_its_ends(explorer):
        text = at.pop("maze")
        rewards = {} if at.pop("rewards") == COSTS else {"step_reward": 0, "goal_reward": 1}
        assert_race(explorer, plotted, td.maze(text, **rewards), 30, **at)
        assert explorer.numbers["steps, shortest path"] == (8 if text == pictures.ROOM else 14)
        assert len(plotted(explorer, "walls").x) == text.count("#")


def test_a_diverged_setting_is_drawn_as_diverged_and_recovers(plotted):
    explorer = pictures.windy().set(lam=1, trace="accumulating")
    assert explorer.numbers["SARSA(λ)"] == "20 of 20 diverged"
    assert explorer.numbers["steps, greedy path"] == "diverged"
    assert len(plotted(explorer, "policy").x) == len(plotted(explorer, "path").x) == 0
    assert len(plotted(explorer.set(lam=0.5), "policy").x) > 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("S#G", "no way"),
        ("S.<b>G", "'<'"),
        ("", "one start"),
        ("SG" + "." * 19 + ("\n" + "." * 21) * 19, "420 cells.* at most 400"),
        ("." * 200_000, "past the limit"),
    ],
    ids=["walled off", "markup", "empty", "too many cells", "too much text"],
)
def test_a_faulty_maze_gets_a_message_and_the_explorer_recovers(text, cause):
    explorer = pictures.your_maze().set(maze=text)
    with pytest.raises(ValueError, match=cause):
        raise explorer.error
    assert explorer.set(maze=" s . g\r\n").error is None
    assert explorer.numbers["steps, shortest path"] == 2


@pytest.mark.slow
def test_a_maze_too_hard_to_solve_says_that_its_episodes_were_cut_short():
    explorer = pictures.your_maze().set(maze="S...\n" + "....\n" * 98 + "...G")
    assert explorer.numbers["steps, shortest path"] == 102
    assert "100.0% cut short" in explorer.numbers["one-step SARSA"]


def test_the_trace_race_is_a_dead_heat_for_the_same_rule_and_draws_rings(plotted):
    def replacing(traces, state, alpha, lam, gamma):
        traces *= gamma * lam
        traces[state] = 1
        return traces

    explorer = pictures.trace_race(td.jit_compile(replacing))
    for lam, seed in [(0, 0), (1, 9), (0.9, 3)]:
        numbers = explorer.set(lam=lam, seed=seed).numbers
        np.testing.assert_allclose(plotted(explorer, "yours").y, plotted(explorer, "replacing").y)
        assert numbers["best, yours"] == numbers["best, replacing"]
        for kind in "accumulating", "replacing":  # Neither wants an α that was not tried.
            assert 0 < np.nanargmin(plotted(explorer, kind).y) < len(pictures.ALPHAS) - 1
    assert patches_of(palette.YOURS, explorer.png()) > 12


def test_a_trace_rule_that_is_not_compiled_races_on_fewer_runs(plotted):
    states = []

    def accumulating(traces, state, alpha, lam, gamma):
        states.append(state)
        return gamma * lam * traces + np.eye(21)[state]

    explorer = pictures.trace_race(accumulating)
    np.testing.assert_allclose(plotted(explorer, "yours").y, plotted(explorer, "accumulating").y)
    assert explorer.numbers["runs"] == 2 and len(states) < 100_000


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda traces, *_: None, "what your rule returns"),
        (lambda traces, *_: 1.0, "what your rule returns"),
        (lambda traces, *_: traces[:1], "given 21 traces, and returned 1"),
        (lambda traces, *_: traces[99], "out of bounds"),
    ],
)
def test_a_faulty_trace_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises((TypeError, ValueError, IndexError), match=cause):
        pictures.trace_race(rule)
