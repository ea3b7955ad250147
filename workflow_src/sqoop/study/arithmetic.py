"""The arithmetic of a step with dense layers and no product repeated, from a cell's settings."""

from typing import Any

from sqoop.study.catalogue import MODELS
from sqoop.study.runs import Cell


def step_flops(cell: Cell) -> float:
    """Multiplications and additions in the convolutions and matrix products of one step."""
    # Nothing is known of a user's model, so it is taken for a tree at the paper's size.
    name = "tree-residual" if cell.model.own_class else cell.model.name
    options = MODELS[name].defaults if cell.model.own_class else cell.model.options
    products = _forward_products(name, options, *cell.input_shape)
    return 2 * 3 * products * cell.training.batch_size  # backward costs twice the forward


def _forward_products(name: str, o: dict[str, Any], inputs: int, side: int) -> float:
    width, channels, total = o["width"], inputs + 2 * (name == "mac"), 0
    taps = 9 if o["stem_kernel"] == "3x3" else 1
    for layer in range(1, o["stem_layers"] + 1):
        outputs = o["dim"] if name == "mac" and layer == o["stem_layers"] else width
        total += side**2 * taps * channels * outputs
        channels, side = outputs, max(1, side // 2) if layer in o["stem_pools"] else side
    grid, hidden = side**2, o["classifier_hidden"]
    if name == "mac":
        return total + (grid * (2 + o["cells"]) + 4 * o["cells"]) * o["dim"] ** 2
    if name == "conv-lstm":
        return total + grid * width * hidden
    if name == "relnet":
        return total + (grid**2 if o["g"] == "relu" else 1) * 3 * o["g_width"] ** 2
    classifier = (grid * width + hidden) * o["classifier_channels"]
    if name == "film":
        encoder = 4 * o["encoder_width"] * (3 * o["embedding"] + 2 * o["encoder_width"])
        return total + o["blocks"] * grid * 10 * width**2 + classifier + encoder
    module = grid * (19 if name.endswith("residual") else 10) * width**2
    modules, classifiers = (5, 2) if name.startswith("stochastic") else (3, 1)
    return total + modules * module + classifiers * classifier
