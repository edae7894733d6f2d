"""Stores a small sample of everything that a release writes.

Run it with that release's checkout on PYTHONPATH: `python make_fixtures.py ARCHIVE.tar.xz`.
"""

import json
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support import fashion, wgan_json, write_images
from tests.trainer import rig

CONFIG = """
name: shop
data: {{path: images, size: 16, holdout: 0.25}}
train: {{steps: 2, width: 4, latent_size: 8, batch_size: 8, conditional: true, flip: true}}
gate:
  extractor: resnet18
  samples: 50
  max_fid: 900
  tolerance: 900
  skip: [realism, coverage, lipschitz, convergence, artifacts, labels]
serving: {{path: serving}}
kubeflow: {{image: unused, volume: disk, mount: {home}}}
"""
STOPPED = ["--set=train.steps=200", "--set=train.checkpoint_seconds=0.01"]
ALONE = {"steps": 4, "steps_per_call": 1, "flip": True, "conditional": True}


def stop_a_run_in_training(home):
    before = set(home.glob("wgan-work/training/shop/*/checkpoint.safetensors"))
    run = subprocess.Popen([sys.executable, "-m", "wgan", "run", "shop.yaml", *STOPPED], cwd=home)
    while set(home.glob("wgan-work/training/shop/*/checkpoint.safetensors")) == before:
        time.sleep(0.01)
    run.terminate()
    assert run.wait() == 1


def fill(home):
    images, labels = fashion()
    write_images(home / "images", images[:300], labels)
    shutil.copy(next(home.glob("images/bag/*")), home / "images/bag/patient Planted.png")
    (home / "images/bag/Planted.jpg").write_bytes(b"")
    shutil.copy(next(home.glob("images/bag/0*")), home / "images/coat/Planted.png")  # a warning
    (home / "shop.yaml").write_text(CONFIG.format(home=home))
    runs = [wgan_json("run", "shop.yaml", f"--set=train.seed={n}", cwd=home) for n in (0, 1)]
    wgan_json("rollback", "--config=shop.yaml", cwd=home)
    for seed in (2, 3):
        flags = [f"--set=train.seed={seed}", "--set=serving.approval=true"]
        runs.append(wgan_json("run", "shop.yaml", *flags, cwd=home))
    wgan_json("reject", runs[2]["staged"], "--by=ada", "--config=shop.yaml", cwd=home)
    stop_a_run_in_training(home)
    wgan_json("sample", "--config=shop.yaml", "--out=samples", "-n", 2, "--label=bag", cwd=home)
    status = wgan_json("status", "--config=shop.yaml", cwd=home)
    facts = {"home": str(home), "runs": runs, "status": status, "alone": ALONE}
    (home / "facts.json").write_text(json.dumps(facts))

    rig.finish(rig.start_process(home / "stopped", ALONE, int(signal.SIGTERM), 3), code=1)
    rig.finish(rig.start_process(home / "finished", ALONE))
    for made_again in ("images", "finished/model"):
        shutil.rmtree(home / made_again)
    for log in home.glob("wgan-work/logs/*"):  # they name the machine's own paths
        log.write_text("")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wgan-released-") as folder:
        fill(Path(folder))
        with tarfile.open(sys.argv[1], "w:xz", preset=9) as archive:
            archive.add(folder, ".")
