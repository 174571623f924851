"""Compile plain Python functions with Numba. See docs/contributing.md.

`dispatcher` is the entry point. Numba is imported on the first compilation, by `building`.
"""
