"""The components in a pipeline that is not ours."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

from components import GanEvaluator, GatedPusher, ImageIngest, ImageTransform, Trainer
from components.ingest.ingest import ingest_data
from components.io import model_folder
from components.settings import BeamSettings, DataSettings, GateSettings
from components.transform.dataset import Dataset
from components.verdict import Verdict
from pipeline import graph
from pipeline.config import Config
from tests.support import ROOT, encoded, failed, fashion, statuses, tiny, write_images
from trainer.common.errors import InputError

EXAMPLE = ROOT / "examples/tfx_pipeline.py"
DATA = DataSettings(path="images")
# So short a run has no chance under the default limits.
LENIENT = GateSettings(
    extractor="resnet18",
    samples=50,
    max_fid=900,
    skip=("realism", "artifacts", "coverage", "labels", "lipschitz", "second_opinion"),
)


@pytest.fixture
def records(tmp_path):
    (tmp_path / "records").mkdir()
    with tf.io.TFRecordWriter(str(tmp_path / "records/fashion.tfrecord")) as writer:
        for image, label in zip(*(some[:450] for some in fashion()), strict=True):
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(encoded(image))
            example.features.feature["label"].bytes_list.value.append(label.encode())
            writer.write(example.SerializeToString())
    return str(tmp_path / "records")


def outputs(out, name):
    return sorted(Path(out, "artifacts", name).iterdir(), key=lambda path: int(path.name))


def run(out, *components):
    metadata = sqlite_metadata_connection_config(f"{out}/mlmd.sqlite")
    pipeline = Pipeline(
        "own", f"{out}/artifacts", metadata, components=list(components), enable_cache=True
    )
    LocalDagRunner().run(pipeline)


def test_settings_alone_load_no_framework():
    script = "import components.settings, sys; print({'tensorflow', 'tfx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"set()"


def test_settings_are_typed_or_json_and_checked_at_once():
    forms = (DATA, DATA.model_dump_json(), {"path": "images"})
    assert len({ImageIngest(data=form).exec_properties["data"] for form in forms}) == 1
    with pytest.raises(ValueError, match="holdout"):
        ImageIngest(data='{"path": "images", "holdout": 3}')
    with pytest.raises(ValueError, match="instance of DataSettings"):
        ImageIngest(data=GateSettings())


def test_a_channel_that_a_step_does_not_take_is_refused():
    examples = ImageIngest(data=DATA).outputs["examples"]
    assert list(ImageTransform(examples=examples, data=DATA).outputs) == ["transformed_examples"]
    with pytest.raises(TypeError, match="schema"):
        Trainer(examples=examples, schema=examples)


@pytest.mark.parametrize(
    ("change", "steps"),
    [
        ({"data": {"path": "images", "holdout": 0.3}}, {"ImageTransform"}),
        ({"data": {"path": "images", "fit": "pad", "color": "gray"}}, {"ImageTransform"}),
        ({"data": {"path": "images", "size": 128}}, {"ImageIngest", "ImageTransform"}),
        ({"gate": {"max_fid": 3}}, {"GanEvaluator"}),
        ({"gate": {"max_drift": 0.5}}, {"DataCheck"}),
        ({"gate": {"max_latency_ms": 3}}, {"ServingCheck"}),
    ],
)
def test_a_setting_reaches_only_the_steps_that_use_it(change, steps):
    def parameters(tree):
        this_run = graph.Run({"code_version": "1", "run_id": "a"}, "root", "runs", "serving", "")
        nodes = graph.build(Config(**{"data": DATA} | tree), this_run).components
        return {node.id: node.exec_properties for node in nodes}

    before, after = parameters({}), parameters(change)
    del before["GatedPusher"]  # which may have to run the whole gate again
    assert {step for step in before if before[step] != after[step]} == steps


def test_ingest_is_given_the_settings_that_change_what_it_reads_and_no_others():
    def given(**settings):
        return ImageIngest(data=DataSettings(path="in", **settings)).exec_properties["data"]

    assert given(color="gray", fit="pad", labels="none", holdout=0.3) == given()
    assert len({given(), given(fit="tiles"), given(holdout="tests")}) == 3


def test_ingest_reads_no_setting_that_it_is_not_given(tmp_path):
    read = set()

    class Watched(DataSettings):
        def __getattribute__(self, name):
            # What the settings' own properties derive is the test above's concern.
            if sys._getframe(1).f_globals["__name__"] != DataSettings.__module__:
                read.add(name)
            return super().__getattribute__(name)

    path = write_images(tmp_path / "in", *(some[:20] for some in fashion()))
    given = json.loads(ImageIngest(data=DataSettings(path=path)).exec_properties["data"])
    ingest_data(Watched(path=path), BeamSettings(), str(tmp_path / "out"))
    assert {"path", "exclude"} <= read & DataSettings.model_fields.keys() <= given.keys()


def test_the_settings_that_ingest_is_not_given_change_none_of_its_files(tmp_path, without_beam):
    wide = [np.tile(image, (1, 2, 3)) + np.uint8([0, 1, 2]) for image in fashion()[0][:20]]
    path = write_images(tmp_path / "in", wide, fashion()[1][:20])

    def written(name, **settings):
        ingest_data(DataSettings(path=path, **settings), BeamSettings(), str(tmp_path / name))
        return model_folder.file_hashes(str(tmp_path / name))

    assert written("a", color="gray", fit="pad", labels="none", holdout=0.3) == written("b") != {}


@pytest.mark.slow
def test_a_stock_example_gen_feeds_ours_and_a_stock_pusher_obeys_the_blessing(records, tmp_path):
    build, out = runpy.run_path(str(EXAMPLE))["build"], tmp_path / "out"
    for gate in (LENIENT, LENIENT.model_copy(update={"max_fid": 1.0})):
        pipeline = build(DataSettings(path=records, size=16), tiny(steps=2), gate, str(out))
        LocalDagRunner().run(pipeline)

    (examples,) = outputs(out, "ImageTransform/transformed_examples")
    assert set(Dataset.load(str(examples)).labels) == set(fashion()[1])
    (model,) = outputs(out, "Trainer/model")  # a gate limit trains nothing again
    first, second = (Verdict.load(str(one)) for one in outputs(out, "GanEvaluator/blessing"))
    assert (first.blessed, failed(second.checks)) == (True, {"quality"})
    assert [statuses(one.checks)["baseline"] for one in (first, second)] == ["not_run", "passed"]
    (version,) = (out / "serving").iterdir()
    pushed, trained = (path / "saved_model.pb" for path in (version, model / "Format-Serving"))
    assert pushed.read_bytes() == trained.read_bytes()


@pytest.mark.slow
def test_the_five_components_alone_follow_the_data_and_push_again(tmp_path):
    data = DataSettings(path=str(tmp_path / "images"), size=16)
    for count in (450, 460):
        write_images(data.path, fashion()[0][:count])
        source = ImageIngest(data=data)
        transform = ImageTransform(examples=source.outputs["examples"], data=data)
        trainer = Trainer(examples=transform.outputs["transformed_examples"], train=tiny(steps=2))
        model = trainer.outputs["model"]
        gate = GanEvaluator(
            examples=transform.outputs["transformed_examples"], model=model, gate=LENIENT
        )
        pusher = GatedPusher(
            model=model,
            model_blessing=gate.outputs["blessing"],
            serving_folder=str(tmp_path / "serving"),
            provenance={"images": count},
        )
        run(tmp_path, source, transform, trainer, gate, pusher)
    manifest = json.loads((tmp_path / "serving/2/assets.extra/manifest.json").read_text())
    assert (manifest["images"], manifest["replaces"]) == (460, 1)
    assert statuses(manifest["checks"])["finite"] == "passed"


@pytest.mark.slow
def test_untransformed_examples_are_refused_by_their_cause(records, tmp_path):
    from tfx.components import ImportExampleGen  # takes seconds

    source = ImportExampleGen(input_base=records)
    with pytest.raises(InputError, match="not ImageTransform's output"):
        run(tmp_path, source, Trainer(examples=source.outputs["examples"]))
