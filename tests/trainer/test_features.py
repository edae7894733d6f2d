"""The critics of a frozen network's features, and the step that serves all critics at once."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.support import tiny
from tests.trainer import rig
from trainer import loop, pair, recipe
from trainer.common.errors import InputError
from trainer.data import TrainingData
from trainer.loop import checkpoints, resume
from trainer.loop.checkpoints import Checkpoint, TrainState
from trainer.networks import features
from trainer.networks.codes import descriptors
from trainer.networks.pretrained import hub, resnet
from trainer.pair import to_unit_range
from trainer.settings import TrainSettings
from trainer.step.batches import replica_batches


@pytest.mark.parametrize("critic_steps", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_each_critic_gets_its_own_loss_and_the_generator_their_mean_and_its_errors(critic_steps):
    """Against the losses written out, each with a gradient tape of its own."""
    own = {"conditional": True, "penalty_every": 1, "critic_steps": critic_steps}
    settings = tiny(features="resnet18", **own, **rig.AT_REST)
    data = rig.small_data()
    gan, stepper = rig.assemble(settings, data)
    batch = next(iter(replica_batches(data, gan.recipe, 0, tf.distribute.InputContext())))
    networks, state = gan.networks, gan.read()
    labels, mix = batch.labels[-2], batch.mix[-1][:, None, None, None]
    images, is_paired = to_unit_range(batch.images[-1]), batch.pairs[-1].numpy() < 0.5
    real = networks.views(images)

    def small(pixels):
        return tf.nn.avg_pool2d(pixels, 2, 2, "VALID")

    def flat(values):
        return tf.reshape(values, [8, -1])

    parts = [flat(small(images)), tf.reduce_mean(real[3], [1, 2]), flat(real[3])]
    projected = (np.hstack(parts) - state["encoder/centre"]) @ state["encoder/basis"]
    codes = networks.encoder.encode(descriptors(images, real[3]))
    np.testing.assert_allclose(codes, projected, atol=1e-4)

    def drawn(latents):
        near = codes + tf.constant(state["encoder/deviations"]) * 0.3 * latents[:, 2:]
        given = np.where(is_paired[:, None], near, networks.prior.draw(latents, labels))
        return networks.generator([np.hstack([latents[:, :2] / 2, given]), tf.one_hot(labels, 3)])

    with tf.GradientTape(persistent=True) as tape:
        losses = {"critic": 0, "generator": 0}
        fake = networks.views(drawn(batch.latents[-2]))
        for critic, (ours, theirs) in enumerate(zip(fake, real, strict=True)):
            between = tf.stop_gradient(ours + mix * (theirs - ours))
            with tf.GradientTape() as inner:
                inner.watch(between)
                heights = networks.score(between, labels, critic)
            slopes = tf.norm(flat(inner.gradient(heights, between)), axis=1)
            scores = [networks.score(view, labels, critic) for view in (ours, theirs)]
            losses["critic"] += tf.reduce_mean(scores[0] - scores[1] + 10 * (slopes - 1) ** 2) / 4

        # A single critic step shares its samples with the generator's.
        samples = drawn(batch.latents[0 if critic_steps == 1 else -1])
        fake, pairing = networks.views(samples), gan.recipe.pairing
        errors = pairing.pixel_weight * 8 * tf.norm(flat(small(samples - images)), axis=1)
        for stage in (2, 3):
            errors += pairing.feature_weight * tf.norm(flat(fake[stage] - real[stage]), axis=1) / 2
        losses["generator"] = tf.reduce_mean(errors * is_paired - networks.scores(fake, labels))
    expected = {
        f"{group}_m/{name}": gradient.numpy()
        for group, loss in losses.items()
        for name, gradient in tape.gradient(loss, networks.weights(group)).items()
    }
    stepper.run(1)
    assert (len(real), set(is_paired)) == (4, {False, True})
    rig.assert_same_gradients({k: v for k, v in expected.items() if "critic" in k}, gan.read())
    rig.assert_same_gradients(expected, gan.read(), 1e-4)  # the errors are summed in another order


@pytest.mark.parametrize("shape", [(64, 64, 3), (97, 131, 1), (256, 256, 3)])
def test_no_critic_drowns_the_others_as_images_grow(shape):
    images = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    plan = recipe.choose(tiny(features="resnet18", edge_weight=0), shape, 2, "cpu")
    backbone = features.measured_on(TrainingData.from_arrays(images), plan.backbone)
    networks = pair.from_recipe(plan, shape, 0, "float32", backbone)
    views = networks.views(to_unit_range(images))
    norms = [np.linalg.norm(view[0]) for view in views]
    assert max(norms) < 4 * min(norms)
    assert networks.scores(views, None).shape == (4, 2)


@pytest.fixture
def no_hub(monkeypatch):
    def refuse(repository, advice):
        raise hub.NotFetched(f"No {repository}. {advice}")

    monkeypatch.setattr(hub, "fetch", refuse)
    monkeypatch.setattr(features, "weights", features.weights.__wrapped__)


@pytest.mark.parametrize("wanted", ["auto", "resnet18"])
def test_without_the_weights_nothing_is_trained(no_hub, tmp_path, wanted):
    with pytest.raises(hub.NotFetched, match=r"train\.features=none"):
        loop.train(rig.small_data(), tiny(features=wanted), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_run_does_not_resume_on_other_weights(tmp_path):
    class Started(Exception):
        pass

    def stop(event, gan):
        raise Started(event)

    settings = tiny(features="resnet18")
    with pytest.raises(Started) as started:
        loop.train(rig.small_data(), settings, tmp_path, observer=stop)
    (event,) = started.value.args
    content = Path(hub.fetch(hub.TORCHVISION_RESNET, "")).read_bytes()
    assert event["backbone_sha256"] == hashlib.sha256(content).hexdigest()

    identity = resume.run_identity(rig.small_data(), settings)
    position = TrainState(identity, 10, 3, {}, events=[event | {"backbone_sha256": "0" * 64}])
    (tmp_path / checkpoints.LATEST).write_bytes(checkpoints.encode(Checkpoint(position, {})))
    with pytest.raises(InputError, match="began with other pretrained weights"):
        loop.train(rig.small_data(), settings, tmp_path)


def test_sizes_follow_the_device_the_images_and_the_amount_of_data():
    def chosen(side, images, device, replicas=1):
        return recipe.choose(TrainSettings(), (side, side, 3), images, device, None, replicas)

    laptop, tpu = chosen(64, 50_000, "cpu"), chosen(64, 50_000, "tpu")
    assert (laptop.width, laptop.batch_size, tpu.width, tpu.batch_size) == (16, 8, 32, 32)
    assert (tpu.generator_rate, tpu.critic_rate) == (2.6e-3, 2e-3)
    assert (tpu.augment, chosen(64, 2_000, "tpu").augment) == ((), ("translation",))
    assert chosen(64, 2_000, "cpu", replicas=3).batch_size % 3 == 0


@pytest.mark.parametrize(
    ("settings", "limit"), [({}, 1_500), ({"generation": 3}, 1_000), ({"features": "none"}, 1_000)]
)
def test_a_cpu_augments_only_few_images(settings, limit):
    how = TrainSettings(**settings)
    found = [recipe.choose(how, (64, 64, 1), n, "cpu").augment for n in (limit - 1, limit)]
    assert found == [("translation",), ()]


@pytest.mark.parametrize(
    ("settings", "side", "widths"),
    [
        ({"minutes": 39}, 64, (16, 32)),
        ({"minutes": 40}, 128, (32, 64)),
        ({"minutes": 120}, 256, (16, 32)),
        ({"minutes": 480}, 256, (32, 64)),
        ({"minutes": 480, "steps": 9_999}, 64, (16, 32)),
        ({"steps": 10_000}, 64, (32, 32)),
        ({"steps": 25_000}, 64, (32, 64)),
        ({"minutes": 480, "width": 8}, 64, (8, 8)),
        ({"minutes": 480, "generation": 3}, 64, (16, 32)),
    ],
)
def test_a_long_budget_doubles_the_automatic_width(settings, side, widths):
    how, shape = TrainSettings(**settings), (side, side, 3)
    assert tuple(recipe.choose(how, shape, 9_000, one).width for one in ("cpu", "tpu")) == widths


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"batch_size": 4}, (1.3e-3, 1e-3)),
        ({"batch_size": 512}, (2.6e-3, 2e-3)),
        ({"learning_rate": 1e-4}, (1e-4, 1e-4)),
        ({"features": "none"}, (2e-3, 2e-3)),
        ({"features": "resnet18", "generation": 2}, (2e-3, 2e-3)),
    ],
)
def test_only_automatic_rates_follow_the_batch_and_only_so_far(settings, rates):
    plan = recipe.choose(TrainSettings(**settings), (64, 64, 3), 9_000, "gpu")
    assert (plan.generator_rate, plan.critic_rate) == rates


@pytest.mark.parametrize("shape", [(16, 16, 3), (21, 30, 1)])
def test_the_quick_doubling_and_stem_give_what_the_plain_ones_do(shape):
    images = tf.random.stateless_uniform([2, *shape], [0, 0])
    expected = tf.image.resize(images, [2 * side for side in shape[:2]])
    np.testing.assert_allclose(features._doubled(images), expected, atol=1e-6)
    weights = features.weights(hub.TORCHVISION_RESNET)
    plain, packed = (resnet.stages(images, weights, tf.float32, [1], way) for way in (False, True))
    np.testing.assert_allclose(packed[0], plain[0], atol=1e-4)
