"""The mistakes that turn up in more than one lesson. A lesson's module may define its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mistake:
    """A short name, then two sentences: what went wrong, and how to think about it instead."""

    name: str
    explanation: str

    @staticmethod
    def of(text: str) -> "Mistake":
        """The first line is the name, and the others are the explanation."""
        name, _, explanation = text.partition("\n")
        return Mistake(name, " ".join(explanation.split()))


BOOTSTRAPS_FROM_TERMINAL = Mistake.of("""bootstrapping from a terminal state
    The episode had ended, yet the estimate stored for its last state was added in.
    No reward can follow a terminal state, so it is worth 0 whatever its entry holds.""")
TIME_LIMIT_AS_TERMINAL = Mistake.of("""a time limit taken as terminal
    The episode was only cut short, yet its last state was counted as worth 0.
    More rewards would have followed, so that state's estimate must stand in for them.""")
LAST_WEIGHT_LOST = Mistake.of("""the last weight lost
    The weights (1-λ), (1-λ)λ, ... stop with the episode, so they add up to less than 1.
    Every longer return equals the last one, which therefore takes all the weight that is left.""")
LAMBDA_FOR_GAMMA_LAMBDA = Mistake.of("""λ where γλ belongs
    Credit fades here by λ alone at each step.
    What happens one step later is also discounted once more, so the factor is γλ.""")
GAMMA_FOR_GAMMA_LAMBDA = Mistake.of("""γ where γλ belongs
    Credit fades here by γ alone, as if λ were always 1.
    It is λ that sets how far back an error reaches, so the factor is γλ.""")
GAMMA_FOR_GAMMA_N = Mistake.of("""γ where γⁿ belongs
    The value at the end was discounted only once.
    It stands for rewards that begin n steps away, so it is discounted once for each step taken.""")
GAMMA_AND_LAMBDA_SWAPPED = Mistake.of("""γ and λ swapped
    Each of the two is doing the other's job.
    γ discounts rewards and values, while λ only shares out the weight among the returns.""")
SHARES_EXCHANGED = Mistake.of("""λ and 1-λ swapped
    Your weights are those for 1-λ.
    Each return takes the share 1-λ of what is left and passes λ on, so that λ = 0 is TD(0).""")
ESTIMATE_LEFT_OUT = Mistake.of("""the estimate left out
    The sum of faded TD errors is only how far the return lies above the estimate.
    Add the estimate to get the return itself.""")
N_OFF_BY_ONE = Mistake.of("""n off by one
    This is the answer for one step more, or one step fewer, than was asked for.
    Count the terms: from 0, the first n of them run from 0 to n-1.""")
ADDS_BEFORE_DECAYING = Mistake.of("""adding before decaying
    The new visit was added first, so it faded before any time had passed.
    Decay the old traces and then add 1, so that the present step gets full credit.""")
REPLACING_FOR_ACCUMULATING = Mistake.of("""replacing for accumulating
    A visit set the trace to 1, which wipes out what was left of earlier visits.
    An accumulating trace adds 1 to what remains, so frequent visits earn more credit.""")
TRACES_NOT_RESET = Mistake.of("""traces not reset
    Traces left over from one episode were still there in the next, so old visits took credit for
    rewards they had no part in. Start every episode with fresh traces, all zero.""")
ONLY_CURRENT_STATE_UPDATED = Mistake.of("""only the current state updated
    The TD error moved only the entry that was just visited.
    The point of a trace is that one error goes to every entry, each in proportion to its trace.""")
INTEGER_TRUNCATION = Mistake.of("""integer truncation
    Numbers lost their digits after the decimal point.
    This happens in `int(x)` and in any array of integers, so create arrays with `dtype=float`.""")
TERMINAL_AT_EVERY_STEP = Mistake.of("""every state taken as terminal
    Because the episode terminates, estimates from the middle of it were counted as 0 too.
    `ep.terminated` speaks only of the last state, so check that you have reached it.""")
TIME_FOR_STATE = Mistake.of("""a time used as a state
    An estimate was looked up by the number of the step, which works only for A, B, C in order.
    The estimate at time k is `values[ep.states[k]]`.""")
TIME_LIMIT_IGNORED = Mistake.of("""time limits ignored
    Where a time limit ended an episode, TD errors of the next episode were added to this one.
    Restart the sum where `truncated` is true, but keep the next value in that step's TD error.""")
REVERSED_ORDER = Mistake.of("""results in reverse order
    Your result lists its entries from last to first.
    Reverse it before you return it, or store each entry at its own index.""")

# The check notices those below in any answer, with no mistaken version to compare.
STOPPED_EARLY = Mistake.of("""a step on the way
    Your answer is one of the steps, and as that step it is right.
    Carry on from there.""")
WRITTEN_FOR_LISTS = Mistake.of("""written for lists
    Your function is right when it is given lists, but it is given NumPy arrays.
    Convert an array where you need a list, as in `x = x.tolist()`.""")
ROUNDED = Mistake.of("""results rounded
    Your numbers are right as far as they go, but they have been rounded.
    Return every digit, and round only what you print.""")
ARGUMENT_RETURNED = Mistake.of("""a result equal to an argument
    On every input, an array that your function returns is equal to one that it was given.
    So the update is always zero, or it is not stored, or it is not returned.""")
POWERS_OUT_OF_RANGE = Mistake.of("""numbers too small or too large to store
    Over many steps a power becomes 0 or infinity, and the arithmetic after it goes wrong.
    A loop that multiplies by one more factor at each step never needs such a power.""")
PARTS_EXCHANGED = Mistake.of("""results in the wrong order
    Each result is right, but stands in another's place.
    Return them in the order of the rows marked as expected.""")
CHANGES_INPUTS = Mistake.of("""inputs changed in place
    Your function writes into something it was given, which its caller still needs as it was. Work
    on a copy such as `np.array(x, dtype=float)`; for an array, neither `y = x` nor `y = x[:]` makes
    one.""")
