"""The loop, the plain and fast steps, checkpoints and evaluation."""
