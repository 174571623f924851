"""Give saved pictures their alt text in JupyterLab, which ignores the one in a PNG's metadata.

It does honour alt text in HTML, and prefers HTML to a PNG. So an open notebook holds each picture
both ways, and its file, which would otherwise double in size, holds only the PNG.
"""

from collections.abc import Iterator
from html import escape
from typing import Any

_ATTRIBUTES = ("alt", "width", "height")


def add_described_copies(notebook: dict[str, Any]) -> None:
    """Put an HTML copy beside each picture that has alt text and no HTML of its own."""
    for data, html in _pictures(notebook):
        data.setdefault("text/html", html)


def remove_described_copies(notebook: dict[str, Any]) -> None:
    """Take those copies away again, and no other HTML."""
    for data, html in _pictures(notebook):
        if "".join(data.get("text/html", "")) == html:
            del data["text/html"]


def _pictures(notebook: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for cell in notebook.get("cells", []):
        for output in cell.get("outputs", []):
            data, shown = output.get("data", {}), output.get("metadata", {}).get("image/png", {})
            if "image/png" in data and isinstance(shown, dict) and "alt" in shown:
                attributes = {name: shown[name] for name in _ATTRIBUTES if name in shown}
                attributes["src"] = "data:image/png;base64," + "".join(data["image/png"]).strip()
                pairs = (f'{name}="{escape(str(value))}"' for name, value in attributes.items())
                yield data, f"<img {' '.join(pairs)}>"
