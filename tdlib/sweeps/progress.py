"""A progress bar that appears only on long sweeps, and the signal that stops worker threads."""

import os
import threading
import time
from concurrent.futures import CancelledError
from typing import Any, Self

DELAY_SECONDS = 2.0
"""Work that ends sooner than this shows no progress bar."""


class Progress:
    """Counts finished episodes. Only the thread that made it draws the bar.

    Parameters
    ----------
    total : int
    is_visible : bool
    advice : str
        A line to print when the bar appears.
    """

    def __init__(self, total: int = 0, is_visible: bool = False, advice: str = "") -> None:
        self._total = total
        self._completed = 0
        self._is_visible = is_visible and not os.environ.get("TQDM_DISABLE")
        self._advice = advice
        self._is_closed = False
        self._owner = threading.get_ident()
        self._lock = threading.Lock()
        self._start_time: float | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        if self._bar is not None:
            self._bar.update(self._total - self._bar.n)  # A notebook keeps an unfinished bar.
            self._bar.close()

    def advance(self, episode_count: int) -> None:
        """Count more episodes. Raises `CancelledError` in a worker once the sweep has ended."""
        if self._is_closed:
            raise CancelledError
        with self._lock:
            self._completed += episode_count
        if threading.get_ident() == self._owner:
            self.refresh()

    def refresh(self) -> None:
        """Update the bar. The delay starts at the first episode, so it excludes compiling."""
        if self._bar is not None:
            self._bar.update(self._completed - self._bar.n)
        elif self._is_visible and self._completed:
            self._start_time = self._start_time or time.monotonic()
            if time.monotonic() - self._start_time >= DELAY_SECONDS:
                self._show_bar()

    def _show_bar(self) -> None:
        from tqdm.auto import tqdm  # In a notebook this imports ipywidgets, which is slow.

        if self._advice:
            print(self._advice, flush=True)
        self._bar = tqdm(
            total=self._total,
            initial=self._completed,
            bar_format="{percentage:3.0f}%|{bar}| {remaining} left",
            leave=False,
            disable=False,  # The default is TQDM_DISABLE as it was when tqdm was imported.
        )
