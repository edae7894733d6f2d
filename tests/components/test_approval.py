import json
import shutil
from types import SimpleNamespace

import pytest

import wgan
from components.io import model_folder, storage
from components.pusher.push import push
from components.registry import history, staged
from components.registry.decisions import promote, reject, roll_back
from components.registry.folder import ServingFolder
from components.verdict import Check
from pipeline import provenance
from tests import promotions
from tests.blessings import make_believe
from tests.promotions import served_name
from tests.support import run_record, wgan_json
from tests.support import wgan as command
from trainer.common.errors import InputError

pytestmark = pytest.mark.fast


@pytest.fixture
def serving(tmp_path):
    return ServingFolder(str(tmp_path / "serving/shoes"))


@pytest.fixture
def offer(serving, tmp_path):
    return lambda name, **options: promotions.offer(serving, tmp_path, name, **options)


def waiting(serving):
    return [one.run_id for one in staged.waiting(serving)]


def test_a_staged_model_outlives_its_run_and_is_served_only_when_promoted(serving, offer, tmp_path):
    outcome = offer("a")
    assert (outcome.version, outcome.staged, serving.numbers()) == (None, "a", [])
    hashes = model_folder.file_hashes(str(tmp_path / "a"))
    shutil.rmtree(tmp_path / "a")
    result = promote(serving, None, by="ada")
    manifest = model_folder.read(result.model, model_folder.MANIFEST)
    assert (manifest["approved_by"], manifest["approved_at"]) == ("ada", result.approved_at)
    assert (result.pushed_version, model_folder.file_hashes(result.model)) == (1, hashes)
    assert storage.names_under(serving.staged_path) == []


def test_a_blocked_model_is_not_staged(serving, tmp_path):
    blocked = make_believe(tmp_path / "a", check=Check.failed("quality", ""))
    assert (push(blocked, serving, 5, approval=True).staged, waiting(serving)) == (None, [])


def test_it_is_refused_while_another_model_is_served_than_the_one_that_it_met(serving, offer):
    offer("a", approval=False)
    offer("b")
    offer("c", approval=False)
    with pytest.raises(InputError, match="it was compared with version 1"):
        promote(serving, "b")
    assert served_name(serving) == "c"
    roll_back(serving, None)
    assert (promote(serving, "b").replaces, served_name(serving)) == (3, "b")


@pytest.mark.parametrize("name", ["saved_model.pb", model_folder.TRAINING, model_folder.MANIFEST])
def test_a_changed_model_is_not_promoted_and_the_next_run_stages_it_afresh(serving, offer, name):
    offer("a")
    storage.write(f"{serving.staged_path}/a/{name}", b"{}")
    with pytest.raises(InputError, match=r"has changed since it was blessed|no sound manifest"):
        promote(serving, "a")
    assert serving.numbers() == []
    again = offer("a").staged
    assert (waiting(serving), promote(serving, None).run_id) == ([again], again)


def test_of_several_one_must_be_named_and_only_the_newest_stay(serving, offer):
    for name in "cab":
        offer(name, keep=2)
    assert storage.children(serving.staged_path) == ["a", "b"]
    with pytest.raises(InputError, match="Name one: a, b"):
        promote(serving, None)
    with pytest.raises(InputError, match="Run c is not staged"):
        promote(serving, "c")
    promote(serving, "a")
    offer("d")
    assert promote(serving, None).run_id == "d"  # b can no longer be meant


def test_a_model_is_staged_once_and_a_rejected_one_never_returns(serving, offer, tmp_path):
    assert [offer("a").staged for _ in range(2)] == ["a", "a"]  # a step that is tried again
    later = SimpleNamespace(**vars(make_believe(tmp_path / "a")) | {"provenance": {"run_id": "z"}})
    assert "already staged as a" in push(later, serving, 5, approval=True).why_not
    storage.write(theirs := f"{serving.staged_path}/a/notes.txt", b"mine")
    reject(serving, None, "blurred", by="ada")
    assert [file.path for file in storage.files_under(serving.staged_path)] == [theirs]
    for approval in (True, False):
        assert offer("a", approval=approval).why_not == "this model was rejected by ada (blurred)"
    storage.write(f"{serving.rejections_path}/a.json", b"")
    assert (offer("a").why_not, serving.numbers()) == ("this model was rejected", [])


def test_a_copy_of_a_staged_model_is_left_alone(serving, offer):
    offer("a")
    shutil.copytree(f"{serving.staged_path}/a", f"{serving.staged_path}/mine")
    promote(serving, None)
    assert model_folder.is_as_pushed(f"{serving.staged_path}/mine")


def test_a_promotion_killed_at_any_step_leaves_one_whole_model(tmp_path):
    promotions.kill_at_each_step(str(tmp_path / "serving"), tmp_path)


@pytest.mark.parametrize("promotion_starts", [True, False])
@pytest.mark.parametrize("rival", promotions.RIVALS)
def test_a_promotion_in_a_race_leaves_one_whole_model(tmp_path, rival, promotion_starts):
    promotions.race(str(tmp_path / "serving"), tmp_path, rival, promotion_starts)


def staging_record(name):
    training = {"steps": 5, "resumed_from_step": 0, "interventions": [], "run_key": name}
    changes = {"pushed_version": None, "staged": name, "input_key": "k", "training": training}
    return run_record(run_id=name, **changes)


@pytest.mark.parametrize(
    ("meanwhile", "words"),
    [
        (lambda serving: None, "already staged as a"),
        (lambda serving: promote(serving, "a"), "version 1 is this model"),
        (lambda serving: reject(serving, "a", "no"), "rejected by"),
        (lambda serving: shutil.rmtree(serving.staged_path), None),
        (lambda serving: storage.write(f"{serving.staged_path}/a/saved_model.pb", b""), None),
    ],
)
def test_a_quiet_night_on_kubeflow_has_work_only_if_the_staged_model_is_lost(
    serving, offer, meanwhile, words
):
    offer("a")
    history.save(serving, staging_record("a"))
    meanwhile(serving)
    for night in "bc":
        origin = {"input_key": "k", "run_id": night, "kubeflow_run": night}
        record = provenance.repeat(serving, origin)
        assert (record is None) == (words is None)
        assert not record or (words in record.why_not_pushed and record.staged is None)


def test_the_commands_and_the_api_decide_and_status_tells(serving, offer, tmp_path):
    for name in "abc":
        offer(name)
        history.save(serving, staging_record(name))
    flag, reason = f"--workdir={tmp_path}", "<b>\x1b[31m"
    rejected = wgan.reject("a", reason=reason, by="ada", workdir=tmp_path)
    promoted = wgan_json("promote", "b", flag)
    assert (promoted["pushed_version"], "@" in promoted["approved_by"]) == (1, True)
    assert "nothing was served then" in wgan_json("promote", flag, code=2)["error"]

    status = wgan.status(workdir=tmp_path)
    outcomes = [f"rejected by ada ({reason})", "promoted as 1", "staged"]
    assert [run.outcome for run in status.runs] == outcomes
    assert json.loads(status.to_json())["rejected"] == [rejected.to_dict()]
    assert [(one.run_id, bool(one.obstacle)) for one in status.staged] == [("c", True)]
    assert "&lt;b&gt;" in status._repr_html_()
    shown = command("status", flag).stdout
    assert ("Run c is staged" in shown, "\x1b" in shown) == (True, False)
