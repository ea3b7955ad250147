"""Records -> cells -> verdicts, and the paper's numbers. No torch, no plots."""
