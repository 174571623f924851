"""Print the benchmarks as Markdown tables: `python -m benchmarks [PART ...]`."""

import argparse
import importlib
import os

PARTS = (
    "sweeps",
    "rules",
    "returns",
    "scaling",
    "compiling",
    "lessons",
    "sliders",
    "endurance",
    "site",
    "homework",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or PARTS
    for unknown in set(parts) - set(PARTS):
        parser.error(f"no part is called {unknown!r}; choose from {', '.join(PARTS)}")
    os.environ["JAX_ENABLE_X64"] = "1"
    for part in parts:
        print(f"## {part}\n", flush=True)
        importlib.import_module(f"benchmarks.{part}").main()
