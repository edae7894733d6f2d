"""On patches of scikit-learn's two photographs, which set no limit."""

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from benchmarks.faults import edited
from components.evaluator.checks.samples import memorization as check
from components.evaluator.evidence import Pixels, Share
from components.evaluator.metrics import edited_copies, memorization, pixels
from components.settings import GateSettings

pytestmark = pytest.mark.fast


@pytest.fixture(scope="module")
def sets():
    """Training, held-out and fresh images. No two overlap."""
    photos = np.stack(load_sample_images().images)[:, :408, :624]
    tiles = photos.reshape(2, 17, 24, 26, 24, 3).swapaxes(2, 3).reshape(-1, 24, 24, 3)
    return np.split(np.random.default_rng(0).permutation(tiles), [480, 680])


def thumbnails(images):
    return np.rint(pixels.shrink(images, pixels.THUMBNAIL_SIDE)).astype(np.uint8)


def closeness(training, images):
    found = edited_copies.shortlist(thumbnails(training), thumbnails(images))
    return memorization.closeness(found.nearest(memorization.RANK))


def judged(training, held_out, samples):
    found = memorization.find(closeness(training, samples), closeness(training, held_out), True)
    share = Share(found.samples.mean(), found.expected, found.allowance)
    return check(Pixels(*[Share(0, 0)] * 5, share), GateSettings())


def test_fresh_images_pass(sets):
    assert judged(*sets).status == "passed"


@pytest.mark.parametrize("how", ["shifted", "cropped", "recoloured"])
def test_edited_copies_among_fresh_images_block(sets, how):
    training, held_out, fresh = sets
    found = judged(training, held_out, np.concatenate([edited(training[:50])[how], fresh[:150]]))
    assert (found.status, how in found.message) == ("failed", True)


def test_new_colours_are_no_copies_where_the_data_has_each_picture_in_several(sets):
    training, held_out, fresh = (some.copy() for some in sets)
    held_out[:60], fresh[:60] = np.split(edited(training[:120])["recoloured"], 2)
    assert judged(training, held_out, fresh).status == "passed"


def test_shortlists_add_up_over_blocks(sets):
    known, some = thumbnails(sets[0]), thumbnails(sets[1][:20])
    first, second = (edited_copies.shortlist(half, some) for half in np.split(known, 2))
    whole = edited_copies.shortlist(known, some)
    np.testing.assert_allclose((first + second).nearest(10), whole.nearest(10), rtol=1e-3)
