import pytest

from tdlib._jit import dispatcher
from tdlib._jit.building import CompiledFunction


@pytest.fixture
def compiled_calls(monkeypatch):
    """Compile at once. The list gets (function name, whether SIMD) for each compiled call."""
    monkeypatch.setattr(dispatcher, "COMPILE_THRESHOLD", 0)
    calls = []
    call = CompiledFunction.__call__

    def spy(self, *arguments):
        result = call(self, *arguments)
        calls.append((self.call_graph.function.__name__, self.simd))
        return result

    monkeypatch.setattr(CompiledFunction, "__call__", spy)
    return calls
