"""`wgan sample --like`, and what a model with codes stores, on a model that has really trained."""

import csv
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import wgan
from components.io import model_folder, signed_png
from pipeline.conversion import FORMATS, convert
from pipeline.sampling.folder import SampleFolder, read_manifest
from pipeline.sampling.plan import Plan, Request, Source
from tests import nights
from tests.support import encoded, fashion, tiny, write_images
from trainer import loop
from trainer.common.description import Labels
from trainer.common.errors import InputError, Interrupted
from trainer.data import TrainingData
from trainer.loop import checkpoints
from trainer.loop.resume import InitOptions
from trainer.networks import catalog
from trainer.networks.design import Pairing
from trainer.settings import TrainSettings

SETTINGS = TrainSettings(steps=300, conditional=True, device="cpu")


@pytest.mark.parametrize("other", [{"per_class": {None: 1}}, {"frames": 4}, {"best": 0.5}])
def test_like_goes_with_no_other_way_to_choose_images(other):
    with pytest.raises(InputError, match="--like goes with none"):
        Request(None, like="defects", **other)


def test_the_manifest_names_each_source_as_text_and_keeps_it_when_more_are_added(tmp_path):
    def write(plan):
        png = signed_png.encode(np.zeros((4, 4, 1), np.uint8))
        SampleFolder(str(tmp_path), plan).fill([png] * plan.count)

    like = Plan.from_request(Request(str(tmp_path), 2, 10, like="given"), Labels("ab"), "1")
    write(like.with_sources([Source("b/=1+1.png", 1), Source("=a/x.png", 0)]))
    write(Plan.from_request(Request(str(tmp_path), 1), Labels("ab"), "1"))
    assert [(row.seed, row.label, row.source) for row in read_manifest(str(tmp_path))] == [
        ("10", "b", "b/%3D1+1.png"),
        ("11", "b", "b/%3D1+1.png"),
        ("12", "a", "%3Da/x.png"),
        ("13", "a", "%3Da/x.png"),
        ("0", "a", ""),
    ]


def training_data(part):
    return TrainingData.from_arrays(*(one[::4][part] for one in fashion()))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    loop.train(training_data(np.s_[:]), SETTINGS, home)
    shutil.copy(home / checkpoints.LATEST, home / "model" / model_folder.CHECKPOINT)
    write_images(home / "given", *(one[1::600] for one in fashion()))  # none was trained on
    return home


@pytest.mark.slow
def test_new_images_resemble_their_sources_and_are_not_copies(home):
    found = nights.wgan_json("sample", "--model=model", "--like=given", "--out=more", cwd=home)
    with open(home / "more/manifest.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert found["images"] == len(rows) == 160
    assert all(row["source"].startswith(f"{row['label']}/") for row in rows)
    drawn, sources = (
        np.float32([Image.open(home / folder / row[key]) for row in rows])
        for folder, key in (("more", "path"), ("given", "source"))
    )
    distances = np.linalg.norm(drawn[:, None] - sources, axis=(2, 3))
    assert np.mean(distances.diagonal() == distances.min(1)) > 0.6  # chance is 0.05
    assert distances.min() > 0
    assert len(np.unique(drawn, axis=0)) == 160

    options = {"model": home / "model", "workdir": home / "work", "quiet": True}
    again = wgan.sample(like=home / "given", **options)
    np.testing.assert_array_equal(again.pixels[..., 0], drawn)
    assert again.labels == [row["label"] for row in rows]


@pytest.mark.slow
def test_one_photograph_of_another_size_needs_a_label_and_its_folder_is_never_written_to(home):
    def sample(*arguments):
        return nights.wgan("sample", "--model=model", *arguments, cwd=home)

    photo = Image.fromarray(fashion()[0][1, ..., 0]).resize((300, 200)).convert("RGB")
    (home / "one.jpg").write_bytes(encoded(photo, "JPEG"))
    assert "Give --label" in sample("--like=one.jpg", "--out=grid.png").stderr
    assert sample("--like=one.jpg", "--label=bag", "-n3", "--out=grid.png").returncode == 0
    assert "is part of the data" in sample("--like=given", "--out=given/bag").stderr
    assert "does not exist" in sample("--like=nothing", "--out=grid.png").stderr


@pytest.mark.slow
def test_a_model_without_codes_is_refused(home, tmp_path):
    loop.train(training_data(np.s_[:40]), tiny(), tmp_path)
    flags = "sample", "--model=model", f"--like={home / 'given'}", "--out=grid.png"
    assert "needs the checkpoint" in nights.wgan(*flags, cwd=tmp_path).stderr
    shutil.copy(tmp_path / checkpoints.LATEST, tmp_path / "model" / model_folder.CHECKPOINT)
    assert "from their codes" in nights.wgan(*flags, cwd=tmp_path).stderr


@pytest.mark.slow
def test_the_export_has_the_prior_and_no_encoder_and_moves_smoothly_in_every_runtime(home):
    stored = checkpoints.load(str(home / checkpoints.LATEST)).arrays
    shapes = [tuple(one.shape) for one in tf.saved_model.load(str(home / "model")).weights]
    assert stored["prior/roots"].shape in shapes
    assert stored["encoder/basis"].shape not in shapes
    for kind in FORMATS:
        assert convert(str(home / "model"), kind).largest_difference <= 1

    walks = wgan.sample(20, interpolate=100, model=home / "model", workdir=home / "w", quiet=True)
    frames = np.float32(walks.pixels).reshape(20, 100, -1)
    steps = np.linalg.norm(np.diff(frames, axis=1), axis=2)
    assert (steps.max(1) < 0.25 * steps.sum(1)).all()


@pytest.mark.slow
def test_a_warm_start_keeps_the_code_space_and_fits_the_prior_to_the_new_data(home, tmp_path):
    images, labels = fashion()
    data = TrainingData.from_arrays(images[labels == "bag"][:200], ["sandal"] * 200)
    options = InitOptions(str(home / checkpoints.LATEST))
    loop.train(data, SETTINGS.model_copy(update={"steps": 1}), tmp_path, options=options)
    then, now = (checkpoints.load(str(one / checkpoints.LATEST)) for one in (home, tmp_path))
    np.testing.assert_array_equal(now.arrays["encoder/basis"], then.arrays["encoder/basis"])
    old_means, (new_mean, _) = then.arrays["prior/means"], now.arrays["prior/means"]
    nearest = then.arrays["prior/biases"][:, np.linalg.norm(old_means - new_mean, axis=1).argmin()]
    assert then.position.identity["labels"][nearest.argmax()] == "bag"


@pytest.mark.slow
def test_a_warm_start_keeps_the_critics_that_generation_3_chose(tmp_path):
    data, first = training_data(np.s_[:100]), tiny(generation=3, features="none", steps=1)
    loop.train(data, first, tmp_path / "first")
    earlier = checkpoints.load(path := str(tmp_path / "first" / checkpoints.LATEST))
    earlier.position.identity["train.features"] = "auto"  # as that release stored its choice
    (tmp_path / "first" / checkpoints.LATEST).write_bytes(checkpoints.encode(earlier))
    loop.train(data, tiny(features="auto", steps=1), tmp_path / "next", options=InitOptions(path))
    now = checkpoints.load(str(tmp_path / "next" / checkpoints.LATEST)).position
    assert (now.generation, now.chosen["features"], now.chosen["pairing"]) == (3, "none", None)


@pytest.mark.slow
def test_a_resumed_run_keeps_its_recipe_when_the_defaults_change(tmp_path, monkeypatch):
    def stop(event, gan):
        if event["step"] == 2:
            signal.raise_signal(signal.SIGINT)

    data, settings = training_data(np.s_[:400]), tiny(features="auto", steps=4)
    loop.train(data, settings, tmp_path / "whole")
    with pytest.raises(Interrupted):
        loop.train(data, settings, tmp_path / "stopped", observer=stop)
    other = Pairing(feature_weight=9, steps=(0, 1), code_size=2, images_per_component=50)
    monkeypatch.setattr(catalog, "DEFAULT", replace(catalog.DEFAULT, pairing=other))
    assert loop.train(data, settings, tmp_path / "stopped").resumed_from_step == 2
    whole, resumed = (
        checkpoints.load(str(tmp_path / one / checkpoints.LATEST)) for one in ("whole", "stopped")
    )
    np.testing.assert_equal(resumed.arrays, whole.arrays)


@pytest.mark.slow
def test_a_run_pairs_less_as_it_passes_over_its_images(tmp_path, monkeypatch):
    data, settings = training_data(np.s_[:400]), tiny(features="auto", steps=8, batch_size=8)
    a_step = 0.25 * 8 / sum(data.train.counts)  # the times that it pairs each image
    quick = Pairing(shares=(0.25, 0.25), repeats=(2 * a_step, 6 * a_step))
    monkeypatch.setattr(catalog, "DEFAULT", replace(catalog.DEFAULT, pairing=quick))
    events = []
    loop.train(data, settings, tmp_path, observer=lambda event, gan: events.append(event))
    shares = [one["paired_share"] for one in events if one["event"] == "progress"]
    assert shares == pytest.approx([1, 1, 0.625, 0.25])  # at steps 0, 2, 4 and 6
