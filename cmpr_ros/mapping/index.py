"""The FAISS index over a map's views. Its type follows from its size."""

import math
from collections.abc import Callable

import faiss
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import view_descriptors

EXACT_VIEWS = 4_000
"""Up to here, every view is compared in full."""
SCANNED_VIEWS = 40_000
"""Up to here, every view is compared by a short code, and the best ones in full."""
WIDEST_CODED = 1024
"""Wider descriptors, which only the papers' presets have, are always compared in full."""
CHUNK_VALUES = 4_000_000


def index_type(views: int, values: int) -> str:
    """The FAISS factory string."""
    if views <= EXACT_VIEWS or values > WIDEST_CODED:
        return "SQfp16"
    coded = f"PQ{values // 4}x4fs,Refine(SQfp16)"
    return coded if views <= SCANNED_VIEWS else f"IVF{round(math.sqrt(views))},{coded}"


def build_index(summary: Callable[[int], Array], keyframes: int, span: int) -> faiss.Index:
    """Index the views of all keyframes, a chunk at a time. View i is of keyframe i // headings."""

    def descriptors(numbers: Array) -> Array:
        return view_descriptors(np.stack([summary(i) for i in numbers]), span)

    headings, values = descriptors(np.zeros(1, int)).shape
    kind = index_type(keyframes * headings, values)
    index = faiss.index_factory(values, kind, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        wanted = 40 * round(math.sqrt(keyframes * headings)) if "IVF" in kind else EXACT_VIEWS
        sample = np.random.default_rng(0).permutation(keyframes)[: wanted // headings + 1]
        index.train(descriptors(sample))
    chunks = math.ceil(keyframes * headings * values / CHUNK_VALUES)
    for numbers in np.array_split(np.arange(keyframes), min(chunks, keyframes)):
        index.add(descriptors(numbers))
    if isinstance(index, faiss.IndexRefine):
        # A larger map has more near-duplicates that the short codes cannot put in order.
        index.k_factor = min(max(index.ntotal // 50_000, 6), 24)
    if "IVF" in kind:
        lists = faiss.extract_index_ivf(index)
        lists.nprobe = lists.nlist // 6
    return index
