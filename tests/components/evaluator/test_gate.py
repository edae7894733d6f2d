"""A quick part of the zoo, at the default limits, with fresh real images as the good samples."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from benchmarks.faults import spoiled
from benchmarks.zoo_keeper import Keeper
from components.evaluator import feature_cache, gate
from components.evaluator.case import CannotJudge, Case, Finding
from components.evaluator.checks import coverage, realism
from components.evaluator.checks.coverage import Regions
from components.evaluator.extractors import extractor
from components.generator import Generator
from components.io import model_folder, storage
from components.report import notices
from components.served_model.snapshot import Served
from components.settings import CHECK_NAMES, DataSettings, GateSettings
from components.verdict import Check
from tests.support import failed, fashion, run_record, statuses
from trainer import record
from trainer.networks.pretrained import hub

IMAGES, LABELS = fashion()
KNOWN, FRESH, FRESH_LABELS = IMAGES[:4000], IMAGES[4000:5500], LABELS[4000:5500]


@pytest.fixture(scope="module")
def keeper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    np.save(folder / "known.npy", KNOWN)
    gate = GateSettings(extractor="resnet18", samples=100)
    return Keeper(DataSettings(path=str(folder / "known.npy")), folder, gate)


def foreign_model(folder, images=FRESH, scale=1.0):
    """A model from elsewhere: a latent vector in, floats from −1 to 1 out."""
    module = tf.Module()
    module.images = tf.Variable((images / 127.5 - 1) * scale, dtype=tf.float32)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def generate(z):
        return {
            "output_0": tf.gather(
                module.images, tf.cast(tf.abs(z[:, 0]) * 1e6, tf.int32) % len(images)
            )
        }

    tf.saved_model.save(module, str(folder), generate)
    return str(folder)


def finding(keeper, name, images):
    case = Case(keeper.collection(images), keeper.reference, keeper.gate, keeper.workers)
    return gate.finding_of(name, case).check


def message(verdict, name):
    return next(check.message for check in verdict.checks if check.name == name)


def test_fresh_real_images_pass_and_what_cannot_apply_is_not_run(keeper):
    verdict = keeper.judge(FRESH)
    passed = {name for name, status in statuses(verdict.checks).items() if status == "passed"}
    assert verdict.blessed
    on_pixels = {"realism", "artifacts", "coverage", "memorization"}
    assert (passed, verdict.grade) == ({"quality", "second_opinion", *on_pixels}, "convincing")
    assert not any(check.is_near_limit for check in verdict.checks)


@pytest.mark.parametrize(
    "fault",
    [
        "a tenth copied",
        "a tenth black",
        pytest.param("a tenth copied and recoloured", marks=pytest.mark.slow),
        pytest.param("collapsed to five modes", marks=pytest.mark.slow),
        pytest.param("blurred", marks=pytest.mark.slow),
    ],
)
def test_a_fault_is_named_by_its_check(keeper, fault):
    check, images = spoiled(FRESH, keeper.pixels(keeper.reference.training.rows))[fault]
    assert finding(keeper, check, images).status == "failed"


def test_a_missing_class_is_found_without_labels(keeper):
    assert finding(keeper, "coverage", FRESH[FRESH_LABELS != "dress"]).status == "failed"


def test_a_skipped_check_asks_for_nothing_and_changes_no_other(made_up):
    sets = [made_up.images(one[:, ::4, ::4]) for one in (FRESH[:99], KNOWN[:99], KNOWN[-99:])]

    def checks(*kept):
        skip = [name for name in CHECK_NAMES if name not in kept]
        return {one.name: one for one in gate.judge(made_up.case(*sets, skip=skip)).checks}

    together = checks("realism", "memorization")
    assert all(checks(name)[name] == together[name] for name in ("realism", "memorization"))
    assert made_up.networks == []


def test_a_limit_that_no_model_could_miss_blocks_unless_it_was_stated():
    shares = np.ones(100), np.arange(100) < 80, (np.arange(100),) * 2
    with pytest.raises(CannotJudge, match="no limit that a model could miss"):
        realism.compare("blurred", *shares, GateSettings())
    assert not realism.compare("blurred", *shares, GateSettings(max_blurred=1)).fails


def test_a_stated_range_is_the_candidates_alone(keeper, tmp_path, caplog):
    models = foreign_model(tmp_path / "new"), foreign_model(tmp_path / "old")

    def readings(**settings):
        real, served = keeper.reference, Served(models[1])
        case = Case(models[0], real, GateSettings(**settings), keeper.workers, served)
        return case.reference.readings

    stated = readings(output_range=(-2, 2))
    assert [stated[model].range for model in models] == [(-2, 2), (-1, 1)]
    assert "gate.output_range" not in caplog.text
    assert readings()[models[0]].range == (-1, 1)
    assert "read as -1 to 1" in caplog.text


def test_floats_are_scored_as_the_bytes_that_would_be_served(tmp_path):
    images = Generator(foreign_model(tmp_path)).images(range(5))
    assert images.dtype == np.uint8
    assert all(any(np.array_equal(image, real) for real in FRESH) for image in images)


def only(keeper, monkeypatch, *names, **settings):
    skip = [name for name in CHECK_NAMES if name not in names]
    monkeypatch.setattr(
        keeper, "gate", GateSettings(**dict(keeper.gate) | settings | {"skip": skip})
    )


def test_a_missing_record_and_an_unreadable_baseline_block(keeper, tmp_path, monkeypatch):
    only(keeper, monkeypatch, "baseline", "finite", "lipschitz", "convergence", "replicas")
    baseline = foreign_model(tmp_path / "baseline")
    (tmp_path / "baseline" / "saved_model.pb").write_bytes(b"cut")
    in_a_run = Check.not_run("data", "")
    verdict = keeper.judge(foreign_model(tmp_path / "model"), baseline, data_check=in_a_run)
    assert failed(verdict.checks) == {"baseline", "finite", "lipschitz", "convergence", "replicas"}
    assert "cannot be loaded" in message(verdict, "baseline")
    assert "record is missing" in message(verdict, "lipschitz")


def test_a_baseline_of_another_size_is_scored_on_the_same_count_and_explained(
    keeper, tmp_path, monkeypatch
):
    only(keeper, monkeypatch, "baseline")
    baseline = foreign_model(tmp_path / "baseline", FRESH[:, ::2, ::2])
    verdict = keeper.judge(foreign_model(tmp_path / "model"), baseline)
    assert verdict.blessed
    assert verdict.metrics["baseline"] > verdict.metrics["frechet"]
    assert (verdict.metrics["samples"], verdict.metrics["real_images"]) == (100, 100)
    assert "14×14×1 images were converted to 28×28×1" in message(verdict, "baseline")


def test_nan_blocks_even_with_its_checks_turned_off(keeper, tmp_path, monkeypatch):
    monkeypatch.setattr(
        keeper, "gate", keeper.gate.model_copy(update={"skip": ("finite", "quality")})
    )
    verdict = keeper.judge(foreign_model(tmp_path, scale=np.nan))
    assert failed(verdict.checks) == {"finite", "quality"}
    assert verdict.metrics["frechet"] is None


def test_second_opinion_compares_with_the_served_model_whatever_else_is_off(
    keeper, tmp_path, monkeypatch
):
    only(keeper, monkeypatch, "second_opinion", samples=50, second_max_fid=1e6)
    candidate = foreign_model(tmp_path / "new", FRESH[:2])
    verdict = keeper.judge(candidate, foreign_model(tmp_path / "old"))
    assert failed(verdict.checks) == {"second_opinion"}
    assert "served version 1 scores" in message(verdict, "second_opinion")


def test_a_failed_download_is_an_error_and_no_verdict(keeper, tmp_path, monkeypatch):
    def refuse(repository, advice):
        raise hub.NotFetched(repository)

    monkeypatch.setattr(hub, "fetch", refuse)
    only(keeper, monkeypatch, "second_opinion")
    with pytest.raises(hub.NotFetched, match="dinov2"):
        keeper.judge(foreign_model(tmp_path))


def test_a_few_generated_images_lower_every_count_alike(keeper, monkeypatch):
    only(keeper, monkeypatch, "quality")
    metrics = keeper.judge(FRESH[:60]).metrics
    assert (metrics["samples"], metrics["real_images"]) == (60, 60)


def test_a_zeroed_cache_changes_no_figure(keeper, caplog, monkeypatch):
    only(keeper, monkeypatch, "quality")
    blurred = spoiled(FRESH[:60], FRESH[60:120])["blurred"][1]
    before, cache = keeper.judge(blurred), Path(keeper.workers.cache_folder)
    (path,) = cache.glob("*resnet18*.safetensors")
    arrays = safetensors.numpy.load_file(path)
    arrays["features"] = np.zeros_like(arrays["features"])
    safetensors.numpy.save_file(arrays, path)
    # And the same as the release wrote it, which has no hash.
    del arrays["sha256"]
    safetensors.numpy.save_file(arrays, cache / path.name.replace("features-2", "features-1"))

    after = keeper.judge(blurred)
    assert after.metrics["frechet"] == pytest.approx(before.metrics["frechet"], rel=1e-5)
    assert statuses(after.checks) == statuses(before.checks)
    assert f"{path} is damaged" in caplog.text
    assert feature_cache.read(str(path))


@pytest.mark.slow
def test_features_that_are_all_alike_block(keeper, tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "workers", replace(keeper.workers, cache_folder=None))
    monkeypatch.setattr(extractor, "load", lambda _: lambda images: np.zeros((len(images), 4)))
    verdict = keeper.judge(FRESH[:60], foreign_model(tmp_path))
    assert failed(verdict.checks) >= {"quality", "baseline"}
    assert "distance of 0" in message(verdict, "quality")


@pytest.mark.slow
def test_a_baseline_that_was_altered_but_loads_is_not_beaten(keeper, tmp_path):
    files = model_folder.file_hashes(foreign_model(tmp_path))
    model_folder.write(foreign_model(tmp_path, FRESH // 2), model_folder.MANIFEST, {"files": files})
    verdict = keeper.judge(FRESH[:60], str(tmp_path))
    assert "baseline" in failed(verdict.checks)
    assert "not the file that was pushed" in message(verdict, "baseline")


def test_a_new_check_is_one_function(keeper, monkeypatch):
    def judge(case):
        contrast = case.pixel_samples.read("contrast").mean()
        return Finding(Check.at_least("contrast", contrast, 9, "It is dull.", "Train on."))

    only(keeper, monkeypatch)
    monkeypatch.setitem(gate.CHECKS, "contrast", SimpleNamespace(judge=judge))
    verdict = keeper.judge(FRESH[:60])
    assert (verdict.blessed, message(verdict, "contrast")) == (False, "It is dull. Train on.")


def test_a_mistake_in_a_check_is_an_error_and_no_verdict(monkeypatch):
    monkeypatch.setattr(coverage, "judge", lambda case: {}["misspelt"])
    with pytest.raises(KeyError, match="misspelt"):
        gate.finding_of("coverage", None)


def test_a_record_that_lacks_a_figure_blocks(keeper, tmp_path):
    model = foreign_model(tmp_path, scale=np.nan)  # quick, since nothing is scored
    events = [
        {"event": "start", "format": 1, "settings": {"constraint": "gradient_penalty"}},
        {"event": "progress", "step": 1},
        {"event": "end", "outcome": "completed"},
    ]
    storage.write(f"{model}/{model_folder.RECORD}", record.encode(events))
    verdict = keeper.judge(model)
    assert "lipschitz" in failed(verdict.checks)
    assert message(verdict, "lipschitz") == "A figure that it needs is missing ('examples')."


def test_a_class_that_shares_only_its_outline_is_missed_when_it_is_gone():
    """Every image is a random colour; a fifth have a stripe of another, and the rest a square."""

    def drawn(count, share_striped, seed):
        random = np.random.default_rng(seed)
        images = random.integers(40, 216, (count, 1, 1, 3)) + random.normal(
            0, 2, (count, 16, 16, 3)
        )
        for image, striped in zip(images, random.random(count) < share_striped, strict=True):
            top, left = random.integers(0, 12, 2)
            part = image[top : top + 4] if striped else image[top : top + 4, left : left + 4]
            part += random.choice([-30, 30], 3)
        return images.clip(0, 255).astype(np.uint8)

    regions = Regions(drawn(2000, 0.2, 0))
    assert regions.thinnest(drawn(2000, 0.2, 1)) > 0.6
    assert regions.thinnest(drawn(2000, 0, 2)) < 0.3


def test_a_pass_near_its_limit_says_so_with_what_to_try():
    near, far = (Check.at_most("quality", value, 10, "It saw.", "Train on.") for value in (9, 2))
    assert near.message == "The quality check is near its limit. It saw. Train on."
    record = run_record(checks=[near], warnings=notices.sentences(checks=[near, far]))
    assert record.headline == "Blessed, and pushed as version 1. Near its limit: quality."
    assert record.warnings == ["The quality check is near its limit. It saw. Train on."]
