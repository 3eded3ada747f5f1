"""Descriptors for maps far larger than any drive at hand."""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.mapping.stored_map import Map

STRETCH, SECTOR = 8, 2


def summaries(sources: list[Map], keyframes: int) -> Array:
    """The sources' own keyframes, then new streets spliced from pieces of theirs.

    A piece is a sector of some consecutive keyframes, slightly disturbed. Neighbours along a street
    thus stay near-duplicates, and every real view has many partial look-alikes.
    """
    rng = np.random.default_rng(0)
    real = np.stack([stored.code(i).summary for stored in sources for i in range(len(stored))])
    made, headings = [real], real.shape[1]
    for _ in range(len(real), keyframes, STRETCH):
        starts = rng.integers(len(real) - STRETCH, size=headings // SECTOR).repeat(SECTOR)
        rows = (np.arange(headings) + rng.choice([0, headings // 2])) % headings
        street = real[starts + np.arange(STRETCH)[:, None], rows] + rng.normal(
            0, 0.02, real.shape[1:]
        )
        made.append((street / np.linalg.norm(street, axis=2, keepdims=True)).astype(np.float16))
    return np.concatenate(made)[:keyframes]
