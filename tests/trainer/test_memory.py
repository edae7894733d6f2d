import pytest
import tensorflow as tf

from tests.support import tiny
from tests.trainer.rig import small_data
from trainer import loop
from trainer.common.errors import InputError
from trainer.loop import memory
from trainer.settings import TrainSettings


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"batch_size": 65_536}, r"train.batch_size \(65536\) needs at least .* Try \d+ or less"),
        ({"width": 512}, r"train.width \(512\) gives over"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_before_it_starts(tmp_path, monkeypatch, changes, words):
    monkeypatch.setattr(memory, "capacity", lambda: 16 * 10**9)
    with pytest.raises(InputError, match=words):
        loop.train(small_data(shape=(64, 64, 3)), TrainSettings(**changes), tmp_path)
    assert not list(tmp_path.iterdir())


def test_running_out_all_the_same_names_the_settings():
    with (
        pytest.raises(InputError, match=r"train.batch_size \(8\)"),
        memory.naming_the_settings(tiny()),
    ):
        tf.random.uniform([2**24, 2**24])
