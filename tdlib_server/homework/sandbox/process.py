"""A child process that exchanges lines of JSON, within limits on time and memory."""

import json
import math
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import psutil

Message = dict[str, Any]
MAXIMUM_MESSAGE_BYTES = 16 * 2**20
MAXIMUM_MEMORY_BYTES = 2**30
_POLL_INTERVAL_SECONDS = 0.05


class ProcessError(Exception):
    """The process exited, sent a malformed message, or was killed at a limit."""


class ProcessTimeoutError(ProcessError):
    """The process was killed at its time limit."""


class MonitoredProcess:
    """A process that a monitor thread kills, with its descendants, when it passes a limit.

    Parameters
    ----------
    command : sequence of str or Path
    directory : Path
        The working directory.
    environment : mapping
        All of its environment variables.
    is_detached : bool
        Whether to shield it from the terminal's Ctrl-C, which would look like a crash.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        directory: Path,
        environment: Mapping[str, str],
        *,
        is_detached: bool = False,
    ) -> None:
        creation_flags = 0
        if sys.platform == "win32" and is_detached:
            creation_flags = subprocess.CREATE_NEW_PROCESS_GROUP
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=directory,
            env=environment,
            start_new_session=is_detached,
            creationflags=creation_flags,
        )
        self._input = cast(IO[bytes], self._child.stdin)
        self._output = cast(IO[bytes], self._child.stdout)
        self._process = psutil.Process(self._child.pid)
        self._cpu_deadline = math.inf
        self._wall_deadline = math.inf
        self._limit_error: ProcessError | None = None
        self._is_closed = threading.Event()
        threading.Thread(target=self._enforce_limits, daemon=True).start()

    def set_timeout(self, cpu_seconds: float, wall_seconds: float) -> None:
        """Replace the time limits, counting from now."""
        with suppress(psutil.Error):  # The next exchange reports that the process is gone.
            self._cpu_deadline = self._get_cpu_seconds() + cpu_seconds
        self._wall_deadline = time.monotonic() + wall_seconds

    def exchange_message(self, message: Message) -> Message:
        """Send `message` and return the reply, or raise ProcessError."""
        try:
            self._input.write(f"{json.dumps(message)}\n".encode())
            self._input.flush()
            reply = json.loads(self._output.readline(MAXIMUM_MESSAGE_BYTES))
        except (OSError, ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise self._limit_error or ProcessError("Python crashed")
        return reply

    def close(self) -> None:
        """Kill the process and its descendants. Any thread may call this, and more than once."""
        self._is_closed.set()
        self._kill_tree()
        self._child.wait()
        for stream in (self._input, self._output):
            with suppress(OSError):
                stream.close()

    def _get_cpu_seconds(self) -> float:
        times = self._process.cpu_times()
        return float(times.user + times.system)

    def _enforce_limits(self) -> None:
        with suppress(psutil.Error):
            while not self._is_closed.wait(_POLL_INTERVAL_SECONDS):
                is_late = time.monotonic() > self._wall_deadline
                if is_late or self._get_cpu_seconds() > self._cpu_deadline:
                    self._limit_error = ProcessTimeoutError("timeout")
                elif self._process.memory_info().rss > MAXIMUM_MEMORY_BYTES:
                    self._limit_error = ProcessError("memory limit")
                if self._limit_error:
                    self._kill_tree()
                    return

    def _kill_tree(self) -> None:
        descendants = []
        with suppress(psutil.Error):
            self._process.suspend()  # so that it starts no further child
            descendants = self._process.children(recursive=True)
        for process in (*descendants, self._process):
            with suppress(psutil.Error):
                process.kill()
