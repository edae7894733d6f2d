import pytest

from trainer.common.errors import InputError
from trainer.devices import cluster, gpu_host, strategy


def test_a_gpu_that_tensorflow_cannot_use_stops_the_run(tmp_path, monkeypatch):
    def place(device):
        return strategy._place.__wrapped__(device, "auto", cluster.membership()).device

    monkeypatch.setattr(
        "tensorflow.config.list_physical_devices", lambda kind: [kind] * (kind == "CPU")
    )
    monkeypatch.setattr(strategy, "_cpus", lambda _: ["/CPU:0"])
    monkeypatch.setattr(gpu_host, "DEVICE_FILES", f"{tmp_path}/nvidia[0-9]*")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert place("auto") == "cpu"
    (tmp_path / "nvidia0").touch()
    with pytest.raises(InputError, match=r"cannot use it.*train\.device=cpu"):
        place("auto")
    assert place("cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert place("auto") == "cpu"
