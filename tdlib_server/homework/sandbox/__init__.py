"""Run untrusted Python in Pyodide, in a Deno process that has no permissions."""
