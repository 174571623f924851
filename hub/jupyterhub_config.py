"""JupyterHub settings for the course. See "Serving a class" in docs/teaching.md.

It admits nobody: load it from a configuration of your own that chooses the authenticator.
"""

import shlex
import sys
from pathlib import Path

c = get_config()  # noqa: F821

# Put a reverse proxy with HTTPS in front of this address.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.JupyterHub.hub_ip = "127.0.0.1"

# A whole class starts its servers in the same minute.
c.Spawner.start_timeout = 300
c.Spawner.http_timeout = 300
# In milliseconds. By default, PyPI's proxy fails a start or a pull that takes over 20 seconds.
c.ConfigurableHTTPProxy.command = ["configurable-http-proxy", "--proxy-timeout", "600000"]

c.Spawner.args = [
    # A socket file is private to its student, and kernels that start together cannot collide on
    # it as they can on a TCP port.
    "--KernelManager.transport=ipc",
    # Each open lesson has a kernel. Free its memory an hour after the tab is closed.
    "--MappingKernelManager.cull_idle_timeout=3600",
]

# If students' servers run in another environment than the hub, name its Python here.
student_python = sys.executable
merge_driver = f"{shlex.quote(student_python)} -P -m tdlib_server.editions.git_merge %O %A %B"

c.Spawner.environment = {
    "TDLIB_NO_DELAY": "1",
    # Git 2.31 or newer reads these, and then merges a handout's notebooks by cell.
    "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_0": "core.attributesFile",
    "GIT_CONFIG_VALUE_0": str(Path(__file__).resolve().with_name("server.gitattributes")),
    "GIT_CONFIG_KEY_1": "merge.td-course.driver",
    "GIT_CONFIG_VALUE_1": merge_driver,
}
