"""The glyph atlas: one green tile for each symbol."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sqoop.errors import SqoopError
from sqoop.storage import Array
from sqoop.study.settings import ALPHABET, TILE

# Rendered from Liberation Sans (see atlas.LICENSE) and shipped: pixels vary between Pillows.
ATLAS_FILE = Path(__file__).with_name("atlas.png")
# The released glyphs stand on the tile's bottom edge, where this font's Q would lose its tail.
BASELINE = TILE - 2


def shipped_atlas() -> Array:
    with Image.open(ATLAS_FILE) as image:
        return np.stack(np.split(np.asarray(image), len(ALPHABET), axis=1))


def render_atlas(font_file: Path) -> Array:
    """[36, TILE, TILE] glyphs of any font, with green = round(128 coverage^2)."""
    try:
        with font_file.open("rb") as file:
            font = ImageFont.truetype(file, TILE)
    except OSError as error:
        raise SqoopError(f"Cannot read {font_file} ({error}). Name a TrueType font.") from error
    tiles = []
    for symbol in ALPHABET:
        tile = Image.new("L", (TILE, TILE))
        ImageDraw.Draw(tile).text((0, BASELINE), symbol, fill=255, font=font, anchor="ls")
        tiles.append(np.rint(128 * (np.asarray(tile) / 255) ** 2).astype(np.uint8))
    if len({tile.tobytes() for tile in tiles}) < len(tiles):
        raise SqoopError(f"{font_file} draws two symbols alike at {TILE} px. Choose another font.")
    return np.stack(tiles)
