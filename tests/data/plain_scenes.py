"""The scene rules written out one scene at a time, in picture coordinates."""

import math

# For each relation: its axis, and whether X must have the smaller coordinate.
AXES = {0: (0, True), 1: (0, False), 2: (1, True), 3: (1, False)}


def holds(a, relation, b):
    axis, smaller = AXES[relation]
    return a[axis] < b[axis] if smaller else a[axis] > b[axis]


def try_object(rng, placed, size, allowed=lambda axis, value: True):
    angle = math.radians(rng.randrange(360))
    side = math.ceil(10 * (abs(math.sin(angle)) + abs(math.cos(angle))) - 1e-9)
    values = range(side // 2 + 1, size - side // 2 - 1)
    ranges = [[v for v in values if allowed(axis, v)] for axis in (0, 1)]
    for _ in range(10 if all(ranges) else 0):
        x, y = (rng.choice(r) for r in ranges)
        if all(
            min(abs(x - u), abs(y - v)) >= 5 and max(abs(x - u), abs(y - v)) >= (side + s) // 2 + 1
            for u, v, s in placed
        ):
            return x, y, side
    return None


def scene(rng, relation, answer, size=64, objects=5):
    while True:
        x = try_object(rng, [], size)

        def fails(axis, value, x=x):
            return axis != AXES[relation][0] or not holds(x, relation, (value, value))

        y = try_object(rng, [x], size) if answer else try_object(rng, [x], size, fails)
        if y is None or holds(x, relation, y) != answer:
            continue
        placed = [x, y]
        while len(placed) < objects:
            if thing := try_object(rng, placed, size):
                placed.append(thing)
        if answer or (holds(placed[2], relation, y) and holds(x, relation, placed[3])):
            return [thing[:2] for thing in placed]
