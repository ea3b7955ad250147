"""The CPU's kernels. `NAME.c` has the arithmetic, and `NAME.py` makes it a torch function."""
