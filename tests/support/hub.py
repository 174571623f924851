"""A real JupyterHub on loopback, and a client that uses it as a student's browser does."""

import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import nbformat
import psutil
import requests
import websocket
from jupyter_server.services.kernels.connection.base import deserialize_binary_message

from tdlib_server.lessons import PACKAGE
from tests.support.jupyterlab import free_port

CONFIG_DIRECTORY = PACKAGE.parent / "hub"
TIMEOUT_SECONDS = 900  # Only a hang reaches it, even with ten students on two busy cores.

# What a site would choose for itself. Every server runs as the test's user, in a home of its own.
_SITE_CONFIG = """
load_subconfig({course_config!r})
c.JupyterHub.bind_url = "http://127.0.0.1:{proxy_port}"
c.JupyterHub.hub_port = {hub_port}
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy_api_port}"
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {home_template!r}
c.Spawner.args += ["--allow-root"]
c.Spawner.env_keep = ["PATH", "PYTHONPATH", "JUPYTER_CONFIG_PATH", "NUMBA_CACHE_DIR"]
c.JupyterHub.services = [dict(name="test", api_token={token!r})]
c.JupyterHub.load_roles = [
    dict(name="test", services=["test"], scopes=["admin:users", "admin:servers", "tokens"])
]
"""


def wait_until(is_done: Callable[[], bool], description: str) -> None:
    """Poll `is_done` until it is true."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out waiting for {description}")
        time.sleep(0.5)


def send_request(method: str, url: str, token: str, **options: Any) -> requests.Response:
    """Send an authorized request, past any HTTP proxy of the environment."""
    with requests.Session() as session:
        session.trust_env = False
        headers = {"Authorization": f"token {token}"}
        response = session.request(method, url, headers=headers, timeout=TIMEOUT_SECONDS, **options)
    response.raise_for_status()
    return response


@dataclass(frozen=True)
class KernelConnection:
    """A kernel behind the hub's proxy, in the server's default websocket protocol."""

    socket: websocket.WebSocket

    def send(self, message_type: str, content: object) -> list[dict[str, Any]]:
        """Send a shell request, and return the IOPub messages that it causes."""
        message_id = uuid4().hex
        header = {"msg_id": message_id, "msg_type": message_type, "version": "5.3"}
        request = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        self.socket.send(json.dumps(request | {"channel": "shell"}))
        messages: list[dict[str, Any]] = []
        while not messages or messages[-1]["content"].get("execution_state") != "idle":
            message = self._receive()
            if message["content"].get("execution_state") in ("restarting", "dead"):
                raise RuntimeError("the kernel died")
            is_reply = message["parent_header"].get("msg_id") == message_id
            if is_reply and message["channel"] == "iopub":
                messages.append(message)
        return messages

    def _receive(self) -> dict[str, Any]:
        frame = self.socket.recv()
        if isinstance(frame, str):
            return dict(json.loads(frame))
        return dict(deserialize_binary_message(frame))


@dataclass(frozen=True)
class Student:
    """One user's running server, reached with that user's own token."""

    name: str
    url: str
    token: str
    home: Path

    def pull(self, repository: Path) -> None:
        """Make the request that the page behind an nbgitpuller link makes."""
        query = {"repo": repository.as_uri(), "branch": "main", "targetpath": repository.name}
        stream = send_request("GET", f"{self.url}/git-pull/api", self.token, params=query).text
        last_event = json.loads(stream.strip().splitlines()[-1].removeprefix("data: "))
        if last_event["phase"] != "finished":
            raise RuntimeError(f"the pull of {self.name} failed:\n{stream}")

    def open_notebook(self, path: str) -> nbformat.NotebookNode:
        model = send_request("GET", f"{self.url}/api/contents/{path}", self.token).json()
        if "message" in model:
            raise RuntimeError(f"{path} of {self.name} is invalid: {model['message']}")
        notebook: nbformat.NotebookNode = nbformat.from_dict(model["content"])
        return notebook

    def save_notebook(self, path: str, notebook: nbformat.NotebookNode) -> None:
        model = {"type": "notebook", "content": notebook}
        send_request("PUT", f"{self.url}/api/contents/{path}", self.token, json=model)

    @contextmanager
    def connect_kernel(self, path: str) -> Iterator[KernelConnection]:
        """Start a notebook's kernel. It outlives the connection, as when a tab is closed."""
        model = {"path": path, "type": "notebook", "kernel": {"name": "python3"}}
        session = send_request("POST", f"{self.url}/api/sessions", self.token, json=model).json()
        url = f"ws{self.url.removeprefix('http')}/api/kernels/{session['kernel']['id']}/channels"
        socket = websocket.create_connection(
            url,
            header={"Authorization": f"token {self.token}"},
            timeout=TIMEOUT_SECONDS,
            http_no_proxy=["127.0.0.1"],
            skip_utf8_validation=True,  # It is pure Python, and pictures are large.
        )
        with closing(socket):
            yield KernelConnection(socket)


@dataclass(frozen=True)
class Hub:
    url: str
    token: str
    directory: Path
    process: psutil.Process

    def start_server(self, name: str) -> Student:
        """Create a user and start that user's server."""
        user_url = f"{self.url}/hub/api/users/{name}"
        send_request("POST", user_url, self.token)
        send_request("POST", f"{user_url}/server", self.token)
        progress = send_request("GET", f"{user_url}/server/progress", self.token).text
        if '"ready": true' not in progress:
            raise RuntimeError(f"the server of {name} did not start:\n{progress}")
        token = send_request("POST", f"{user_url}/tokens", self.token).json()["token"]
        return Student(name, f"{self.url}/user/{name}", token, self.directory / name)

    def list_processes(self) -> list[psutil.Process]:
        """List the hub and its descendants: the proxy, the servers and their kernels."""
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def is_ready(self) -> bool:
        if self.process.status() == psutil.STATUS_ZOMBIE:
            raise RuntimeError("the hub exited; its log is in the captured stderr")
        with suppress(requests.RequestException):
            return send_request("GET", f"{self.url}/hub/api/users", self.token).ok
        return False


@contextmanager
def start_hub(compile_cache: Path) -> Iterator[Hub]:
    """Run a hub with the shipped configuration, and afterwards end every process that it started.

    All its students use `compile_cache`.
    """
    with ExitStack() as stack:
        # pytest's own directories are too deep for the path of a socket file.
        directory = Path(stack.enter_context(TemporaryDirectory()))
        ports: set[int] = set()
        while len(ports) < 3:
            ports.add(free_port())
        proxy_port, proxy_api_port, hub_port = ports
        token = secrets.token_hex(16)
        config = _SITE_CONFIG.format(
            course_config=str(CONFIG_DIRECTORY / "jupyterhub_config.py"),
            proxy_port=proxy_port,
            proxy_api_port=proxy_api_port,
            hub_port=hub_port,
            home_template=str(directory / "{username}"),
            token=token,
        )
        (directory / "site_config.py").write_text(config, encoding="utf-8")
        environment = {
            "HOME": str(directory),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(PACKAGE.parent),
            "JUPYTER_CONFIG_PATH": str(PACKAGE.parent / "tdlib_server/etc/jupyter"),
            "NUMBA_CACHE_DIR": str(compile_cache),
        }
        command = [sys.executable, "-m", "jupyterhub", "--config=site_config.py"]
        process = psutil.Popen(command, cwd=directory, env=environment)
        hub = Hub(f"http://127.0.0.1:{proxy_port}", token, directory, process)
        stack.callback(_stop_hub, hub)
        wait_until(hub.is_ready, "the hub to start")
        yield hub


def _stop_hub(hub: Hub) -> None:
    processes = hub.list_processes()
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        hub.process.terminate()
        hub.process.wait(timeout=120)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=10)
