"""Statistics and drift of the images' properties, by TFDV, and the `data` check on them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import apache_beam as beam
import pyarrow as pa
import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2, statistics_pb2

from components import beam_jobs
from components.ingest.index import Row
from components.io import storage
from components.settings import BeamSettings, GateSettings
from components.verdict import Check
from trainer.common.description import is_missing, label_key

Statistics: TypeAlias = statistics_pb2.DatasetFeatureStatisticsList

# Drift is measured over fixed bins. TFDV's own histograms follow each data set's range, so one
# odd image would move every bin.
_DRIFTING = {
    "size_bin": "size",
    "brightness_bin": "brightness",
    "colour_bin": "colour",
    "label": "label",
}
_ROWS_PER_BATCH = 5_000
_MAX_CLASSES = 100_000


def _properties(rows: Sequence[Row]) -> pa.RecordBatch:
    columns = {
        "width": [row.width for row in rows],
        "height": [row.height for row in rows],
        "brightness": [float(row.brightness) for row in rows],
        "colourfulness": [float(row.colourfulness) for row in rows],
        "size_bin": [f"{2 ** round(math.log2(row.width * row.height) / 2)} px" for row in rows],
        "brightness_bin": [f"{row.brightness:.1f}" for row in rows],
        "colour_bin": [f"{math.sqrt(row.colourfulness):.1f}" for row in rows],
        "label": [row.label or "" for row in rows],
    }
    offsets = pa.array(range(len(rows) + 1), pa.int32())  # TFDV wants each value in a list
    lists = [pa.ListArray.from_arrays(offsets, pa.array(column)) for column in columns.values()]
    return pa.RecordBatch.from_arrays(lists, list(columns))


def compute(rows: Sequence[Row], settings: BeamSettings, path: str) -> Statistics:
    """Computes TFDV statistics of the images on Beam, writes them to `path` and returns them."""
    batches = [rows[i : i + _ROWS_PER_BATCH] for i in range(0, len(rows), _ROWS_PER_BATCH)]
    options = tfdv.StatsOptions(num_rank_histogram_buckets=_MAX_CLASSES)
    with beam_jobs.new_pipeline(settings) as pipeline:
        _ = (
            pipeline
            | beam.Create(batches)
            | beam.Map(_properties)
            | tfdv.GenerateStatistics(options)
            | tfdv.WriteStatisticsToBinaryFile(path)
        )
    return load(path)


def load(path: str) -> Statistics:
    return Statistics.FromString(storage.read(path))


def binned_only(statistics: Statistics) -> Statistics:
    """Returns only the binned counts, without the extremes that single images set.

    This is what a served model keeps.
    """
    kept = Statistics()
    for dataset in statistics.datasets:
        binned = (one for one in dataset.features if one.path.step[0] in _DRIFTING)
        kept.datasets.add(num_examples=dataset.num_examples, features=binned)
    return kept


def image_count(statistics: Statistics) -> int:
    return sum(dataset.num_examples for dataset in statistics.datasets)


def classes(statistics: Statistics) -> set[str]:
    """Returns the class names that occur in the statistics."""
    return {bucket.label for bucket in _labels(statistics).rank_histogram.buckets} - {""}


def _labels(statistics: Statistics) -> Any:
    (label,) = (f for f in statistics.datasets[0].features if f.path.step == ["label"])
    return label.string_stats


def respelled(before: Statistics, now: Statistics) -> Statistics:
    """Returns the earlier statistics, with each class under the name that it has now."""
    names, counts = {label_key(name): name for name in classes(now)}, Counter[str]()
    respelled = Statistics.FromString(before.SerializeToString())
    histogram = _labels(respelled).rank_histogram
    for bucket in histogram.buckets:
        unmatched = "" if is_missing(bucket.label) else bucket.label
        counts[names.get(label_key(bucket.label), unmatched)] += int(bucket.sample_count)
    del histogram.buckets[:]
    for rank, (name, count) in enumerate(counts.most_common()):
        histogram.buckets.add(low_rank=rank, high_rank=rank, label=name, sample_count=count)
    return respelled


def compare(now: Statistics, before: Statistics, limit: float) -> anomalies_pb2.Anomalies:
    """Returns TFDV's anomalies, with each binned property's drift tested against `limit`."""
    schema = schema_pb2.Schema()
    for feature in now.datasets[0].features:
        name = feature.path.step[0]
        declared = schema.feature.add(name=name, type=_SCHEMA_TYPES[feature.type])
        if name in _DRIFTING:
            declared.drift_comparator.jensen_shannon_divergence.threshold = limit
    return tfdv.validate_statistics(now, schema, previous_statistics=before)


def drifts(anomalies: anomalies_pb2.Anomalies) -> dict[str, float]:
    """Returns each property's Jensen-Shannon divergence: 0 is no change and 1 no overlap."""
    return {
        _DRIFTING[info.path.step[0]]: info.drift_measurements[0].value
        for info in anomalies.drift_skew_info
    }


_SCHEMA_TYPES = {
    statistics_pb2.FeatureNameStatistics.INT: schema_pb2.INT,
    statistics_pb2.FeatureNameStatistics.FLOAT: schema_pb2.FLOAT,
    statistics_pb2.FeatureNameStatistics.STRING: schema_pb2.BYTES,
}


@dataclass(frozen=True)
class DataChange:
    """How the data differs from what the served model was trained on."""

    served_version: int
    images_before: int
    images_now: int
    vanished_classes: list[str]
    drifts: dict[str, float]


def judge(change: DataChange, settings: GateSettings) -> Check:
    """Returns the `data` check, which fails on lost images, vanished classes or too much drift."""
    worst, drift = max(change.drifts.items(), key=lambda item: item[1])
    faults = []
    lost = (change.images_before - change.images_now) / change.images_before
    if lost > 0 and lost >= settings.max_data_loss:
        faults.append(f"{change.images_now:,} images are left of {change.images_before:,}")
    if change.vanished_classes:
        more = len(change.vanished_classes) - 5
        names = ", ".join(change.vanished_classes[:5]) + (f" and {more} more" if more > 0 else "")
        faults.append(f"no images are left of {names}")
    if drift > settings.max_drift:
        faults.append(f"their {worst} has drifted by {drift:.2f}")

    since = f"Since version {change.served_version} was trained"
    status: Literal["passed", "failed"] = "passed"
    if warns := not faults and drift > settings.warn_drift:
        message = f"{since}, the images' {worst} has drifted by {drift:.2f}."
    elif not faults:
        message = f"{since}, there is no notable drift ({change.images_now:,} images)."
    elif settings.accept_data_change == change.served_version:
        message = f"{since}, {'; '.join(faults)}. Accepted by gate.accept_data_change."
    else:
        status = "failed"
        message = (
            f"{since}, {'; '.join(faults)}. Check the data's source. If the change is meant, set "
            f"gate.accept_data_change={change.served_version}; for another model, set another name."
        )
    check = Check("data", status, drift, settings.max_drift, message, warns)
    is_accepted = bool(faults) and status == "passed"
    return check.loosened_if(is_accepted or settings.raises("max_drift", "max_data_loss"))
