import asyncio
import json
import sys
from contextlib import closing
from unittest.mock import Mock

import pytest
import requests
from jupyter_client.session import Session
from jupyter_server.gateway.connections import GatewayWebSocketConnection
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler
from websocket import create_connection

from tdlib_server import no_delay
from tdlib_server.lessons import PACKAGE
from tests.support.jupyterlab import serve


def statuses_of_a_widgets_request(url, token):
    """What a browser hears from a real server and kernel. "idle" must come, or this times out."""
    headers = {"Authorization": f"token {token}"}
    kernel = requests.post(f"{url}api/kernels", headers=headers).json()["id"]
    address = f"ws{url.removeprefix('http')}api/kernels/{kernel}/channels"
    with closing(create_connection(address, header=headers, timeout=120)) as socket:
        for _ in range(5):  # On a busy machine, one request may be slow enough to be reported.
            request, heard = Session().msg("comm_msg", {"comm_id": "none", "data": {}}), []
            socket.send(json.dumps({**request, "channel": "shell"}, default=str))
            while "idle" not in heard:
                reply = json.loads(socket.recv())
                if reply["parent_header"].get("msg_id") == request["msg_id"]:
                    heard += filter(None, [reply["content"].get("execution_state")])
            yield heard


@pytest.mark.slow
@pytest.mark.parametrize("command", ["lab", "binder", "plain"])
def test_only_lab_and_binder_change_a_real_servers_messaging(tmp_path, command):
    plain = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={tmp_path}"]
    start = {
        "lab": [sys.executable, "-m", "tdlib_server.cli", "lab", str(tmp_path)],
        "binder": ["bash", str(PACKAGE.parent / "binder/start"), *plain],
        "plain": plain,
    }
    with serve(tmp_path, {}, [], start[command]) as (url, token):
        heard = list(statuses_of_a_widgets_request(url, token))
    assert (["idle"] in heard) == (command != "plain")


def test_a_kernels_socket_sends_at_once_if_it_can_and_still_connects(monkeypatch):
    monkeypatch.setattr(ZMQChannelsWebsocketConnection, "connect", lambda _: "connected")
    handler = Mock(KernelWebsocketHandler)
    assert no_delay.PromptConnection(websocket_handler=handler).connect() == "connected"
    handler.set_nodelay.assert_called_once_with(True)
    del handler.set_nodelay
    assert no_delay.PromptConnection(websocket_handler=handler).connect() == "connected"


@pytest.mark.parametrize("settings", [{}, {no_delay._SETTING: GatewayWebSocketConnection}])
def test_another_kind_of_server_is_left_alone(monkeypatch, settings):
    monkeypatch.setenv(no_delay.SWITCH, "1")
    server = Mock(web_app=Mock(settings=dict(settings)))
    no_delay._load_jupyter_server_extension(server)
    assert server.web_app.settings == settings


def test_a_message_of_another_layout_passes_on(monkeypatch):
    monkeypatch.setattr(ZMQChannelsWebsocketConnection, "handle_outgoing_message", send := Mock())
    connection = no_delay.PromptConnection(websocket_handler=Mock(KernelWebsocketHandler))
    connection.handle_outgoing_message("iopub", {"header": {}})
    send.assert_called_once_with("iopub", {"header": {}})


@pytest.fixture
def heard(monkeypatch):
    """`heard(*events)` is what reaches the browser. An event is a kernel's message, written
    "request kind", or "wait" for longer than anything is held, or "disconnect"."""
    monkeypatch.setattr(no_delay, "_NOTICEABLE_SECONDS", 0.001)
    session, sent = Session(), []
    requests = {
        "cell": session.msg("execute_request"),
        "move": session.msg("comm_msg"),
        "another": session.msg("comm_msg"),
        "nothing": None,
    }
    monkeypatch.setattr(ZMQChannelsWebsocketConnection, "disconnect", lambda _: None)
    monkeypatch.setattr(
        ZMQChannelsWebsocketConnection,
        "handle_outgoing_message",
        lambda _, stream, message: sent.append(message[-1].decode()),
    )

    async def play(events):
        connection = no_delay.PromptConnection(websocket_handler=Mock(KernelWebsocketHandler))
        for event in (*events, "wait"):
            if event == "wait":
                await asyncio.sleep(0.01)
            elif event == "disconnect":
                connection.disconnect()
            else:
                request, kind = event.split()
                what = (
                    ("comm_msg", {}) if kind == "picture" else ("status", {"execution_state": kind})
                )
                message = session.serialize(session.msg(*what, parent=requests[request]), b"topic")
                connection.handle_outgoing_message("iopub", [*message, event.encode()])
        return sent

    return lambda *events: asyncio.run(play(events))


def test_a_quick_move_never_makes_the_kernel_look_busy(heard):
    assert heard("move busy", "move picture", "move idle") == ["move picture", "move idle"]


def test_a_slow_move_does(heard):
    assert heard("move busy", "wait", "move idle") == ["move busy", "move idle"]


def test_each_move_is_judged_alone(heard):
    assert heard("move busy", "another busy", "another idle") == ["another idle", "move busy"]


def test_every_other_status_passes_at_once_and_in_order(heard):
    events = ["nothing starting", "cell busy", "cell picture", "cell idle", "move idle"]
    assert heard(*events) == events


def test_nothing_is_sent_to_a_browser_that_has_left(heard):
    assert heard("move busy", "disconnect") == []
