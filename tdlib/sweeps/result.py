"""What a sweep found."""

import csv
import math
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tdlib import checks
from tdlib.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from tdlib.frame.explorer import Picture

_ROWS = ("setting", "episode", "run")


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """One measure over a grid of settings. Each array has one axis for each entry of `axes`.

    Every run counts in every mean. Where a run overflowed, the mean is infinite.
    """

    measure: str
    axes: dict[str, list[Any]]
    runs: int
    mean: Floats
    """The mean over all episodes and runs."""
    stderr: Floats
    """The standard error of `mean`, from the spread between runs. NaN for a single run."""
    curves: Floats
    """The mean over runs for each episode: one more axis, last."""
    curves_stderr: Floats
    diverged_runs: Ints
    higher_is_better: bool = field(default=False, kw_only=True)
    fixed: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """The settings that were given and are not axes."""
    run_scores: Floats | None = field(default=None, kw_only=True)
    """With `keep_runs`, each run's mean over its episodes: one more axis, last."""

    @property
    def diverged(self) -> Bools:
        """Whether any run of each setting diverged."""
        return self.diverged_runs > 0

    def at(self, **settings: Any) -> Self:
        """The part of the sweep where these axes have these values."""
        for name in settings:
            if name not in self.axes:
                raise ValueError(
                    f"{name} is not an axis of this sweep, which has {list(self.axes)}"
                )
        place = tuple(
            _position(name, settings[name], values) if name in settings else slice(None)
            for name, values in self.axes.items()
        )
        changes: dict[str, Any] = {
            "axes": {k: v for k, v in self.axes.items() if k not in settings},
            "fixed": self.fixed
            | {
                k: v[i]
                for (k, v), i in zip(self.axes.items(), place, strict=True)
                if isinstance(i, int)
            },
        }
        for name, part in ((f.name, getattr(self, f.name)) for f in fields(self)):
            if isinstance(part, np.ndarray | np.generic):
                changes[name] = np.asarray(part)[place]
            elif isinstance(part, Sweep):
                changes[name] = part.at(**settings)
        return replace(self, **changes)

    def best(self) -> dict[str, Any]:
        """The setting with the best mean, among those that did not diverge."""
        if self.diverged.all():
            raise ValueError("every setting diverged; try a smaller alpha")
        first = np.lexsort([np.ravel(key) for key in (*self._costs(), self.diverged)])[0]
        place = np.unravel_index(first, np.shape(self.mean))
        return {k: v[i] for (k, v), i in zip(self.axes.items(), place, strict=True)}

    def _costs(self) -> list[Floats]:
        """What `best` minimises, the most important last."""
        return [-self.mean if self.higher_is_better else self.mean]

    def table(self, by: str = "setting") -> dict[str, list[Any]]:
        """Columns for `pandas.DataFrame`, with a row for each "setting", "episode" or "run"."""
        by = _ROWS[checks.choice("by", by, _ROWS)]
        if by == "run" and self.run_scores is None:
            raise ValueError("each run's score is kept only if the sweep is given keep_runs=True")
        scores = self._scores(by)
        rows = list(np.ndindex(np.shape(next(iter(scores.values())))))
        settings = {k: [v[row[i]] for row in rows] for i, (k, v) in enumerate(self.axes.items())}
        settings |= {name: [value] * len(rows) for name, value in self.fixed.items()}
        columns = {
            k: [x if isinstance(x, Real | str) else str(x) for x in v] for k, v in settings.items()
        }
        columns |= {} if by == "setting" else {by: [row[-1] + 1 for row in rows]}
        return columns | {name: np.ravel(score).tolist() for name, score in scores.items()}

    def _scores(self, by: str) -> dict[str, Any]:
        if by == "setting":
            return {"mean": self.mean, "stderr": self.stderr, "diverged_runs": self.diverged_runs}
        return (
            {"score": self.run_scores}
            if by == "run"
            else {"mean": self.curves, "stderr": self.curves_stderr}
        )

    def to_csv(self, path: str | Path, by: str = "setting") -> None:
        """Write `table(by)` to a file that pandas and a spreadsheet read."""
        columns = self.table(by)
        with Path(path).open("w", newline="", encoding="utf-8-sig") as file:
            rows = [list(columns), *zip(*columns.values(), strict=True)]
            csv.writer(file).writerows(map(_not_a_formula, row) for row in rows)

    def __repr__(self) -> str:
        grid = " x ".join(f"{len(values)} {name}" for name, values in self.axes.items())
        lines = [
            f"{self._describe_measure()}, {self.runs} runs of {self.curves.shape[-1]} episodes"
        ]
        if not self.diverged.all():
            best = self.best()
            where = ", ".join(f"{name}={_short(value)}" for name, value in best.items())
            score = self.at(**best)._format_score()
            lines.append(f"best of {grid}: {score} at {where}" if grid else score)
        if self.diverged.any():
            lines.append(f"diverged: {self.diverged.sum()} of {self.diverged.size} settings")
        return "\n".join(lines)

    def _describe_measure(self) -> str:
        """Return the name of what `best` ranks."""
        return self.measure

    def _format_score(self) -> str:
        return f"{self.mean:.3f} ± {self.stderr:.3f}"

    def plot(self, **options: Any) -> "Picture":
        """The mean against alpha, a line for each other setting. See `frame.sweep_plots.plot`."""
        from tdlib.frame import sweep_plots  # Only a request for a picture loads matplotlib.

        return sweep_plots.plot(self, **options)

    def plot_curves(self, **options: Any) -> "Picture":
        """A learning curve for each setting. See `frame.sweep_plots.plot_curves`."""
        from tdlib.frame import sweep_plots

        return sweep_plots.plot_curves(self, **options)


@dataclass(frozen=True, eq=False, repr=False)
class ControlSweep(Sweep):
    """Steps per episode, with two more measures of the same runs.

    `best()` is the setting with the highest return, and among equals the fewest steps.
    """

    returns: Sweep
    """The undiscounted return per episode."""
    cut_short: Sweep
    """The share of episodes that reached a step limit."""

    def _scores(self, by: str) -> dict[str, Any]:
        others = {"returns": self.returns, "cut_short": self.cut_short}
        return super()._scores(by) | {
            f"{name}_{column}": score
            for name, other in others.items()
            for column, score in other._scores(by).items()
            if column != "diverged_runs"
        }

    def _describe_measure(self) -> str:
        return self.returns.measure

    def _format_score(self) -> str:
        return f"{self.returns._format_score()} (in {super()._format_score()} steps)"

    def _costs(self) -> list[Floats]:
        # Rounding keeps equal returns equal, whatever order they were added in.
        return [self.mean, -np.round(self.returns.mean, 9)]


def _not_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def _short(entry: Any) -> str:
    return f"{entry:g}" if isinstance(entry, float) else str(entry)


def _position(name: str, wanted: Any, values: list[Any]) -> int:
    for position, entry in enumerate(values):
        if wanted is getattr(entry, "function", entry) or np.array_equal(entry, wanted):
            return position
    for position, entry in enumerate(values):
        # 0.3 should find the 0.30000000000000004 of a linspace.
        if (
            isinstance(entry, float)
            and isinstance(wanted, Real)
            and math.isclose(entry, wanted, rel_tol=1e-6)
        ):
            return position
    raise ValueError(f"{name} must be one of {checks.shown(values)}, got {checks.shown(wanted)}")
