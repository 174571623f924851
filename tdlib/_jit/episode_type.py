"""The Numba type of `td.Episode`, and an iterator over its steps."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
)

from tdlib._jit.overloads import OPTIONS

_INTS = types.Array(types.int64, 1, "C", readonly=True)
_FIELDS = {"states": _INTS, "rewards": _INTS.copy(types.float64), "terminated": types.boolean}
_STEP = types.Tuple([types.int64, types.float64, types.int64, types.boolean])


class EpisodeType(types.Type):
    def __init__(self, has_actions: bool) -> None:
        super().__init__(name=f"Episode{has_actions}")
        self.fields = _FIELDS | {"actions": _INTS if has_actions else types.none}


class StepIteratorType(types.SimpleIteratorType):
    def __init__(self, episode_type: EpisodeType) -> None:
        super().__init__(f"iter({episode_type})", _STEP)
        self.fields = {"episode": episode_type, "index": types.EphemeralPointer(types.intp)}


@register_model(EpisodeType)
@register_model(StepIteratorType)
class _FieldsModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: EpisodeType | StepIteratorType) -> None:
        super().__init__(manager, numba_type, list(numba_type.fields.items()))


for _name in (*_FIELDS, "actions"):
    make_attribute_wrapper(EpisodeType, _name, _name)


def _emit_struct(context: Any, builder: Any, numba_type: Any, fields: Any) -> Any:
    struct = context.get_constant_null(numba_type)
    for index, field in enumerate(fields):
        struct = builder.insert_value(struct, field, index)
    return struct


def _borrow_array(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Return a view that is not reference counted. The Python caller owns an episode's arrays."""
    if not isinstance(numba_type, types.Array):
        return value
    array = context.make_array(numba_type)(context, builder, value)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


@intrinsic
def episode_of(context: Any, states: Any, rewards: Any, terminated: Any, actions: Any) -> Any:
    episode_type = EpisodeType(actions != types.none)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        fields = [_borrow_array(context, builder, *pair) for pair in pairs]
        return _emit_struct(context, builder, episode_type, fields)

    return episode_type(*episode_type.fields.values()), emit


@intrinsic
def iterate_steps(context: Any, episode_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
        return _emit_struct(context, builder, signature.return_type, [arguments[0], index])

    if not isinstance(episode_type, EpisodeType):
        return None
    return StepIteratorType(episode_type)(episode_type), emit


@lower_builtin("iternext", StepIteratorType)
@iternext_impl(RefType.UNTRACKED)
def _emit_next_step(context: Any, builder: Any, signature: Any, arguments: Any, step: Any) -> None:
    iterator_type = signature.args[0]
    iterator = context.make_helper(builder, iterator_type, arguments[0])
    episode = context.make_helper(builder, iterator_type.fields["episode"], iterator.episode)
    states = context.make_array(_FIELDS["states"])(context, builder, episode.states)
    rewards = context.make_array(_FIELDS["rewards"])(context, builder, episode.rewards)
    index = builder.load(iterator.index)
    is_valid = builder.icmp_signed("<", index, rewards.nitems)
    step.set_valid(is_valid)
    with builder.if_then(is_valid, likely=True):
        next_index = builder.add(index, index.type(1))
        is_last = builder.icmp_signed("==", next_index, rewards.nitems)
        entries = [
            builder.load(builder.gep(states.data, [index])),
            builder.load(builder.gep(rewards.data, [index])),
            builder.load(builder.gep(states.data, [next_index])),
            builder.and_(is_last, episode.terminated),
        ]
        step.yield_(context.make_tuple(builder, _STEP, entries))
        builder.store(next_index, iterator.index)


@overload(len, strict=False, jit_options=OPTIONS)
def _count_steps(ep: Any) -> Any:
    return (lambda ep: len(ep.rewards)) if isinstance(ep, EpisodeType) else None


@overload_attribute(EpisodeType, "n_states", strict=False)
def _count_states(ep: Any) -> Any:
    return lambda ep: ep.states.max() + 1


@overload_method(EpisodeType, "steps", strict=False, jit_options=OPTIONS)
def _list_steps(ep: Any) -> Any:
    return lambda ep: list(iterate_steps(ep))
