"""The role of each parameter of a GAE function, and the convention that the names suggest."""

import inspect
import re
from typing import Any, NamedTuple

from tdlib import checks

# For each role: its other names, without any final s, and what it holds.
ROLES = {
    "rewards": ("rew r r_t", "the reward of {step}"),
    "values": ("val v v_tm1 vpred value_pred state_value", "V of the state that step t left"),
    "next_values": ("next_val next_state_value v_t v_tp1", "V of the state that step t reached"),
    "last_value": ("last_val boot bootstrap bootstrap_value", "V after the last step"),
    "terminated": ("terminal termination term is_terminal", "whether {step} terminated"),
    "truncated": ("truncation trunc timeout", "whether {step} met a time limit"),
    "dones": ("end_flag last is_last", "whether {step} {ended}"),
    "masks": ("not_done nonterminal cont continue", "0 if {step} {ended}, else 1"),
    "episode_starts": ("start", "whether {step} {ended}"),
    "next_done": ("last_done", "whether the last step ended an episode"),
    "discounts": ("discount_t pcont disc", "0 if {step} terminated, else γ"),
    "gamma": ("discount_factor", "γ"),
    "lam": ("gae_lambda gae_lam lambda lambd lmbda lamda td_lambda tau", "λ"),
    "num_steps": ("n_step buffer_size horizon", "the number of rewards"),
    "num_envs": ("n_env", "the number of environments"),
    "axis": ("time_axis", "the axis of time"),
    "device": ("", "the CPU"),
    "advantages": ("", "a buffer for a result"),
    "returns": ("", "a buffer for a result"),
}
FLAG_ROLES = {"terminated", "truncated", "dones", "masks", "episode_starts", "discounts"}
BUFFER_ROLES = ("advantages", "returns")
TITLES = {
    "cleanrl": "CleanRL's",
    "sb3": "Stable-Baselines3's",
    "rlax": "rlax's and Dreamer's",
    "dreamerv3": "DreamerV3's",
    "course": "this course's",
}

_ROLE_OF = {n.rstrip("s"): role for role, (more, _) in ROLES.items() for n in [role, *more.split()]}
_TIANSHOU_ROLES = {"v_s": "values", "v_s_": "next_values"}
_HOLDERS = ("self", "args", "cfg", "config", "buffer")
_ALIASES = {"stable-baselines3": "sb3", "dreamer": "rlax"}
_LATER_ROW_ROLES = {"episode_starts", "next_done"}


class Signature(NamedTuple):
    """`roles` has each parameter or attribute (`self.gamma`) that is to be passed.

    `convention` is None if the names fit several. `is_declared` if the user named it.
    """

    roles: dict[str, str]
    convention: str | None
    is_declared: bool


def read_signature(function: Any, convention: str | None, declared: dict[str, str]) -> Signature:
    """Assign roles to the parameters of `function`, or raise ValueError.

    Parameters
    ----------
    function : callable
    convention : str or None
        The convention that the user named, if any.
    declared : dict
        The roles that the user gave, by parameter name.
    """
    roles = _assign_roles(function, declared)
    is_declared = convention is not None
    if convention is None:
        convention = _infer_convention(roles)
    else:
        options = [*TITLES, *_ALIASES]
        convention = options[checks.choice("convention", convention, options)]
        convention = _ALIASES.get(convention, convention)
    if convention == "sb3":
        roles = replace_role(roles, "dones", "next_done")
    signature = Signature(roles, convention, is_declared)
    _require_unambiguous_roles(signature)
    for required in ({"rewards"}, {"values", "next_values"}, {"gamma", "discounts"}, {"lam"}):
        if not required & set(roles.values()):
            raise ValueError(f"the function needs a parameter for {' or '.join(sorted(required))}")
    return signature


def replace_role(roles: dict[str, str], old: str, new: str) -> dict[str, str]:
    """Copy `roles`, with the role `new` in place of `old`."""
    return {name: new if role == old else role for name, role in roles.items()}


def _assign_roles(function: Any, declared: dict[str, str]) -> dict[str, str]:
    roles = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        names = [parameter.name]
        if parameter.name in _HOLDERS:
            names = re.findall(rf"\b{parameter.name}\.\w+", inspect.getsource(function))
        for name in names:
            word = name.split(".")[-1]
            stem = re.sub(r"^(mb|b)_|_buf(fer)?$", "", word.lower()).strip("_").rstrip("s")
            if word in declared:
                roles[name] = [*ROLES][checks.choice(word, declared[word], [*ROLES])]
            elif word in _TIANSHOU_ROLES:
                roles[name] = _TIANSHOU_ROLES[word]
            elif stem in _ROLE_OF:
                roles[name] = _ROLE_OF[stem]
            elif parameter.default is parameter.empty:
                raise ValueError(
                    f'what does {name} hold? Say it as in check_gae(f, {word}="rewards"). '
                    f"The roles are {', '.join(ROLES)}"
                )
    unknown = declared.keys() - {name.split(".")[-1] for name in roles}
    if unknown:
        raise ValueError(f"the function has no parameter called {min(unknown)}")
    return roles


def _infer_convention(roles: dict[str, str]) -> str | None:
    found = set(roles.values())
    if "episode_starts" in found:
        return "sb3"
    if "next_done" in found:
        return "cleanrl" if found & FLAG_ROLES else None
    if "dones" in (roles.get("last"), roles.get("is_last")):
        return "dreamerv3"
    if "terminated" in found:
        return "course"
    return "rlax" if found & FLAG_ROLES == {"discounts"} else None


def _require_unambiguous_roles(signature: Signature) -> None:
    roles = signature.roles
    found = set(roles.values())
    ambiguous = {"discounts"} if "gamma" in found else set()
    if signature.convention in ("course", "rlax", "dreamerv3"):
        ambiguous |= _LATER_ROW_ROLES
    elif found & _LATER_ROW_ROLES and not signature.is_declared:
        ambiguous |= {"terminated", "truncated", "masks"}
    for name, role in roles.items():
        same_role = [other for other in roles if roles[other] == role]
        if role in ambiguous or len(same_role) > 1:
            raise ValueError(
                f"{' and '.join(same_role)} could mean several things here. "
                f"Give a role, as in check_gae(f, {name.split('.')[-1]}=...): {', '.join(ROLES)}"
            )
