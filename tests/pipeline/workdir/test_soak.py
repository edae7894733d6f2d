"""Many tiny nights in one home, each with a random fault. docs/files.md gives the counts."""

import contextlib
import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from pipeline.workdir import retention
from pipeline.workdir.layout import Workdir
from tests import nights
from tests.support import encoded, fashion, write_images

pytestmark = pytest.mark.slow

BLOCKING_LIMIT = 1e-3
FAULTS = {"killed": 6, "full disk": 4, "data changes": 3, "truncated": 9, "zeroed": 9, "deleted": 9}
# Where a damaged file is drawn from: in each, among the files of the newest folder.
PLACES = [
    "metadata.sqlite",
    "*.json",
    "cache/features-*.safetensors",
    "cache/decoded/*",
    "artifacts/shop/ImageIngest/examples/*",
    "artifacts/shop/ImageTransform/transformed_examples/*",
    "artifacts/shop/Trainer/model/*",
    "artifacts/shop/Report/report/*",
    "training/shop/*/checkpoint.safetensors",
    "training/shop/*",
    "serving/shop/[0-9]*",
    "serving/shop/runs/*",
    ".",
]


def keep_little():
    """So that a few nights reach every limit."""
    from components.evaluator import feature_cache
    from components.registry import retention as in_serving
    from components.training import folders
    from pipeline.workdir import lineage

    retention.KEPT.update({kind: min(count, 2) for kind, count in retention.KEPT.items()})
    folders.KEPT, in_serving.KEPT_RUNS = 2, 4
    lineage.MOST_BYTES, feature_cache._MOST_BYTES = 800_000, 400_000


@pytest.fixture
def disk(tmp_path):
    """A small file system of its own, where one can be mounted."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    is_mounted = shutil.which("mount") and not subprocess.run(mount, capture_output=True).returncode
    yield folder
    if is_mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Home:
    def __init__(self, path, disk, seed):
        self.path, self.disk, self.work = path, disk, disk / "work"
        self.serving = self.work / "serving/shop"
        self.chance, self.counts = random.Random(seed), Counter()
        self.images, self.limit, self.seconds = 300, 1e6, 0
        images, labels = fashion()
        write_images(path / "images", images[: self.images], labels)
        (path / "shop.yaml").write_text(nights.TINY)
        self.foreign = {file: file.read_bytes() for file in (path / "images").rglob("*.png")}
        self.distances, self.accepted = {}, []

    def add_foreign(self, path, content=b"mine"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        self.foreign[path] = content

    def add_image(self):
        images, labels = fashion()
        name = f"images/{labels[self.images]}/{self.images:05d}.png"
        self.add_foreign(self.path / name, encoded(images[self.images]))
        self.images += 1

    def start(self, limit=None):
        arguments = ["--json", "--workdir", self.work, f"--set=gate.max_fid={limit or self.limit}"]
        arguments += self.accepted
        return nights.Night("run", "shop.yaml", *arguments, cwd=self.path, before=keep_little)

    def clean_night(self):
        started = time.monotonic()
        done = self.start().outcome()
        self.counts["runs"] += 1
        newest = self.newest_version()
        if done.returncode == 1 and f"{newest} is damaged" in done.json["error"]:
            self.counts["named a version that cannot be made again"] += 1
            self.foreign = {f: c for f, c in self.foreign.items() if newest not in f.parents}
            shutil.rmtree(newest)  # as the message advises
            return self.clean_night()
        advice = f"gate.accept_data_change={newest.name}"
        if done.returncode == 3 and self.accepted != [f"--set={advice}"]:
            # Earlier data's statistics cannot be made again, so only their loss may block.
            assert f"{newest}/assets.extra/data_statistics.pb is damaged and no" in done.stderr
            assert done.json["checks"][0]["message"].endswith(f"To go on, set {advice}.")
            self.counts["named statistics that cannot be made again"] += 1
            self.accepted = [f"--set={advice}"]
            return self.clean_night()
        assert done.returncode == 0, done.stderr + done.stdout
        result = done.json
        assert result["data"]["used"] == self.images
        # Damage never changes a verdict: one model on one data set has one distance.
        distance = result["metrics"]["frechet"]
        known = self.distances.setdefault(result["training"]["run_key"], distance)
        assert distance == pytest.approx(known, rel=1e-3)
        if result["pushed_version"]:
            self.seconds = time.monotonic() - started
        self.check()
        return result

    def newest_version(self):
        """The one that TensorFlow Serving would load."""
        graphs = self.serving.glob("[0-9]*/assets.extra")
        return max((path.parent for path in graphs), key=lambda path: int(path.name))

    def check(self):
        version = self.newest_version()
        manifest = json.loads((version / "assets.extra/manifest.json").read_text())
        assert manifest["verdict"] == "blessed"
        assert manifest["config"]["gate"]["max_fid"] != BLOCKING_LIMIT
        for name, sha in manifest["files"].items():
            if not name.startswith("assets.extra/"):  # which serving does not read
                assert hashlib.sha256((version / name).read_bytes()).hexdigest() == sha, name
        assert [
            path for path, content in self.foreign.items() if path.read_bytes() != content
        ] == []

    def ours(self, place="."):
        """Our files in the match of that pattern which was written last."""

        def within(found):
            files = [found] if found.is_file() else sorted(found.rglob("*"))
            return [file for file in files if file.is_file() and file not in self.foreign]

        matches = [self.work] if place == "." else self.work.glob(place)
        return max(filter(None, map(within, matches)), key=lambda f: max(map(os.path.getmtime, f)))

    def faulty_night(self, fault):
        """A night that would have trained, and one time in three been blocked."""
        self.add_image()
        limit = self.chance.choice([None, None, BLOCKING_LIMIT])
        moment = self.chance.random()
        with contextlib.ExitStack() as stack:
            if fault == "full disk":
                stack.enter_context(self.full_but_for(int(moment**2 * 1_500_000)))
            night = self.start(limit)
            if fault == "killed":
                night.process.join(0.2 + moment * self.seconds)
                if night.process.is_alive():
                    os.killpg(night.process.pid, signal.SIGKILL)
            if fault == "data changes":
                time.sleep(moment * 0.1 * self.seconds)  # ingest comes first
                os.rename(self.path / "images/bag", self.path / "away")
                stack.callback(os.rename, self.path / "away", self.path / "images/bag")
            done = night.outcome()
        self.counts["runs"] += 1
        if done.returncode != -signal.SIGKILL:
            assert done.json.keys() & {"verdict", "error"}, done.stderr
            assert "Traceback" not in done.stderr
        self.check()
        if fault == "killed" and done.returncode != -signal.SIGKILL:  # it was over too soon
            self.seconds /= 2
            return self.faulty_night(fault)
        return done.returncode, done.stdout and done.json.get("error", "")

    @contextlib.contextmanager
    def full_but_for(self, size):
        ballast = self.disk / "ballast"
        ballast.write_bytes(bytes(max(0, shutil.disk_usage(self.disk).free - size)))
        yield
        ballast.unlink()

    def damage(self, fault, place):
        file = self.chance.choice([file for file in self.ours(place) if file.stat().st_size])
        content = file.read_bytes()
        cut = self.chance.randrange(len(content))
        if fault == "deleted":
            file.unlink()
        else:
            file.write_bytes(content[:cut] + bytes(len(content) - cut) * (fault == "zeroed"))
        if not place.startswith(("artifacts/shop/Trainer", "artifacts/shop/Report", "serving")):
            self.limit -= 1  # or the night would only repeat the last, and read little
        return file.relative_to(self.work)


def test_every_night_keeps_serving_and_foreign_files_whole_and_the_next_heals(tmp_path, disk):
    home = Home(tmp_path, disk, seed=int(os.environ.get("SOAK_SEED", 0)))
    for name in ("notes.txt", "training/shop/0/1.png", "logs/mine.log", "serving/shop/README"):
        home.add_foreign(home.work / name)
    home.clean_night()
    faults = [*Counter(FAULTS).elements()]
    if not os.path.ismount(disk):
        faults = ["killed" if fault == "full disk" else fault for fault in faults]
    home.chance.shuffle(faults)
    places, sizes = 3 * home.chance.sample(PLACES, len(PLACES)), []
    failures = []
    for number, fault in enumerate(faults, 1):
        try:
            if fault in ("truncated", "zeroed", "deleted"):
                what = home.damage(fault, places.pop())
            else:
                what = home.faulty_night(fault)
            print(f"night {number}: {fault}, {what}", flush=True)
            result = home.clean_night()
            print(f"  then version {result['pushed_version']}, {result['warnings']}", flush=True)
        except AssertionError as error:  # a run takes too long to learn of only one
            failures.append(f"night {number}: {error}")
            print(failures[-1], flush=True)
        home.counts[fault] += 1
        folder = home.chance.choice(home.ours()).parent
        home.add_foreign(folder / f"holiday-{number}.png")
        files = [file for file in home.ours() if file.suffix != ".damaged"]
        assert len(home.ours()) - len(files) <= 2  # they come and go, in all sizes
        sizes.append((sum(file.stat().st_size for file in files), len(files)))
    print(dict(home.counts), sizes)
    assert failures == []

    for measure in zip(*sizes, strict=True):  # bytes, then files
        assert max(measure[25:]) < 1.15 * max(measure[:25])
    # With nothing to be kept, nothing is left: so no file that a night wrote escapes retention.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retention, "KEPT", dict.fromkeys(retention.KEPT, 0))
        patch.setattr(retention, "_UNWATCHED_SECONDS", 0)
        retention.clean(Workdir(str(home.work)))
    left = {str(file.relative_to(home.work)) for file in home.ours()}
    lasting = ("serving/", "metadata.", "wgan-workdir.json", ".lock")
    assert {name for name in left if not name.startswith(lasting)} == set()
    home.check()


def test_statistics_that_are_lost_for_good_block_until_the_advice_is_followed(tmp_path, disk):
    home = Home(tmp_path, disk, seed=0)
    first = home.clean_night()
    for model in (first["model"], first["candidate"]):
        os.truncate(f"{model}/assets.extra/data_statistics.pb", 10)
    home.add_image()
    assert home.clean_night()["pushed_version"] == 2
    assert home.counts["named statistics that cannot be made again"] == 1
    home.add_image()
    assert home.clean_night()["checks"][0]["status"] == "passed"
