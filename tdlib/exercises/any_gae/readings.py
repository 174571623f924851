"""Every way in which real code fills the parameters of a GAE function with given names.

A function that is right under one of these readings is never said to have a bug. Where a bug gives
the same results as a reading, that reading has an `Assumption`, which only the user can confirm.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from tdlib.exercises.any_gae.conventions import FLAG_ROLES, ROLES, Signature, replace_role


class Alignment(Enum):
    """The row that holds the flags of step t, in a rollout of T steps."""

    STEP = auto()  # row t of T
    LATER = auto()  # row t + 1 of T, so the last step has no row
    LATER_EXTENDED = auto()  # row t + 1 of T + 1
    ARRIVAL = auto()  # row t + 1 of T + 1, and the reward too
    PADDED = auto()  # row t of T + 1, and the reward too
    FINAL = auto()  # no rows: one flag, for the last step


class Assumption(NamedTuple):
    """What the caller must do, and what is wrong if it does not.

    A bug is named under the readings with the lowest total `rank` that account for the results.
    """

    condition: str
    otherwise: str
    rank: int = 1


MASKED = Assumption(
    "your code sets the next value to 0 where an episode terminates, before the call",
    "it bootstraps from terminal states",
)
WHOLE_EPISODES = Assumption(
    "the last step of every rollout terminates its episode",
    "it needs the value of the state after the last step",
)
ONE_EPISODE = Assumption(
    "each call holds one episode, so that only the last step can end it",
    "it carries results from one episode into the episode before it",
)
INVERTED_MASKS = Assumption("the mask is 1 where an episode ends", "the mask is inverted")
VALUES_REACHED = Assumption(
    "row t of the values is for the state that step t reached", "the values are off by one step"
)
DONES_EXCLUDE_LIMITS = Assumption(
    "the flag for an ending is not set by a time limit", "it treats a time limit as terminal", 0
)
_OFF_BY_ONE = "the flags are off by one step"
SAME_ROW = Assumption(
    'row t holds the flag that step t returned (`convention="course"`)', _OFF_BY_ONE
)
LATER_ROW = Assumption(
    'row t + 1 holds the flag that step t returned (`convention="cleanrl"`)', _OFF_BY_ONE
)
ARRIVAL_ROW = Assumption(
    'row t + 1 holds the reward and the flags of step t (`convention="dreamerv3"`)',
    "the rewards and the flags are off by one step",
)
UNUSED_ROW = Assumption(
    "the last row only supplies a value to bootstrap from", "it leaves out the last step"
)


@dataclass(frozen=True)
class Reading:
    """What each parameter holds. `forces_time_limits` adds them even without a value to use."""

    roles: dict[str, str]
    alignment: Alignment = Alignment.STEP
    assumptions: tuple[Assumption, ...] = ()
    forces_time_limits: bool = False

    def has_role(self, *roles: str) -> bool:
        """Whether a parameter has one of `roles`."""
        return any(role in roles for role in self.roles.values())

    def assume(self, assumption: Assumption) -> "Reading":
        """Copy the reading, with one more assumption."""
        return replace(self, assumptions=(*self.assumptions, assumption))

    @property
    def rank(self) -> int:
        # Without a flag for each step, many bugs give the same results, so such a reading is last.
        penalty = 2 if self.alignment is Alignment.FINAL or not self.flag_count else 0
        return penalty + sum(assumption.rank for assumption in self.assumptions)

    @property
    def flag_count(self) -> int:
        return len(FLAG_ROLES & set(self.roles.values()))

    @property
    def has_inner_endings(self) -> bool:
        """Whether an episode may end before the last step."""
        is_per_step = self.flag_count > 0 and self.alignment is not Alignment.FINAL
        return is_per_step and ONE_EPISODE not in self.assumptions

    @property
    def has_last_flag(self) -> bool:
        """Whether the function is told that the last step ended an episode."""
        has_row = self.flag_count > 0 and self.alignment is not Alignment.LATER
        return has_row or self.has_role("next_done")

    @property
    def has_time_limit_flag(self) -> bool:
        can_differ = self.flag_count > 1 and self.has_role("terminated", "truncated", "discounts")
        return can_differ and self.has_inner_endings

    @property
    def has_time_limits(self) -> bool:
        """Whether the rollouts have time limits, which need the value of the state reached."""
        has_value = self.has_role("next_values") or self.alignment is Alignment.ARRIVAL
        return self.has_time_limit_flag and (has_value or self.forces_time_limits)

    @property
    def has_exclusive_flags(self) -> bool:
        """Whether the flags cannot say that a step both terminated and met a time limit."""
        is_explicit = self.has_role("terminated", "discounts")
        return not is_explicit and DONES_EXCLUDE_LIMITS not in self.assumptions

    @property
    def has_extra_reward(self) -> bool:
        return self.alignment in (Alignment.ARRIVAL, Alignment.PADDED)

    @property
    def has_extra_value(self) -> bool:
        is_given = self.has_role("next_values", "last_value") or WHOLE_EPISODES in self.assumptions
        return self.has_extra_reward or not is_given

    def describe_role(self, role: str) -> str:
        """Say what row t of a parameter with `role` holds."""
        step = "the step before t"
        if self.alignment in (Alignment.STEP, Alignment.PADDED):
            step = "step t"
        elif self.alignment is Alignment.FINAL:
            step = "the last step"
        if role == "rewards" and self.alignment is not Alignment.ARRIVAL:
            step = "step t"
        if role == "masks" and INVERTED_MASKS in self.assumptions:
            role = "dones"
        ended = "terminated" if DONES_EXCLUDE_LIMITS in self.assumptions else "ended an episode"
        text = ROLES[role][1].format(step=step, ended=ended)
        if role == "values" and self.has_extra_value:
            text += ", then V after the last step"
        return text


def list_readings(signature: Signature) -> list[Reading]:
    """List the readings of `signature`, those with the fewest assumptions first."""
    readings = [
        reading
        for base in _vary_roles(signature)
        for aligned in _vary_alignment(base, signature)
        for reading in _vary_caller(aligned)
    ]
    return sorted(readings, key=lambda reading: len(reading.assumptions))


def _vary_roles(signature: Signature) -> Iterator[Reading]:
    """Vary the roles of the names that have two common meanings."""
    base = Reading(signature.roles)
    options = [base]
    if base.has_role("next_values") and base.has_role("values") and not base.has_role("last_value"):
        as_last = Reading(replace_role(base.roles, "next_values", "last_value"))
        options = [as_last, base] if signature.convention in ("cleanrl", "sb3") else [base, as_last]
    elif not base.has_role("next_values", "last_value"):
        as_next = Reading(replace_role(base.roles, "values", "next_values"))
        options.append(as_next.assume(VALUES_REACHED))
    elif signature.convention == "dreamerv3" and not base.has_role("next_values"):
        options.insert(0, Reading(replace_role(base.roles, "last_value", "values")))
    for reading in options:
        variants = [reading]
        if reading.has_role("discounts"):
            as_gamma = replace(reading, roles=replace_role(reading.roles, "discounts", "gamma"))
            variants = [reading, as_gamma] if reading.flag_count == 1 else [as_gamma, reading]
        yield from variants


def _vary_alignment(reading: Reading, signature: Signature) -> Iterator[Reading]:
    options: dict[Alignment, Assumption | None] = {Alignment.STEP: None}
    later = (Alignment.LATER, Alignment.LATER_EXTENDED)
    if reading.flag_count and signature.convention in ("cleanrl", "sb3"):
        options = dict.fromkeys(later[:1] if reading.has_role("next_done") else later)
    elif reading.flag_count and signature.convention == "dreamerv3":
        options = {
            Alignment.ARRIVAL: None,
            Alignment.LATER_EXTENDED: None,
            Alignment.STEP: SAME_ROW,
        }
    elif reading.flag_count:
        if signature.convention is None and not reading.has_role("next_values"):
            options[Alignment.STEP] = SAME_ROW
        if not (signature.is_declared and signature.convention == "course"):
            options |= dict.fromkeys(later, LATER_ROW)
        if not reading.has_role("discounts"):
            options[Alignment.FINAL] = None
    if not reading.has_role("next_values", "next_done"):
        options.setdefault(Alignment.ARRIVAL, ARRIVAL_ROW)
        options[Alignment.PADDED] = UNUSED_ROW
    for alignment, assumption in options.items():
        aligned = replace(reading, alignment=alignment)
        yield aligned.assume(assumption) if assumption else aligned


def _vary_caller(base: Reading) -> list[Reading]:
    """Combine the things that a caller may do before the call."""
    is_per_step = base.alignment is Alignment.STEP and base.flag_count > 0
    applicable = {
        ONE_EPISODE: is_per_step and base.flag_count == 1,
        MASKED: is_per_step,
        WHOLE_EPISODES: not base.has_role("next_values", "last_value")
        and base.alignment in (Alignment.STEP, Alignment.LATER),
        INVERTED_MASKS: base.has_role("masks"),
        DONES_EXCLUDE_LIMITS: base.has_time_limits and base.has_exclusive_flags,
    }
    readings = [base]
    for assumption, is_applicable in applicable.items():
        if is_applicable:
            readings += [reading.assume(assumption) for reading in readings]
    return readings
