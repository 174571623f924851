"""The outcome of a check, and how it reads as plain text and as HTML."""

import re
from dataclasses import dataclass
from enum import Enum
from html import escape
from typing import NamedTuple

from tdlib.exercises.checking.mistakes import Mistake

Rows = tuple[tuple[str, str], ...]


class Status(Enum):
    PASSED = "Passed"
    NOT_STARTED = "Not started"
    FAILED = "Not yet"
    UNDECIDED = "Cannot tell"  # only from `check_gae`


# Only the bar is coloured. Text inherits the theme's colours, and says all that the bar does.
BAR_COLOURS = {
    Status.PASSED: "#009e73",
    Status.NOT_STARTED: "#888888",
    Status.FAILED: "#e69f00",
    Status.UNDECIDED: "#888888",
}


class Section(NamedTuple):
    """A lead in bold, some sentences, and rows that each hold a label and its text."""

    lead: str
    text: str
    rows: Rows = ()


@dataclass(frozen=True, repr=False)
class Card:
    """Sections that display themselves, in a notebook or as plain text."""

    sections: tuple[Section, ...]
    status: Status = Status.NOT_STARTED

    def __repr__(self) -> str:
        lines = []
        for lead, text, rows in self.sections:
            lines.append(f"{lead} {text}".strip())
            width = max((len(label) for label, _ in rows), default=0)
            indent = "\n" + " " * (width + 4)
            lines += [f"  {label:<{width}}  " + x.replace("\n", indent) for label, x in rows]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        html = "".join(_paragraph(lead, text) + _table(rows) for lead, text, rows in self.sections)
        style = f"border-left: 4px solid {BAR_COLOURS[self.status]}; padding: 0.1em 0.9em"
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{html}</div>'


@dataclass(frozen=True, repr=False)
class Verdict:
    """True only if the answer passed. `rows` hold the evidence, each a label and its text.

    `also` is a further mistake, found beside whatever else is wrong. `line` is the line at
    fault, numbered as in its cell or file.
    """

    status: Status
    message: str
    rows: Rows = ()
    mistake: Mistake | None = None
    also: Mistake | None = None
    line: int | None = None
    more: tuple[Section, ...] = ()

    def __bool__(self) -> bool:
        return self.status is Status.PASSED

    def assert_passed(self) -> None:
        """For pytest: fail with the feedback as the message."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(repr(self))

    def __repr__(self) -> str:
        return repr(self._card())

    def _repr_html_(self) -> str:
        return self._card()._repr_html_()

    def _card(self) -> Card:
        leads = ("This looks like", self.mistake), ("There is also", self.also)
        named = [Section(f"{lead}: {m.name}.", m.explanation) for lead, m in leads if m]
        first = Section(f"{self.status.value}.", self.message, self.rows)
        return Card((first, *named, *self.more), self.status)


def not_started(rows: Rows = ()) -> Verdict:
    message = "When you are ready, put your answer in place of `...` and run this cell again."
    return Verdict(Status.NOT_STARTED, message, rows)


def _paragraph(lead: str, text: str) -> str:
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    return f'<p style="margin: 0.4em 0"><strong>{escape(lead)}</strong> {marked}</p>'


def _table(rows: Rows) -> str:
    width = min(max((len(label) for label, _ in rows), default=0) + 2, 28)
    return "".join(
        f'<div><div style="float: left; width: {width}ch">{escape(label)}</div>'
        f'<div style="margin-left: {width}ch"><span style="font-family: monospace; '
        f'white-space: pre-wrap">{escape(text)}</span></div><div style="clear: both"></div></div>'
        for label, text in rows
    )
