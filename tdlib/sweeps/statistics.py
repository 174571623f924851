"""Accumulate the scores of runs into means and standard errors."""

import numpy as np

from tdlib.arrays import Floats
from tdlib.sweeps.experiment import Scores
from tdlib.sweeps.grid import ParameterGrid
from tdlib.sweeps.result import Sweep


class RunningStatistics:
    """Sums for each episode's score and, in a last row, for each run's mean score.

    Each score is shifted by that of the first run, which keeps the variance accurate. Runs are
    added one at a time and in order, so the result does not depend on how tasks divide them.
    """

    def __init__(
        self, grid: ParameterGrid, measure_count: int, episode_count: int, kept_run_count: int
    ) -> None:
        shape = (measure_count, episode_count + 1, grid.size)
        self._grid = grid
        self._shifts = np.zeros(shape)
        self._sums = np.zeros(shape)
        self._squares = np.zeros(shape)
        self._run_counts = np.zeros(grid.size, np.int64)
        self._diverged_counts = np.zeros(grid.size, np.int64)
        self._run_scores = np.zeros((kept_run_count, measure_count, grid.size))

    def add(self, scores: Scores) -> None:
        """Add the next runs of some configurations."""
        indices = scores.configurations
        run_count, measure_count, episode_count, _ = scores.curves.shape
        prior_count = self._run_counts[indices[0]]
        batch = np.empty((run_count, measure_count, episode_count + 1, len(indices)))
        batch[:, :, :-1] = scores.curves
        # `sum` adds in order, except along the innermost axis, which one configuration would be.
        totals = batch[:, :, :-1].sum(2) if len(indices) > 1 else scores.curves.cumsum(2)[:, :, -1]
        batch[:, :, -1] = totals / episode_count
        if self._run_scores.size:
            self._run_scores[prior_count : prior_count + run_count, :, indices] = batch[:, :, -1]
        if prior_count == 0:
            self._shifts[..., indices] = np.where(np.isfinite(batch[0]), batch[0], 0)
        batch -= self._shifts[..., indices]
        for sums, terms in ((self._squares, batch * batch), (self._sums, batch)):
            terms[0] += sums[..., indices]
            sums[..., indices] = terms.sum(axis=0)
        self._run_counts[indices] += run_count
        self._diverged_counts[indices] += scores.diverged.sum(axis=0)

    def make_sweep(self, measure_index: int, name: str, higher_is_better: bool = False) -> Sweep:
        """Return the result for one measure."""
        grid = self._grid
        run_count = int(self._run_counts[0])
        sums = self._sums[measure_index].T
        mean = _replace_nan(self._shifts[measure_index].T + sums / run_count)
        squares = _replace_nan(self._squares[measure_index].T - sums * sums / run_count)
        stderr = np.sqrt(np.maximum(squares, 0) / (run_count - 1 or np.nan) / run_count)
        mean = mean.reshape(*grid.shape, -1)
        stderr = stderr.reshape(mean.shape)
        run_scores = None
        if self._run_scores.size:
            run_scores = _replace_nan(self._run_scores[:, measure_index].T).reshape(*grid.shape, -1)
        return Sweep(
            measure=name,
            axes=grid.axes,
            runs=run_count,
            mean=mean[..., -1].copy()[()],
            stderr=stderr[..., -1].copy()[()],
            curves=mean[..., :-1],
            curves_stderr=stderr[..., :-1],
            diverged_runs=self._diverged_counts.reshape(grid.shape)[()],
            higher_is_better=higher_is_better,
            fixed=grid.fixed,
            run_scores=run_scores,
        )


def _replace_nan(array: Floats) -> Floats:
    return np.where(np.isnan(array), np.inf, array)
