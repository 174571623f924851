"""The source of an adapter: a function in the course's convention that calls the user's function.

It is only displayed. The user edits it to prepare the arguments as their own code does.
"""

import inspect
from typing import Any

from tdlib.exercises.any_gae.conventions import BUFFER_ROLES, FLAG_ROLES
from tdlib.exercises.any_gae.layouts import Layout
from tdlib.exercises.any_gae.readings import (
    DONES_EXCLUDE_LIMITS,
    INVERTED_MASKS,
    MASKED,
    ONE_EPISODE,
    WHOLE_EPISODES,
    Alignment,
)

_SCALAR_ROLES = {"gamma", "lam", "num_steps", "num_envs", "axis", "device"}


def format_blank_adapter(function: Any) -> str:
    """Format an adapter with `...` for each required argument of `function`."""
    arguments = {
        parameter.name: "..."
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    body = f"return {_format_call(function, arguments)}".split("\n")
    return _format_definition(function, ["terminated", "truncated"], body)


def format_adapter(function: Any, layout: Layout) -> str:
    """Format an adapter that prepares the arguments of `function` as `layout` describes."""
    reading = layout.reading
    flags = ["terminated"] if reading.flag_count or reading.has_role("next_done") else []
    if reading.has_time_limits and reading.has_role("next_values"):
        flags.append("truncated")
    body = _format_preparation(layout)
    arguments: dict[str, str] = {}
    buffers = []
    for name, role in reading.roles.items():
        expression = _format_argument(layout, role, "truncated" in flags)
        holder = name.rpartition(".")[0]
        if holder and holder not in arguments:
            body.append(f"{holder} = types.SimpleNamespace()")
        if holder or role in BUFFER_ROLES:
            body.append(f"{name} = {expression}")
            expression = holder or name
        if role in BUFFER_ROLES:
            buffers.append(name)
        arguments[holder or name] = expression
    call = _format_call(function, arguments)
    if buffers:
        body += f"result = {call}".split("\n")
        body.append(f"return ({', '.join(buffers)}) if result is None else result")
    else:
        body += f"return {call}".split("\n")
    has_holder = any("." in name for name in reading.roles)
    imports = "import types\n" if has_holder else ""
    return f"{imports}import numpy as np\n\n{_format_definition(function, flags, body)}"


def _get_function_name(function: Any) -> str:
    name = getattr(function, "__qualname__", "").split("<locals>.")[-1]
    return name if name.replace(".", "_").isidentifier() else "your_function"


def _format_definition(function: Any, flags: list[str], body: list[str]) -> str:
    name = "adapted_" + _get_function_name(function).split(".")[-1]
    parameters = ", ".join(["rewards", "values", "next_values", *flags, "lam", "gamma"])
    lines = [f"def {name}({parameters}):", *(f"    {line}" for line in body)]
    return "\n".join([*lines, "", f'check_gae({name}, convention="course")'])


def _format_call(function: Any, arguments: dict[str, str]) -> str:
    lines = [f"{_get_function_name(function)}("]
    for name, parameter in inspect.signature(function).parameters.items():
        if name in arguments:
            keyword = "" if parameter.kind is parameter.POSITIONAL_ONLY else f"{name}="
            lines.append(f"    {keyword}{arguments[name]},")
    return "\n".join([*lines, ")"])


def _format_preparation(layout: Layout) -> list[str]:
    """Format the statements that make a general rollout meet the reading's assumptions."""
    reading = layout.reading
    last = ":, -1" if layout.time_axis else "-1"
    is_whole = WHOLE_EPISODES in reading.assumptions
    lines = []
    if ONE_EPISODE in reading.assumptions:
        lines += [
            "last_flag = terminated  # One flag, for the last step.",
            "terminated = np.zeros(rewards.shape, bool)",
            f"terminated[{last}] = last_flag",
        ]
    needs_mask = MASKED in reading.assumptions or is_whole or not reading.has_last_flag
    if reading.flag_count and needs_mask:
        lines.append("next_values = next_values * ~terminated")
    if is_whole:
        lines.append(f"rewards[{last}] += gamma * next_values[{last}]")
    if is_whole and reading.flag_count:
        lines.append(f"terminated[{last}] = True")
    return lines


def _format_argument(layout: Layout, role: str, has_truncated: bool) -> str:
    reading = layout.reading
    prefix = ":, " if layout.time_axis else ""
    last_row = f"next_values[{prefix}-1:]"
    expressions = {
        "last_value": last_row if layout.last_is_row else f"next_values[{prefix}-1]",
        "next_done": f"terminated[{prefix}-1]" if reading.flag_count else "terminated",
        "num_steps": f"rewards.shape[{layout.time_axis}]",
        "num_envs": f"rewards.size // rewards.shape[{layout.time_axis}]",
        "axis": str(layout.time_axis),
        "device": '"cpu"',
    }
    if reading.has_extra_value:
        expressions["values"] = f"np.concatenate([values, {last_row}], axis={layout.time_axis})"
    if reading.has_extra_reward:
        expressions["rewards"] = _format_alignment(layout, "rewards")
        expressions["num_steps"] += " + 1"
    expression = expressions.get(role, role)
    if role in BUFFER_ROLES:
        expression = f"np.zeros_like({expressions.get('rewards', 'rewards')})"
    if role in FLAG_ROLES:
        expression = _format_alignment(layout, _format_flag(layout, role, has_truncated))
    if role in FLAG_ROLES | {"next_done"} and layout.flag_type is not bool:
        expression = f"np.float32({expression})"
    if role in _SCALAR_ROLES:
        return expression
    if layout.is_tensor(role):
        return f"torch.as_tensor({expression})"
    has_time_axis = layout.last_is_row if role == "last_value" else role != "next_done"
    if role in FLAG_ROLES and reading.alignment is Alignment.FINAL:
        has_time_axis = False
    return f"list({expression})" if layout.container == "lists" and has_time_axis else expression


def _format_flag(layout: Layout, role: str, has_truncated: bool) -> str:
    reading = layout.reading
    if role == "truncated" and not has_truncated:
        return "np.zeros_like(terminated)"
    if role == "truncated":
        return "truncated & ~terminated" if reading.has_exclusive_flags else "truncated"
    if role == "discounts":
        return "gamma * ~terminated"
    is_inverted = role == "masks" and INVERTED_MASKS not in reading.assumptions
    if role == "terminated" or not has_truncated or DONES_EXCLUDE_LIMITS in reading.assumptions:
        return "~terminated" if is_inverted else "terminated"
    return "~(terminated | truncated)" if is_inverted else "terminated | truncated"


def _format_alignment(layout: Layout, expression: str) -> str:
    axis = layout.time_axis
    match layout.reading.alignment:
        case Alignment.STEP | Alignment.FINAL:
            return expression
        case Alignment.LATER:
            return f"np.roll({expression}, 1, axis={axis})"
        case Alignment.PADDED:
            return f"np.insert({expression}, rewards.shape[{axis}], 0, axis={axis})"
        case _:
            return f"np.insert({expression}, 0, 0, axis={axis})"
