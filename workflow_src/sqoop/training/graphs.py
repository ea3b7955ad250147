"""Capture work on a GPU as a CUDA graph, which repeats it without running any Python."""

import gc
from collections.abc import Callable

import torch


def capture(work: Callable[[], object], warm_ups: int) -> torch.cuda.CUDAGraph:
    """Capture `work`, after `warm_ups` calls in which compiling and cuDNN's search take place."""
    # Freeing a graph drops the cuBLAS workspace of its stream, which a later graph may be using
    # (pytorch issue 193402). So every abandoned one goes before this one is begun.
    gc.collect()
    # A graph keeps the cuBLAS workspace of the stream it was captured on, so a run that shares the
    # GPU captures on its own stream. The default stream cannot capture.
    current = torch.cuda.current_stream()
    side = torch.cuda.Stream() if current == torch.cuda.default_stream() else current
    side.wait_stream(current)
    with torch.cuda.stream(side):
        for _ in range(warm_ups):
            work()
    current.wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    # The outer context puts the current stream back even when a capture fails.
    with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side):
        work()
    return graph
