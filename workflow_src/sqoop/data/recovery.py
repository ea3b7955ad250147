"""Scenes from pictures alone, for copies of the release that have no scenes file.

Each glyph is one connected shape. The questions tell which shape is which symbol. A shape shows
where its ink is, not where its tile is; the spacing rule between centres gives the rest.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, optimize

from sqoop.data.released_files import Pictures, Questions, reject
from sqoop.storage import Array
from sqoop.study.settings import TILE

_NO_SCENES = "and there is no scenes file to say more"


def recover_scenes(
    parts: Sequence[tuple[Pictures, Questions]], symbols: int
) -> list[tuple[Array, Array]]:
    """For each part, symbols [n, objects] and centres [n, objects, 2]."""
    known: dict[tuple[tuple[int, ...], bytes], int] = {}
    found = [_find_shapes(pictures, known, symbols) for pictures, _ in parts]
    for (pictures, _), objects in zip(parts, found, strict=True):
        if objects.shape[1] != found[0].shape[1]:
            reject(pictures.path, "its pictures hold another number of objects than the others")
    names = _name_shapes(found, [questions for _, questions in parts], len(known), symbols)
    everything, size = np.concatenate(found), parts[0][0].size
    extents = np.array([shape[::-1] for shape, _ in known])  # [shape, (width, height)]
    offsets = np.stack(
        [_offsets(everything[..., 0], everything[..., 1 + a], extents[:, a], size) for a in (0, 1)],
        -1,
    )
    return [(names[o[..., 0]], o[..., 1:] - offsets[o[..., 0]] + TILE // 2) for o in found]


def _find_shapes(
    pictures: Pictures, known: dict[tuple[tuple[int, ...], bytes], int], symbols: int
) -> Array:
    """[n, objects, 3]: each shape's number in `known`, and the left and top of its ink."""
    scenes: list[list[tuple[int, int, int]]] = []
    for _, greens in pictures.chunks():
        for green in greens:
            boxes = ndimage.find_objects(ndimage.label(green, np.ones((3, 3)))[0])
            if len(boxes) < 2 or len(boxes) != len(scenes[0] if scenes else boxes):
                reject(
                    pictures.path, f"picture {len(scenes)} has {len(boxes)} shapes, {_NO_SCENES}"
                )
            scenes.append([])
            for rows, columns in boxes:
                ink = green[rows, columns]
                shape = known.setdefault((ink.shape, ink.tobytes()), len(known))
                if shape >= symbols or max(ink.shape) > TILE:
                    reject(pictures.path, f"its shapes are not {symbols} glyphs, {_NO_SCENES}")
                scenes[-1].append((shape, columns.start, rows.start))
    return np.array(scenes, np.int16)


def _name_shapes(found: list[Array], asked: list[Questions], shapes: int, symbols: int) -> Array:
    """The symbol of each shape: the one whose questions are never without it."""
    absences = np.zeros((symbols, shapes))
    for objects, questions in zip(found, asked, strict=True):
        absent = np.ones((len(questions.pairs), shapes), bool)
        np.put_along_axis(absent, objects[questions.pictures, :, 0].astype(np.intp), False, 1)
        for symbol in range(symbols):
            absences[symbol] += absent[(questions.pairs == symbol).any(1)].sum(0)
    _, names = optimize.linear_sum_assignment(absences.T)
    for shape, name in enumerate(names):
        if absences[name, shape]:
            reject(asked[0].path, "its questions name symbols that are not in their pictures")
        others = absences.copy()
        others[name, shape] = 1
        if not others[optimize.linear_sum_assignment(others)].any():
            reject(asked[0].path, f"its questions are too few to tell glyphs apart, {_NO_SCENES}")
    return names


def _offsets(shapes: Array, edges: Array, extents: Array, size: int) -> Array:
    """Along one axis, how far into its tile each shape's ink starts.

    Centres keep a least gap, which many scenes reach exactly, so the true offsets are those that
    make the least gap widest. Among equals, take those that centre the scenes in the picture.
    """
    count = len(extents)
    order = np.argsort(edges, 1)
    ranked, starts = (np.take_along_axis(array, order, 1) for array in (shapes, edges))
    nearest = np.full((count, count), size)  # the least distance from one shape to the next
    np.minimum.at(nearest, (ranked[:, :-1], ranked[:, 1:]), np.diff(starts))
    lowest, highest = np.full(count, size), np.zeros(count, int)
    np.minimum.at(lowest, shapes, edges)
    np.maximum.at(highest, shapes, edges)

    # Unknowns: the offsets, the least gap, and the least margin between a tile and the border.
    unit = np.eye(count + 2)
    offset, gap, margin = unit[:count], unit[count], unit[count + 1]
    before, after = np.nonzero(nearest < size)
    room = size - TILE - 1  # the released centres run from 6 to 57 of 64
    rows = np.concatenate([offset[after] - offset[before] + gap, offset + margin, margin - offset])
    limits = np.concatenate([nearest[before, after], lowest, room - highest])
    solution = optimize.milp(
        -(size * gap + margin),
        constraints=optimize.LinearConstraint(rows, ub=limits),
        integrality=1,
        bounds=optimize.Bounds([*[0] * count, -size, -size], [*(TILE - extents), size, size]),
    )
    return np.rint(solution.x[:count]).astype(np.int16)
