"""The arithmetic of a step with dense layers and no product repeated, from a cell's settings."""

from sqoop.study.catalogue import MODELS, STAND_IN
from sqoop.study.runs import Cell, ModelSettings


def step_flops(cell: Cell) -> float:
    """Multiplications and additions in the convolutions and matrix products of one step."""
    model = cell.model if cell.model.spec else ModelSettings.of(STAND_IN)
    spec, o, (channels, side) = MODELS[model.built_in], model.options, cell.input_shape
    channels, products = channels + 2 * spec.stem_coords, 0.0
    taps = 9 if o["stem_kernel"] == "3x3" else 1
    for layer in range(1, o["stem_layers"] + 1):
        outputs = o[spec.stem_output if layer == o["stem_layers"] else "width"]
        products += side**2 * taps * channels * outputs
        channels, side = outputs, max(1, side // 2) if layer in o["stem_pools"] else side
    products += spec.products(o, side**2)
    return 2 * 3 * products * cell.training.batch_size  # backward costs twice the forward
