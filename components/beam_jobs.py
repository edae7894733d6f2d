"""Starts Beam pipelines from `beam.args`.

TFX's own `beam_pipeline_args` is not used: given any argument, it builds a source package of all
of TFX before every step.
"""

import contextlib
import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from components.settings import BeamSettings
from trainer.devices import tpu_host

Job = TypeVar("Job")


@contextlib.contextmanager
def new_pipeline(settings: BeamSettings) -> Iterator[beam.Pipeline]:
    options = PipelineOptions(list(settings.args))
    runner = options.get_all_options().get("runner") or "DirectRunner"
    # In newer Beam, DirectRunner means Prism, a binary that it downloads at run time.
    is_direct = runner.lower() in ("directrunner", "direct")
    with (
        tpu_host.hidden_from_children(),
        beam.Pipeline(FnApiRunner() if is_direct else None, options) as pipeline,
    ):
        yield pipeline


def run_each(
    settings: BeamSettings, name: str, work: Callable[[Job], None], jobs: Sequence[Job]
) -> None:
    """Spreads jobs over Beam's workers. Each writes its own files, so a retry does no harm."""
    if jobs:
        # They travel in the pipeline's own description, whose pickler is slow and copies it often.
        packed = [zlib.compress(pickle.dumps(job), 1) for job in jobs]
        with new_pipeline(settings) as pipeline:
            each = beam.Map(_unpack_and_run, work)
            _ = pipeline | f"List{name}" >> beam.Create(packed) | name >> each


def _unpack_and_run(packed: bytes, work: Any) -> None:  # Beam cannot check a Callable
    work(pickle.loads(zlib.decompress(packed)))
