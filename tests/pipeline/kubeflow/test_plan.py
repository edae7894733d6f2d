import json

import pytest

from pipeline import start
from pipeline.kubeflow.plan import plan
from trainer.common.errors import InputError


def test_a_run_refuses_data_that_is_its_serving_folder(tmp_path, monkeypatch):
    (tmp_path / "digits/0").mkdir(parents=True)
    (tmp_path / "digits/0/1.png").write_bytes(b"an image")
    monkeypatch.setattr(start, "heal", lambda _: pytest.fail("healed before the check"))
    cluster = {"image": "wgan", "volume": "claim", "mount": str(tmp_path)}
    config = {"name": "digits", "data": {}, "serving": {"path": str(tmp_path)}, "kubeflow": cluster}
    with pytest.raises(InputError, match="overlap"):
        plan(json.dumps(config), f"{tmp_path}/digits", [], "run", "1", True)
