import pytest
from tensorflow.compiler.xla.service import hlo_pb2

from tests.support import (
    AUGMENTATIONS,
    noise,
    settings_flags,
    skip_if_refused,
    tiny,
    wgan_json,
    write_images,
)
from tests.trainer.rig import small_data
from trainer import recipe
from trainer.common.errors import InputError
from trainer.settings import BUILT_IN_NETWORKS, TrainSettings
from trainer.tpu_check import compiler, lowering
from trainer.tpu_check.check import check
from trainer.tpu_check.topology import Topology

V5E = Topology.parse("v5e:2x2")


def test_topologies():
    assert (V5E.chips, V5E.accelerator_type) == (4, "v5litepod-4")
    assert Topology.parse("v4:2x2x1").accelerator_type == "v4-8"
    for name in ("v5e", "v5e:2x2x2", "v9:2x2", "v5e:0x2"):
        with pytest.raises(InputError, match="--topology"):
            Topology.parse(name)


@pytest.mark.parametrize(
    "changes", [{"features": "auto"}, pytest.param({"critic_steps": 2}, marks=pytest.mark.slow)]
)
def test_every_gradient_of_every_update_is_summed_across_replicas(changes):
    plan = recipe.choose(tiny(**changes), (16, 16, 3), 40, "tpu")
    gan, hlo, _ = lowering.lower(small_data(), plan, 4)
    instructions = [
        i for c in hlo_pb2.HloModuleProto.FromString(hlo).computations for i in c.instructions
    ]
    sums = [instruction for instruction in instructions if instruction.opcode == "all-reduce"]
    critics, generator = (
        sum(weight.trainable for weight in gan.networks.weights(name).values())
        for name in ("critic", "generator")
    )
    assert len(sums) == plan.critic_steps * critics + generator
    # The newer stack's XLA keeps the groups one level down.
    groups = [one.replica_groups or one.collective_device_list.replica_groups for one in sums]
    assert {tuple(group.replica_ids) for (group,) in groups} == {(0, 1, 2, 3)}


def test_an_op_that_cannot_compile_is_named():
    result = check(small_data(), tiny(network="tests.trainer.own_networks:not_for_xla"), V5E)
    assert not result["compiles"]
    assert "AsString" in result["problem"]
    assert list(result["parts"].values()) == ["passed", "failed", *["not_run"] * 3]


def test_without_libtpu_it_says_which_part_it_could_not_do(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    result = check(small_data(), tiny(network="tests.trainer.own_networks:plain"), V5E)
    assert list(result["parts"].values()) == ["passed", "passed", "not_run", "passed", "not_run"]
    assert (result["compiles"], result["fits"], result["passed"]) == (None, None, False)
    assert "could not be installed" in result["problem"]


@pytest.fixture(scope="module")
def libtpu():
    try:
        compiler.python()
    except compiler.NotInstalled as error:
        skip_if_refused("libtpu", str(error))
        raise


@pytest.mark.slow
@pytest.mark.parametrize("network", BUILT_IN_NETWORKS)
@pytest.mark.parametrize(("side", "conditional"), [(16, True), (64, False)])
def test_built_in_networks_compile_for_v5e(libtpu, network, side, conditional):
    settings = TrainSettings(network=network, conditional=conditional, augment=AUGMENTATIONS)
    result = check(small_data(shape=(side, side, 3)), settings, V5E)
    assert result["fits"], result
    assert result["all_reduces"] >= 3
    assert result["flops_per_step"] > 1e8


@pytest.mark.slow
def test_the_command(libtpu, tmp_path):
    folder = write_images(tmp_path / "images", noise(30))
    flags = settings_flags(train__constraint="weight_clipping", train__critic_steps=1)
    result = wgan_json("tpu-check", folder, "--topology", "v5e:2x4", *flags, cwd=tmp_path)
    assert result["replicas"] == 8
    assert 0 < result["memory_bytes"] < result["chip_memory_bytes"] == 16 * 2**30
