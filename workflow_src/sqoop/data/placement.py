"""Where objects stand, sampled in bulk.

The rules look the same under all four relations, so positions are drawn in one frame, (along,
across), in which X R Y holds when Y is further along. `orient` then turns them to the relation.
Arrays here are [3, objects, n]: along, across and the side of the collision square.
"""

import math

import numpy as np

from sqoop.data.dataset import random_stream
from sqoop.storage import Array
from sqoop.study.fields import refuse
from sqoop.study.settings import TILE, DataSettings

TRIES = 10  # positions that an object tries with one angle
ANGLES = 10  # angles that a distractor tries before its scene is given up as blocked
_CHUNK = 32_768  # scenes attempted at once; larger chunks fall out of the CPU's cache
_PROBE = 4096
_LEAST_YIELD = 4  # of _PROBE attempts

_SIDES = np.array(
    [
        math.ceil(round(TILE * (abs(math.sin(a)) + abs(math.cos(a))), 9))
        for a in map(math.radians, range(360))
    ],
    np.int16,
)


def check_room(settings: DataSettings, path: str = "data") -> None:
    """Refuse scenes so crowded that fewer than one attempt in a thousand can be placed."""
    for answer in (True, False):
        if _attempt(settings, _PROBE, answer, random_stream(0)).shape[-1] < _LEAST_YIELD:
            refuse(
                f"{path}.objects",
                f"{settings.objects} objects, {settings.min_gap} px apart on both axes, are too "
                f"crowded to place in {settings.image_size} px. Lower {path}.objects or "
                f"{path}.min_gap, or raise data.image_size.",
            )


def place(settings: DataSettings, count: int, answer: bool, rng: np.random.RandomState) -> Array:
    """[count, objects, 2] positions, as (along, across), of scenes with the given answer."""
    found = [np.empty((2, settings.objects, 0), np.int16)]
    missing = count
    while missing > 0:
        found.append(_attempt(settings, min(_CHUNK, 64 + 16 * missing), answer, rng)[:2])
        missing -= found[-1].shape[-1]
    return np.concatenate(found, -1)[..., :count].transpose(2, 1, 0)


def orient(positions: Array, relations: Array, settings: DataSettings) -> Array:
    """Turn (along, across) into (x, y): mirror for right_of and below, swap for above and below."""
    along, across = positions[..., 0], positions[..., 1]
    span = settings.image_size - (settings.collision == "rotated")
    along = np.where((relations % 2 == 1)[:, None], span - along, along)
    centres = np.stack([along, across], -1).astype(np.uint8)
    return np.where((relations >= 2)[:, None, None], centres[..., ::-1], centres)


def _attempt(settings: DataSettings, count: int, answer: bool, rng: np.random.RandomState) -> Array:
    """Start `count` scenes and return those that are not rejected on the way."""
    if settings.placement == "neighbours":
        return _neighbours(settings, count, answer, rng)
    scenes = np.zeros((3, settings.objects, count), np.int16)
    for index in range(settings.objects):
        pending = np.arange(scenes.shape[-1])
        for _ in range(ANGLES if index >= 2 else 1):
            pending = _add(scenes, index, pending, settings, rng, index == 1 and not answer)
        along = scenes[0]
        if answer:
            keep = along[0] < along[1] if index == 1 else np.ones(along.shape[-1], bool)
        elif index in (2, 3):  # the near misses: third R Y, and X R fourth
            keep = along[2] < along[1] if index == 2 else along[0] < along[3]
        else:
            keep = np.ones(along.shape[-1], bool)
        keep[pending] = False
        scenes = scenes.compress(keep, -1)
    return scenes


def _neighbours(
    settings: DataSettings, count: int, answer: bool, rng: np.random.RandomState
) -> Array:
    """The objects are placed blindly. Any two that are next along the axis then become X and Y."""
    scenes = np.zeros((3, settings.objects, count), np.int16)
    for index in range(settings.objects):
        pending = np.arange(scenes.shape[-1])
        for _ in range(ANGLES):
            pending = _add(scenes, index, pending, settings, rng, False)
        scenes = np.delete(scenes, pending, -1)
    first = rng.randint(settings.objects - 1, size=scenes.shape[-1])
    ranks = (first + np.arange(settings.objects)[:, None]) % settings.objects
    ranks[:2] = ranks[[0, 1] if answer else [1, 0]]
    order = np.take_along_axis(scenes[0].argsort(0), ranks, 0)
    return np.take_along_axis(scenes, order[None], 1)


def _add(
    scenes: Array,
    index: int,
    pending: Array,
    settings: DataSettings,
    rng: np.random.RandomState,
    behind_x: bool,
) -> Array:
    """Give object `index` of the pending scenes one angle and its tries. Return the failures."""
    rotated = settings.collision == "rotated"
    if rotated:
        sides = _SIDES[rng.randint(360, size=len(pending), dtype=np.int16)]
    else:
        sides = np.full(len(pending), TILE, np.int16)
    for _ in range(TRIES):
        if not len(pending):
            break
        others = scenes[:, :index].take(pending, -1)
        low = sides // 2 + rotated
        high = settings.image_size - low + (not rotated)
        limit = np.minimum(high, others[0, 0] + 1) if behind_x else high
        draws = rng.random_sample((2, len(pending)))
        along = low + (draws[0] * (limit - low)).astype(np.int16)
        across = low + (draws[1] * (high - low)).astype(np.int16)
        gaps = np.abs(others[0] - along), np.abs(others[1] - across)
        clear = (np.minimum(*gaps) >= settings.min_gap) & (
            np.maximum(*gaps) >= (others[2] + sides) // 2 + rotated
        )
        failed = ~clear.all(0) | (limit <= low)
        scenes[:, index, pending] = along, across, sides
        pending, sides = pending[failed], sides[failed]
    return pending
