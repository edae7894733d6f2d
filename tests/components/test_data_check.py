import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from components.data_check import statistics
from components.ingest.index import Row
from components.settings import BeamSettings, GateSettings


def rows(brightness, labels, side=100):
    return [
        Row("", label, width=side, height=side, brightness=value, colourfulness=0.1)
        for value, label in zip(brightness, labels, strict=True)
    ]


def test_drift_is_the_jensen_shannon_divergence_of_measured_properties(tmp_path):
    earlier = rows([0.2] * 50 + [0.8] * 50, ["a"] * 50 + ["b"] * 30 + ["ç"] * 20)
    later = rows([0.2] * 89 + [0.8] * 10, ["a"] * 50 + ["b"] * 49) + rows([0.2], ["b"], side=4000)
    before, now = (
        statistics.compute(some, BeamSettings(), str(tmp_path / name))
        for name, some in (("before", earlier), ("now", later))
    )
    drifts = statistics.drifts(statistics.compare(now, before, 0.2))
    assert drifts["brightness"] == pytest.approx(jensenshannon([9, 1], [5, 5], 2) ** 2, rel=1e-3)
    assert drifts["label"] == pytest.approx(jensenshannon([5, 5, 0], [5, 3, 2], 2) ** 2, rel=1e-3)
    assert drifts["colour"] == 0
    assert 0 < drifts["size"] < 0.01  # one odd image is no drift
    assert statistics.classes(before) - statistics.classes(now) == {"ç"}
    assert statistics.image_count(now) == np.size(later, 0)


@pytest.mark.parametrize(
    ("count", "gone", "drift", "accepted", "status", "words"),
    [
        (5000, [], 0.01, None, "passed", "no notable drift"),
        (801, [], 0.1, None, "passed", "has drifted by 0.10"),
        (800, [], 0.0, None, "failed", "800 images are left of 1,000"),
        (1000, ["cat"], 0.0, None, "failed", "no images are left of cat"),
        (1000, [], 0.3, None, "failed", "gate.accept_data_change=3"),
        (1000, [], 0.3, 3, "passed", "Accepted"),
        (1000, [], 0.3, 2, "failed", "brightness has drifted"),  # accepted once, for version 2
    ],
)
def test_the_rule(count, gone, drift, accepted, status, words):
    change = statistics.DataChange(3, 1000, count, gone, {"brightness": drift, "size": 0})
    check = statistics.judge(change, GateSettings(accept_data_change=accepted))
    assert check.status == status
    assert words in check.message
    assert check.warns == (drift == 0.1)
