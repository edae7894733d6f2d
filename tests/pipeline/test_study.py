import math

import numpy as np
import pytest

from pipeline.experiments.study import conduct, toys
from tests.support import fashion, wgan_json


@pytest.fixture(scope="module")
def depth():
    return {clip: toys.depth(clip, effort=0.35) for clip in (*toys.CLIPS, None)}


def test_gradients_explode_or_vanish_under_clipping_and_stay_level_under_the_penalty(depth):
    norms = {clip: one["gradient_norms"] for clip, one in depth.items()}
    decades = {clip: math.log10(one[-1] / one[0]) for clip, one in norms.items()}
    assert decades[0.1] > 3
    assert decades[0.001] < -3
    assert decades[0.1] > decades[0.01] > decades[0.001]
    assert max(norms[None]) < 10 * min(norms[None])


def test_clipped_weights_gather_at_the_bounds(depth):
    # A sixth start there. Under a smaller clip nearly all would, and that would show nothing.
    assert toys.depth(0.1, effort=1)["share_at_bounds"] > 0.3
    assert depth[None]["share_at_bounds"] < 0.1
    assert conduct.page({"depth": depth}, 1).count(b"<img") == 5


@pytest.mark.slow
def test_the_command_writes_its_page_and_repeats_no_experiment(tmp_path):
    np.save(tmp_path / "images.npy", fashion()[0][:500, 6:22, 6:22])
    command = ["study", "images.npy", "--part=toys", "--part=race", "--effort=0.01"]
    first = wgan_json(*command, cwd=tmp_path)
    assert set(first["race"]) == {"clipping", "penalty"}
    assert len({len(ranked) for ranked in first["tuning"].values()}) == 1
    assert (tmp_path / "wgan-work/study/study.html").read_text().count("<img") == 7
    assert wgan_json(*command, cwd=tmp_path) == first  # timed runs would differ
