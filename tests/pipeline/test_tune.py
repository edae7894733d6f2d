import math

import numpy as np
import pytest

from components.settings import BeamSettings, DataSettings, GateSettings
from components.transform.split import HELD_OUT
from components.transform.transform import prepare
from pipeline.commands import tune
from pipeline.config import reading
from pipeline.experiments import search
from pipeline.experiments.yardstick import Yardstick
from tests.support import fashion, tiny, wgan_json
from trainer.common.errors import InputError
from trainer.data import TrainingData
from trainer.settings import TrainSettings

POOR = TrainSettings(learning_rate=1e-6, critic_steps=8)


class Bowl:
    """Stands in for training: it is best at a learning rate of 5e-4, and a trial takes a minute."""

    def __init__(self, monkeypatch, stop_at=None):
        self.tried, self.stop_at = [], stop_at
        self.data = TrainingData.from_arrays(fashion()[0][:20])
        monkeypatch.setattr(search, "monotonic", lambda: 60 * len(self.tried))

    def run(self, settings, looks, watch):
        self.tried.append(settings)
        if len(self.tried) == self.stop_at:
            raise KeyboardInterrupt
        distance = 1 + math.log10(settings.learning_rate / 5e-4) ** 2
        for _ in range(looks):
            watch(0, distance)
        return distance


def test_the_search_keeps_its_budget_prunes_and_finds_the_best(tmp_path, monkeypatch):
    bowl = Bowl(monkeypatch)
    result = search.search(bowl, POOR, search.Budget(20, 40), str(tmp_path / "log"))
    assert len(bowl.tried) == 20
    assert [one.learning_rate for one in bowl.tried[:2]] == [1e-6, 1.3e-3]
    assert result["settings"]["learning_rate"] == pytest.approx(5e-4, rel=0.4)
    assert result["frechet_before"] == pytest.approx(1 + math.log10(500) ** 2)
    assert {trial["state"] for trial in result["trials"]} == {"complete", "pruned"}


@pytest.mark.parametrize("stop_at", [1, 2, 5])
def test_a_stopped_search_goes_on_where_it_was(tmp_path, monkeypatch, stop_at):
    budget, path = search.Budget(8, 40), str(tmp_path / "log")
    with pytest.raises(KeyboardInterrupt):
        search.search(Bowl(monkeypatch, stop_at), POOR, budget, path)
    resumed = Bowl(monkeypatch)
    result = search.search(resumed, POOR, budget, path)
    assert len(resumed.tried) == 8 - (stop_at - 1)
    assert len({trial["settings"]["learning_rate"] for trial in result["trials"]}) == 8
    assert result["frechet_before"] is not None


def test_the_tuned_config_is_the_users_with_the_best_settings(tmp_path):
    own, out = tmp_path / "own.yaml", str(tmp_path / "other/tuned.yaml")
    own.write_text("name: shoes\ndata: {path: photos}\ntrain: {steps: 9, learning_rate: 1}")
    for _ in range(2):
        tune.check_target(out)
        tune.write_tuned_config(out, reading.load(str(own)), {"learning_rate": 1e-5})
    assert reading.load(out) == reading.load(str(own), ["train.learning_rate=1e-5"])
    with pytest.raises(InputError, match="already exists"):
        tune.check_target(str(own))


def test_trials_never_read_the_gates_held_out_images(tmp_path):
    np.save(tmp_path / "images.npy", fashion()[0][:300])
    dataset = prepare(
        DataSettings(path=f"{tmp_path}/images.npy"), BeamSettings(), f"{tmp_path}/data"
    )
    for shard in dataset.shards(HELD_OUT):
        (tmp_path / shard).unlink()
    yardstick, looks = Yardstick(dataset, GateSettings()), []
    assert not {row.name for row in yardstick.scored_rows} & {
        row.name for row in yardstick.training_rows
    }
    distance = yardstick.run(tiny(steps=None, minutes=0.01), 2, lambda *look: looks.append(look))
    assert 0 < distance == looks[1][1] < math.inf
    assert 0.3 <= looks[0][0] <= looks[1][0]


@pytest.mark.slow
def test_the_command_writes_a_config_that_loads(tmp_path):
    np.save(tmp_path / "images.npy", fashion()[0][:500])
    result = wgan_json("tune", "images.npy", "--minutes=0.4", "--trial-seconds=1", cwd=tmp_path)
    tuned = reading.load(str(tmp_path / result["config"]))
    assert tuned.train.learning_rate == result["settings"]["learning_rate"]
