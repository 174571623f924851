"""`td.lstd`: the LSTD(λ) solution for a batch of recorded episodes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import Dispatcher, estimate_work
from tdlib.arrays import Floats, Ints
from tdlib.episodes import Episode, episode_of, state_table
from tdlib.learning.least_squares import episode_sums


def _sum_episode(
    states: Ints, rewards: Floats, terminated: bool, features: Floats, lam: float, gamma: float
) -> Floats:
    return episode_sums(episode_of(states, rewards, terminated, None), features, lam, gamma)


_DISPATCHER = Dispatcher(_sum_episode)


def lstd(episodes: Iterable[Episode], features: ArrayLike, *, lam: float, gamma: float) -> Floats:
    """Solve for the weights at which batch TD(λ) converges on these episodes.

    Parameters
    ----------
    episodes : iterable of Episode
    features : (states, d) array
        For a table, pass `np.eye(states)`.
    lam, gamma : float

    Returns
    -------
    (d,) float array
        The solution of A w = b. If there are several, the one with the smallest norm.

    Raises
    ------
    ValueError
        If there is no episode, or no solution that survives rounding.
    """
    X = checks.numbers("features", features, 2).copy()
    feature_count = checks.whole("the number of features", X.shape[1], most=2_000)
    lam = checks.fraction("lam", lam)
    gamma = checks.fraction("gamma", gamma)
    checks.instance("episodes", episodes, Iterable, "a list of td.Episode")
    sums = np.zeros((feature_count, feature_count + 1))
    episode_count = 0
    for ep in episodes:
        state_table(ep, "features", X, 2)
        work = estimate_work(len(ep) * feature_count, len(ep) * feature_count**2)
        sums += _DISPATCHER.run(work, ep.states, ep.rewards, ep.terminated, X, lam, gamma)
        episode_count += 1
    if not episode_count:
        raise ValueError("episodes must hold at least one episode")
    A = sums[:, :-1]
    b = sums[:, -1]
    weights = np.linalg.lstsq(A, b)[0].astype(float)
    # Where features differ hugely in scale, rounding lowers the rank of A.
    scales = np.where(X.any(axis=0), abs(np.nan_to_num(X)).max(axis=0), 1)
    is_rank_lost = np.linalg.matrix_rank(A) < np.linalg.matrix_rank(A / np.outer(scales, scales))
    if is_rank_lost or not np.allclose(A @ weights, b, 1e-6, 1e-6 * abs(b).max()):
        raise ValueError(
            "no weights balance these episodes, or the features differ too much in size"
        )
    return weights
