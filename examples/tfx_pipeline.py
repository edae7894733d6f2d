"""Our components between TFX's own: python examples/tfx_pipeline.py RECORDS OUT [STEPS]

RECORDS is a folder of TFRecords of tf.Example, each with an encoded `image` and perhaps a `label`.
A blessed generator is pushed to OUT/serving, and the next run must be no worse than it.
"""

import os
import sys

# Before TFX, which loads TensorFlow: this import chooses Keras 2.
from components import GanEvaluator, ImageTransform, Trainer
from components.settings import DataSettings, GateSettings
from trainer.settings import TrainSettings

# isort: split
from tfx import v1 as tfx


def build(
    data: DataSettings, train: TrainSettings, gate: GateSettings, out: str
) -> tfx.dsl.Pipeline:
    records = tfx.components.ImportExampleGen(input_base=data.path)
    transform = ImageTransform(examples=records.outputs["examples"], data=data)
    examples = transform.outputs["transformed_examples"]
    trainer = Trainer(examples=examples, train=train, runs_folder=f"{out}/training")
    last_blessed = tfx.dsl.Resolver(
        strategy_class=tfx.dsl.experimental.LatestBlessedModelStrategy,
        model=tfx.dsl.Channel(type=tfx.types.standard_artifacts.Model),
        model_blessing=tfx.dsl.Channel(type=tfx.types.standard_artifacts.ModelBlessing),
    ).with_id("LastBlessed")
    evaluator = GanEvaluator(
        examples=examples,
        model=trainer.outputs["model"],
        baseline_model=last_blessed.outputs["model"],
        gate=gate,
        cache_folder=f"{out}/cache",
    )
    pusher = tfx.components.Pusher(
        model=trainer.outputs["model"],
        model_blessing=evaluator.outputs["blessing"],
        push_destination=tfx.proto.PushDestination(
            filesystem=tfx.proto.PushDestination.Filesystem(base_directory=f"{out}/serving")
        ),
    )
    return tfx.dsl.Pipeline(
        pipeline_name="mixed",
        pipeline_root=f"{out}/artifacts",
        components=[records, transform, trainer, last_blessed, evaluator, pusher],
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(
            f"{out}/metadata.sqlite"
        ),
        enable_cache=True,
    )


def main(records: str, out: str, steps: str = "1500") -> None:
    pipeline = build(
        DataSettings(path=os.path.abspath(records)),
        TrainSettings(steps=int(steps), batch_size=32),
        GateSettings(extractor="resnet18", samples=500),
        os.path.abspath(out),
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)
    versions = sorted(os.listdir(f"{out}/serving")) if os.path.isdir(f"{out}/serving") else []
    print(f"Versions in {out}/serving: {', '.join(versions) or 'none'}")
    print(f"The verdicts are in {out}/artifacts/GanEvaluator/blessing.")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
