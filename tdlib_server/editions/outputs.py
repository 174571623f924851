"""Find and clear the saved outputs that depend on given variables."""

from collections.abc import Iterable

from nbformat import NotebookNode

from tdlib_server.editions.cell_code import (
    find_bound_names,
    find_imported_names,
    find_read_names,
    statements,
)


def find_dependent_cells(cells: Iterable[NotebookNode], names: set[str]) -> list[NotebookNode]:
    """Find the code cells that may read `names`, directly or through other cells' variables.

    A cell that does not parse is included, since what it reads is unknown.
    """
    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    variables = find_bound_names(*code_cells) - find_imported_names(*code_cells)
    tainted_names = set(names)
    dependent_cells = []
    for cell in code_cells:
        read_names = find_read_names(cell)
        if read_names & tainted_names or not statements(cell):
            # The cell may have modified any variable that it reads.
            tainted_names |= (find_bound_names(cell) | read_names) & variables
            dependent_cells.append(cell)
    return dependent_cells


def clear_outputs(*cells: NotebookNode) -> None:
    """Mark code cells as never executed."""
    for cell in cells:
        cell.update(outputs=[], execution_count=None)
