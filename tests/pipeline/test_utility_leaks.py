"""What would make samples seem useful is left out before any classifier is trained."""

import numpy as np
import pytest

from components.io import signed_png, storage
from components.transform.seen import Seen
from components.transform.transform import prepare
from pipeline import utility_sets
from pipeline.config import reading
from pipeline.workdir.layout import Scratch, Workdir
from tests.components.conftest import without_beam  # noqa: F401
from tests.pictures import scenes
from tests.support import write_images
from trainer.common.errors import InputError

pytestmark = pytest.mark.usefixtures("without_beam")
IMAGES, LABELS, MODEL = scenes(700, side=24), ["a", "b"] * 350, "0" * 20


def read(home, samples, model=""):
    for number, image in enumerate(samples):
        storage.write(f"{home}/s/{'AB'[number % 2]}/{number}.png", signed_png.encode(image, model))
    config = reading.load(f"{home}/d/train", {"data.holdout": f"{home}/d/test"})
    return utility_sets.read(
        config, f"{home}/s", Scratch(f"{home}/scratch", ""), Workdir(str(home))
    )


@pytest.fixture
def home(tmp_path):
    write_images(tmp_path / "d/train", IMAGES[:260], LABELS)
    write_images(tmp_path / "d/test", IMAGES[260:460], LABELS)
    return tmp_path


def test_blanks_shifted_tests_and_samples_among_the_real_are_left_out(home, caplog):
    shifted = np.pad(IMAGES[260:280], ((0, 0), (1, 0), (0, 1), (0, 0)), "edge")[:, :-1, 1:]
    blank = np.zeros_like(IMAGES[:4])
    found = read(home, np.concatenate([IMAGES[500:600], IMAGES[:30], shifted, blank]))
    assert [len(one.labels) for one in found[:3]] == [230, 130, 200]
    assert all(words in caplog.text for words in ("Blank images make up 4 of", "30 of the train"))


@pytest.mark.parametrize("holdout", [0.5, 0.1])
def test_test_images_that_the_samples_model_trained_on_are_left_out(home, holdout):
    config = reading.load(f"{home}/d", {"data.holdout": holdout})
    pooled = prepare(config.data, config.beam, f"{home}/pooled")
    Seen.from_dataset(pooled).save(f"{home}/serving/shop/private/{MODEL}.npz")
    unseen = sum(row.name.startswith("test/") for row in pooled.used("eval"))
    if holdout == 0.1:
        with pytest.raises(InputError, match=f"Only {unseen} of the test images are new"):
            read(home, IMAGES[500:600], MODEL)
    else:
        assert len(read(home, IMAGES[500:600], MODEL).test.labels) == unseen < 150
