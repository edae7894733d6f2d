"""`memorization`, on patches of scikit-learn's two photographs, which set no limit."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from benchmarks.faults import edited
from components.evaluator.gate import finding_of
from components.evaluator.metrics import edited_copies, pixels
from components.transform import split


@pytest.fixture(scope="module")
def sets():
    """Training, held-out and fresh images. No two overlap."""
    photos = np.stack(load_sample_images().images)[:, :408, :624]
    tiles = photos.reshape(2, 17, 24, 26, 24, 3).swapaxes(2, 3).reshape(-1, 24, 24, 3)
    return np.split(np.random.default_rng(0).permutation(tiles), [480, 680])


def thumbnails(images):
    return np.rint(pixels.shrink(images, pixels.THUMBNAIL_SIDE)).astype(np.uint8)


@pytest.fixture
def judged(made_up):
    def judge(training, held_out, samples, labels=(None,) * 3, **settings):
        made = map(made_up.images, (samples, training, held_out), labels)
        return finding_of("memorization", made_up.case(*made, **settings))

    return judge


def test_fresh_images_pass_and_tell_nothing_of_who_was_trained_on(sets, judged):
    found = judged(*sets)
    low, high = found.figures["membership_auc_interval"]
    assert (found.check.status, low < 0.5 < high) == ("passed", True)


def test_a_test_folder_with_another_mix_of_classes_is_not_taken_for_a_leak(sets, judged):
    def kinds(images):
        return np.where(images.std((1, 2)).max(1) > 10, "busy", "flat")

    training, held_out, fresh = sets
    training = training[(kinds(training) == "flat") | (np.arange(len(training)) % 8 == 0)]
    found = judged(training, held_out, fresh, (None, kinds(training), kinds(held_out)))
    low, high = found.figures["membership_auc_interval"]
    assert low < 0.5 < high


def test_samples_that_copy_nothing_but_lean_to_the_training_images_block(made_up):
    random = np.random.default_rng(0)
    training, held_out, fresh = random.normal(size=(3, 600, 64))
    leaning = 0.45 * training + np.sqrt(1 - 0.45**2) * fresh  # with the data's own distribution

    def judged(samples, **settings):
        sets = map(made_up.features, (samples, training, held_out))
        return finding_of("memorization", made_up.case(*sets, **settings))

    found, allowed = judged(leaning), judged(leaning, max_membership_auc=1)
    assert (found.check.status, found.copies) == ("failed", [])
    assert found.check.value == found.figures["membership_auc"] > 0.55
    assert (allowed.check.status, allowed.check.is_loosened) == ("passed", True)
    assert judged(fresh).check.status == "passed"


def own_tests(images):
    return replace(images, dataset=replace(images.dataset, split_rule=split.OWN_TESTS))


@pytest.mark.parametrize(("spread", "simple_is_over"), [(0.7, True), (0.5, False)])
def test_the_calibrated_attack_blocks_a_leak_that_few_held_out_images_hide(
    made_up, spread, simple_is_over
):
    random = np.random.default_rng(0)
    # Some images are far from all others, which hides the leak from the simple attack.
    scales = random.uniform(spread, 1 / spread, (3, 1_320, 1))
    training, held_out, fresh = random.normal(size=(3, 1_320, 64))
    members = np.arange(1_320) % 330
    leaning = (0.5 * training[members] + np.sqrt(1 - 0.5**2) * fresh) * scales[0, members]
    sets = (training * scales[0])[:330], (held_out * scales[1])[:70], fresh * scales[2], leaning
    training, held_out, fresh, leaning = map(made_up.features, sets)

    def judged(samples, held_out, **settings):
        return finding_of("memorization", made_up.case(samples, training, held_out, **settings))

    found = judged(leaning, held_out)
    simple, calibrated = (found.figures[f"{one}membership_auc"] for one in ("", "calibrated_"))
    assert (found.check.status, found.copies, simple > 0.55) == ("failed", [], simple_is_over)
    assert found.check.value == (simple if simple_is_over else calibrated)
    accepted = judged(leaning, held_out, max_membership_auc=0.6).check
    assert (accepted.status, accepted.is_loosened) == ("passed", True)
    assert judged(fresh, held_out).check.status == "passed"
    # The user's own test images may differ by more than chance, so they prove nothing.
    assert judged(leaning, own_tests(held_out)).check.status == "passed"


def test_a_test_folder_from_another_site_is_not_taken_for_a_leak(sets, made_up):
    training, held_out, fresh = sets
    noisy = held_out + np.random.default_rng(0).normal(0, 25, held_out.shape)
    theirs = own_tests(made_up.images(noisy.clip(0, 255).astype(np.uint8)))
    case = made_up.case(made_up.images(fresh), made_up.images(training), theirs)
    found = finding_of("memorization", case)
    assert (found.check.status, found.figures["membership_auc"] > 0.6) == ("passed", True)


def test_one_verbatim_copy_blocks_and_is_named(sets, judged):
    training, held_out, fresh = sets
    busiest = training[[training.std((1, 2, 3)).argmax()]]
    samples = np.concatenate([fresh, busiest])
    found = judged(training, held_out, samples)
    assert (found.check.status, f"{len(fresh)}.png" in found.copies) == ("failed", True)
    assert found.check.message.startswith("In 1 of 205 samples, a training image is copied")
    allowed = judged(training, held_out, samples, max_copies=0.1).check
    assert (allowed.status, allowed.is_loosened) == ("passed", True)


def test_mirrored_copies_are_named_and_give_the_training_images_away(sets, judged):
    training, held_out, _ = sets
    found = judged(training, held_out, training[:, :, ::-1])
    assert (found.check.status, len(found.copies) > 400) == ("failed", True)
    assert found.figures["membership_auc_interval"][0] > 0.95


def test_a_rare_class_of_near_duplicates_fails_in_its_own_row(sets, judged):
    training, held_out, fresh = sets
    busy = np.argsort(-training.std((1, 2, 3)))[:12]
    copies = (training[busy] + np.random.default_rng(0).normal(0, 2, training[busy].shape)).clip(
        0, 255
    )
    labels = (
        ["common"] * len(fresh) + ["rare"] * 12,
        np.where(np.isin(np.arange(len(training)), busy), "rare", "common"),
        ["common"] * len(held_out),
    )
    found = judged(training, held_out, np.concatenate([fresh, copies.astype(np.uint8)]), labels)
    assert {name: one.status for name, one in found.classes.items()} == {"rare": "failed"}


@pytest.mark.parametrize("how", ["shifted", "cropped", "recoloured"])
def test_edited_copies_among_fresh_images_block(sets, judged, how):
    training, held_out, fresh = sets
    found = judged(training, held_out, np.concatenate([edited(training[:50])[how], fresh[:150]]))
    assert found.check.status == "failed"


def test_new_colours_are_no_copies_where_the_data_has_each_picture_in_several(sets, judged):
    training, held_out, fresh = (some.copy() for some in sets)
    held_out[:60], fresh[:60] = np.split(edited(training[:120])["recoloured"], 2)
    assert judged(training, held_out, fresh).check.status == "passed"


def test_shortlists_add_up_over_blocks(sets):
    known, some = thumbnails(sets[0]), thumbnails(sets[1][:20])
    first, second = (edited_copies.shortlist(half, some) for half in np.split(known, 2))
    whole = edited_copies.shortlist(known, some)
    np.testing.assert_allclose((first + second).nearest(10), whole.nearest(10), rtol=1e-3)
