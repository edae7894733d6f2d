"""What guards a serving folder is stored in it, and binds every caller."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from components.io import model_folder, privacy, storage
from components.pusher.push import push
from components.registry import history, policy, status
from components.registry.change import heal
from components.registry.decisions import promote, roll_back
from components.registry.folder import ServingFolder
from components.verdict import Check
from tests import servers
from tests.blessings import half_pushed, make_believe
from tests.promotions import served_name
from tests.support import run_record, wgan, wgan_json
from trainer.common.errors import InputError

pytestmark = pytest.mark.fast


@pytest.fixture
def serving(tmp_path):
    return ServingFolder(str(tmp_path / "serving/shoes"))


@pytest.fixture
def night(serving, tmp_path):
    def run(name, keep=None, approval=None, **checks):
        return push(
            make_believe(tmp_path / name, serving.served(), **checks), serving, keep, approval
        )

    return run


def test_approval_holds_until_a_config_states_otherwise(serving, night):
    night("a", approval=True, check=Check.failed("quality", ""))
    assert (night("b").staged, serving.served()) == ("b", None)
    assert (night("c", approval=False).version, night("d").version) == (1, 2)


def test_retention_holds_until_a_config_states_otherwise(serving, night):
    for name in "abcdefghijkl":
        night(name, keep=30 if name == "a" else None)
    assert len(serving.versions()) == 12
    night("m", keep=2)
    assert serving.versions() == [12, 13]


@pytest.mark.parametrize("name", [".policy.json", ".manifests/policy.json"])
def test_a_damaged_policy_is_restored_from_its_spare(serving, night, name):
    night("a", 7, approval=True, check=Check.failed("quality", ""))
    storage.write(f"{serving.path}/{name}", b"{")
    assert night("b").staged == "b"
    assert storage.read_json(f"{serving.path}/{name}") == {"format": 1, "approval": True, "keep": 7}


def test_a_released_folder_keeps_the_policy_that_its_last_run_had(serving, night):
    config = {"name": "shoes", "serving": {"keep": 30, "approval": True}}
    history.save(serving, run_record(config=config))
    assert (night("a").staged, policy.load(serving)) == ("a", (True, 30))


@pytest.mark.parametrize("with_its_spare", [False, True])
@pytest.mark.parametrize("is_healed", [False, True])
def test_a_rollback_outlives_the_version_that_it_published(
    serving, night, is_healed, with_its_spare
):
    night("a"), night("b")
    shutil.rmtree(roll_back(serving, None).model)
    if with_its_spare:
        os.remove(serving.spare_path(3))
    assert (served_name(serving), "was rolled back" in serving.concerns()[0]) == ("a", True)
    if is_healed:
        heal(serving)
        assert (serving.numbers()[-1], served_name(serving)) == (serving.served(), "a")
    assert (night("c").staged, "rolled back" in night("b").why_not) == ("c", True)
    assert (serving.withdrawn(), night("d").staged) == ({"b"}, "d")
    promote(serving, "d")
    assert (serving.withdrawn(), night("e").staged) == ({"b"}, None)
    roll_back(serving, 2)
    assert (served_name(serving), "b" in serving.withdrawn()) == ("b", False)


def test_after_a_rollback_models_wait_until_one_is_promoted(serving, night):
    night("a"), night("b")
    roll_back(serving, None)
    assert [night(name, approval=False).staged for name in "cd"] == ["c", "d"]
    assert served_name(serving) == "a"
    promote(serving, "d")
    assert night("e").version == 5


def test_a_model_that_a_later_run_blocked_is_not_promoted(serving, night):
    night("a", approval=True)
    night("a", serving_check=Check.failed("serving", ""))
    with pytest.raises(InputError, match="judged it again, and it was blocked by serving"):
        promote(serving, "a")
    assert promote(serving, night("a").staged).pushed_version == 1


def test_so_it_is_where_only_a_released_runs_record_tells(serving, night):
    night("a", approval=True)
    training = {"steps": 5, "resumed_from_step": 0, "interventions": [], "run_key": "a"}
    checks = [Check.failed("quality", "")]
    history.save(
        serving, run_record(run_id="b", verdict="blocked", checks=checks, training=training)
    )
    with pytest.raises(InputError, match="Run b judged it again"):
        promote(serving, "a")


def test_a_released_report_loses_its_real_images_and_goes_with_its_version(serving, night):
    night("a", keep=1, approval=True)
    page = b'<img class="pixels" alt="Real" src="data:1"><img class="pixels" alt="Candidate">'
    storage.write(f"{serving.staged_path}/a/{privacy.PAGE}", page)
    kept = storage.read(f"{promote(serving, 'a').model}/{privacy.PAGE}")
    assert (b"data:1" in kept, b"Candidate" in kept) == (False, True)
    night("b", approval=False)
    assert serving.numbers() == [2]


@pytest.mark.parametrize("highest", ["a killed push", "someone's folder", "a lost manifest"])
def test_any_command_leaves_the_served_model_as_the_highest_number(
    serving, night, tmp_path, highest
):
    night("a")
    if highest == "a killed push":
        half_pushed(serving, 2)
    elif highest == "someone's folder":
        storage.write(f"{serving.path}/2/saved_model.pb", b"mine")
    else:
        night("b")
        shutil.rmtree(f"{serving.path}/.manifests")
        shutil.rmtree(f"{serving.path}/2/assets.extra")
    assert wgan_json("status", f"--workdir={tmp_path}")["warnings"] == []
    assert (serving.numbers()[-1], served_name(serving)) == (serving.served(), "a")
    assert model_folder.is_whole(f"{serving.path}/2") == (highest != "a killed push")
    assert night("c").version > 2


def test_status_is_whole_beside_promotions(serving, night):
    night("first", keep=1)
    done = threading.Event()

    def look():
        seen = set()
        while not done.is_set():
            shown = status.describe_folder(serving, 5)
            assert shown["served_version"] == shown["versions"][-1]["version"]
            seen.add(shown["served_version"])
        return seen

    with ThreadPoolExecutor(3) as pool:
        looks = [pool.submit(look) for _ in range(3)]
        try:
            for number in range(25):
                promote(serving, night(f"m{number}", approval=True).staged)
        finally:
            done.set()
    assert len(set().union(*(one.result() for one in looks))) > 1


def test_each_decision_is_told_to_the_configs_webhook(serving, night, tmp_path):
    night("a"), night("b", approval=True), night("c")
    with servers.webhook() as webhook:
        config = (
            f"name: shoes\ndata: {{path: x}}\nserving: {{path: serving}}\nwebhook: {webhook.url}"
        )
        (tmp_path / "shoes.yaml").write_text(config)
        for command in (["reject", "c"], ["promote", "b"], ["rollback"]):
            assert wgan(*command, "--config=shoes.yaml", cwd=tmp_path).returncode == 0
    assert [told["event"] for told in webhook.told] == ["rejected", "promoted", "rolled_back"]
    assert all(told["name"] == "shoes" and told["text"][:7] == "shoes: " for told in webhook.told)
