"""No model is judged on what it trained on. An image's number says which picture it shows."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from sklearn.linear_model import Ridge

from components.evaluator import reference
from components.evaluator.case import Case
from components.evaluator.gate import finding_of
from components.evaluator.reference import Collection
from components.io import model_folder, seen_list
from components.served_model.snapshot import Served
from components.settings import BeamSettings, DataSettings, GateSettings
from components.training import history
from components.training.run import train_candidate, training_data
from components.transform import seen
from components.transform.near_duplicates import likeness
from components.transform.split import HELD_OUT, TRAIN
from components.transform.transform import prepare
from tests.pictures import as_jpeg, saved, scenes
from tests.support import fashion, pixels_by_name, tiny
from trainer.common.errors import InputError

PHOTOS = scenes(420, side=32)


def judged_on(dataset, *models):
    return reference.from_split(
        dataset, *(reference.learned_by(one, dataset, "") for one in models)
    )


def numbers(rows):
    return {int(row.name) for row in rows}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("seen")


def prepared(home, name, *images, holdout=0.2):
    data = DataSettings(path=str(saved(home / f"{name}.npy", *images)), size=16, holdout=holdout)
    return prepare(data, BeamSettings(), str(home / name))


@pytest.fixture(scope="module")
def first(home):
    return prepared(home, "first", PHOTOS)


@pytest.fixture(scope="module")
def resaved(home):
    return prepared(home, "resaved", as_jpeg(PHOTOS))


@pytest.fixture(scope="module")
def model(home, first):
    train_candidate(first, tiny(steps=2), None, str(home / "runs"), str(home / "model"))
    return str(home / "model")


def recorded(folder, learned):
    model_folder.write(str(folder), model_folder.TRAINING, {"run_key": folder.name})
    learned.save(seen_list.path_in(str(folder.parent), folder.name))
    return str(folder)


@pytest.mark.parametrize("role", ["baseline", "served start", "start by path", "start by run"])
def test_after_a_resave_the_same_pictures_are_held_out(home, first, resaved, model, role):
    before = numbers(first.used(HELD_OUT))
    assert len(numbers(resaved.used(HELD_OUT)) - before) > 50
    run = str(next((home / "runs").iterdir()))
    start = {"served start": True, "start by path": model, "start by run": run}.get(role, False)
    served = None if isinstance(start, str) else Served(model, 1)
    planned, learned = history.plan(resaved, tiny(warm_start=start), served)
    assert numbers(planned.used(HELD_OUT)) == before
    candidate = recorded(home / role, learned)
    assert numbers(judged_on(resaved, candidate, model).held_out.rows) == before

    next_night, _ = history.plan(resaved, tiny(), Served(candidate, 2))
    assert next_night.fingerprint == planned.fingerprint != resaved.fingerprint


def test_the_trainer_reads_the_split_that_was_planned(resaved, model):
    planned, _ = history.plan(resaved, tiny(), Served(model, 1))
    data, pixels = training_data(planned), pixels_by_name(resaved)
    for images, side in ((data.train, TRAIN), (data.held_out, HELD_OUT)):
        read = tf.function(images.read)(tf.range(len(images.counts)))[0].numpy()
        assert sorted(map(bytes, read)) == sorted(bytes(pixels[r.name]) for r in planned.used(side))


def test_what_a_grandparent_trained_on_stays_out(home, first, resaved, model):
    others = prepared(home, "others", scenes(420, seed=1, side=32))
    _, learned = history.plan(others, tiny(warm_start=model), None)
    parent = Served(recorded(home / "parent", learned), 2)
    with pytest.raises(InputError, match="has trained on all but"):
        history.plan(resaved, tiny(warm_start=True), parent)


def test_a_larger_holdout_judges_no_model_on_its_own_images(home, first, model):
    wider, before = prepared(home, "wider", PHOTOS, holdout=0.4), numbers(first.used(HELD_OUT))
    warm, _ = history.plan(wider, tiny(warm_start=model), None)
    assert numbers(warm.used(HELD_OUT)) == before
    afresh, learned = history.plan(wider, tiny(), Served(model, 1))
    assert afresh is wider
    real = judged_on(wider, recorded(home / "afresh", learned), model)
    assert numbers(real.new_to_baseline.rows) == before < numbers(real.held_out.rows)


def test_a_baseline_that_saw_the_held_out_images_is_not_compared(resaved, model):
    case = Case("", judged_on(resaved, None, model), GateSettings(), None, Served(model, 1))
    check = finding_of("baseline", case).check
    assert (check.status, "gate.skip=baseline" in check.message) == ("failed", True)


def test_a_released_model_is_known_by_its_split_rule(home, first, model, caplog):
    released = shutil.copytree(model, home / "elsewhere/released")
    assert history.plan(first, tiny(warm_start=True), Served(str(released), 1))[0] is first
    assert "no list" not in caplog.text
    wider = prepared(home, "wider-again", PHOTOS, holdout=0.4)
    planned, _ = history.plan(wider, tiny(warm_start=str(released)), None)
    assert numbers(planned.used(HELD_OUT)) == numbers(first.used(HELD_OUT))


def test_the_record_is_small_and_its_damage_is_named(tmp_path, model):
    content = Path(seen_list.find_list(model)).read_bytes()
    assert len(content) < 144 * len(PHOTOS)
    (path := tmp_path / "seen.npz").write_bytes(content[:9000] + b"?" + content[9001:])
    with pytest.raises(InputError, match=r"seen\.npz.* is damaged"):
        seen.Seen.load(str(path))


def test_the_model_holds_no_list_and_no_map_leads_from_the_list_to_outlines(first, model):
    assert not list(Path(model).rglob("*.npz"))
    grey = likeness.thumbnails(list(fashion()[0][::4])).grey
    outlines, hashes = grey[:, ::4, ::4].reshape(len(grey), -1), likeness.hashes(grey)

    def explained(stored):
        fitted = Ridge().fit(stored[::2].astype(float), outlines[::2])
        return fitted.score(stored[1::2].astype(float), outlines[1::2])

    tokens = seen_list.tokens_of(hashes)
    assert explained(hashes) > 0.4  # which the first format stored
    assert max(explained(tokens), explained(np.unpackbits(tokens.view(np.uint8), axis=1))) < 0.02


def test_a_holdout_inside_the_data_loses_the_images_that_have_further_files(home):
    data = prepared(home, "all", PHOTOS, PHOTOS[:10])
    test = prepared(home, "test", PHOTOS[:100])
    groups = dict.fromkeys((row.content_hash for row in data.rows), "")
    real = reference.apart(*(Collection(one, one.used()) for one in (data, test)), groups)
    assert numbers(real.held_out.rows) == set(range(10, 100))
    assert numbers(real.training.rows) == set(np.r_[:10, 100:420])
    assert real.held_out_was_seen
