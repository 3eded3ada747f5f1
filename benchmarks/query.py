"""Image to top-K among 5,000 places, beside the baseline."""

import itertools
from unittest import mock

import faiss
import numpy as np

from benchmarks import baseline, city
from benchmarks.inputs import Inputs, Rows, milliseconds
from cmpr_ros.api import Localizer, open_recording
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.localization.retrieval import Match, retrieve
from cmpr_ros.mapping.index import build_index
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.parallel import on_one_thread

PLACES = 5000


def run(inputs: Inputs) -> Rows:
    stored, model = inputs.map_of(inputs.kitti()), inputs.model
    summaries = city.summaries([stored, inputs.town_map()], PLACES)
    large = mock.MagicMock(
        Map, index=build_index(summaries.__getitem__, PLACES, model.manifest.span)
    )
    large.__len__.return_value = PLACES
    network, flat = baseline.encoder(), faiss.IndexFlatIP(8448)
    flat.add(np.random.default_rng(0).random((PLACES, 8448), np.float32))
    localizer = Localizer(inputs.town_map(), model, single=True)

    def top_k(image: Image) -> list[Match]:
        code = model.encode_image(localizer.viewer(image))
        with on_one_thread():
            return retrieve(large, model.view_yaws, code, 10)

    for name, path in (("KITTI", inputs.kitti()), ("Argoverse", inputs.data / "val/argoverse")):
        images = [reading.load() for reading in itertools.islice(open_recording(path).images(), 40)]
        theirs = milliseconds(
            lambda image: flat.search(baseline.describe(network, image.pixels), 10), images
        )
        ours = milliseconds(top_k, images)
        whole = milliseconds(localizer.locate, images)
        size = "{1}x{0}".format(*images[0].pixels.shape)
        yield (
            f"image to top-K, 5,000 places, {name} {size}",
            f"{ours:.1f} ms; baseline {theirs:.1f} ms: {theirs / ours:.1f}x",
        )
        yield f"`locate`, lost in a 5 km map, {name}", f"{whole:.1f} ms"
