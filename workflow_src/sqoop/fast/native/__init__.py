"""The CPU's kernels. `NAME.c` has a kernel's arithmetic, and `NAME.py` makes it a torch function."""
