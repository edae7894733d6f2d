"""Ingest and transform in one call, for the commands that work outside the graph."""

from components import storage
from components.ingest.ingest import ingest
from components.settings import BeamSettings, DataSettings
from components.transform.dataset import Dataset
from components.transform.fit import working_side
from components.transform.transform import transform


def prepare(data: DataSettings, beam: BeamSettings, folder: str, cache_folder: str = "") -> Dataset:
    decoded = storage.join(folder, "decoded")
    ingest(data, working_side(data), beam, decoded, cache_folder=cache_folder)
    return transform(decoded, data, beam, storage.join(folder, "examples"))
