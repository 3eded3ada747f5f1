"""Opening a model of any method."""

from cmpr_ros.encoding.cell_model import CellModel
from cmpr_ros.encoding.manifest import read_manifest
from cmpr_ros.encoding.model import Model
from cmpr_ros.encoding.paper_models import Dxpr, GeoUniPR
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.shipped import model_folder

METHODS: dict[str, type[CellModel | GeoUniPR]] = {
    "default": CellModel,
    "geounipr": GeoUniPR,
    "dxpr": Dxpr,
}


def load_model(settings: ModelSettings | None = None) -> Model:
    """The model that the settings name: by default, the shipped one."""
    settings = settings or ModelSettings()
    folder = model_folder(settings.model)
    manifest = read_manifest(folder)
    if manifest.method not in METHODS:
        raise InputError(
            f"{folder} uses the method '{manifest.method}'; upgrade cmpr_ros to use it"
        )
    return METHODS[manifest.method](folder, manifest, settings)
