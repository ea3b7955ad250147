"""One colour, marker and line for each model, the same in every figure and on the page."""

import colorsys

from sqoop.study.grid import Study
from sqoop.study.model_spec import Look
from sqoop.study.runs import ModelSettings

GREY = "#595959"
WARNING = "#A63D00"
_OWN_COLOURS = ("#000000", "#56B4E9", "#888888")
_OWN_MARKERS = "H<>d"
_LIGHTNESSES = (0.64, 0.16, 0.48, 0.32)


def model_look(model: ModelSettings, study: Study) -> Look:
    """A model that is `like` a built-in one gets a lighter or darker shade of its colour."""
    if model.spec and not model.like:
        return model.spec.look
    own = (row.cell.model for row in study.listed_rows if row.cell.model.is_own)
    index = sorted({other.name for other in own if other.like == model.like}).index(model.name)
    marker = _OWN_MARKERS[index % len(_OWN_MARKERS)]
    if model.spec:
        return Look(_shade(model.spec.look.colour, index), marker, model.spec.look.line)
    return Look(_OWN_COLOURS[index % len(_OWN_COLOURS)], marker)


def _shade(colour: str, index: int) -> str:
    """The same hue, at a lightness that is clearly another."""
    hue, own, saturation = colorsys.rgb_to_hls(*(c / 255 for c in bytes.fromhex(colour[1:])))
    others = [lightness for lightness in _LIGHTNESSES if abs(lightness - own) > 0.08]
    channels = colorsys.hls_to_rgb(hue, others[index % len(others)], saturation)
    return "#" + bytes(round(255 * channel) for channel in channels).hex().upper()
