"""Starts Beam pipelines from `beam.args`.

TFX's own `beam_pipeline_args` is not used: given any argument, it builds a source package of all
of TFX before every step.
"""

import contextlib
import logging
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, PortableOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms import environments

from components.io import credentials
from components.settings import BeamSettings
from trainer.common.errors import WganError
from trainer.devices import tpu_host

Job = TypeVar("Job")

_NEVER_MS = 10**9
_LONGEST_JOB_SECONDS = 7 * 24 * 3600


def _redact(record: logging.LogRecord) -> bool:
    record.msg, record.args = credentials.redacted(record.getMessage()), ()
    return True


# Beam quotes the options that it does not know.
logging.getLogger(PipelineOptions.__module__).addFilter(_redact)


@contextlib.contextmanager
def new_pipeline(settings: BeamSettings) -> Iterator[beam.Pipeline]:
    """Yields a Beam pipeline built from `beam.args`, and runs it when the block ends."""
    options = PipelineOptions(credentials.resolved(credentials.by_reference(settings.args)))
    runner = options.get_all_options().get("runner") or "DirectRunner"
    # In newer Beam, DirectRunner means Prism, a binary that it downloads at run time.
    is_direct = runner.lower() in ("directrunner", "direct")
    if not is_direct:
        _allow_long_jobs(options.view_as(PortableOptions), settings)
    with (
        tpu_host.hidden_from_children(),
        beam.Pipeline(_local_runner(options) if is_direct else None, options) as pipeline,
    ):
        yield pipeline


def _allow_long_jobs(portable: PortableOptions, settings: BeamSettings) -> None:
    """Beam has one timeout for reaching a job server and for hearing from a job until it ends."""
    if any(
        arg.startswith(("--job_server_timeout", "--job-server-timeout")) for arg in settings.args
    ):
        return
    if portable.job_endpoint and portable.job_endpoint != "embed":
        with grpc.insecure_channel(portable.job_endpoint) as channel:
            try:
                grpc.channel_ready_future(channel).result(portable.job_server_timeout)
            except grpc.FutureTimeoutError:
                raise WganError(
                    f"No Beam job server answers at {portable.job_endpoint}. Start it, or correct "
                    "--job_endpoint in beam.args."
                ) from None
    portable.job_server_timeout = _LONGEST_JOB_SECONDS


def _local_runner(options: PipelineOptions) -> FnApiRunner:
    direct = options.view_as(DirectOptions)
    if direct.direct_running_mode != "multi_threading":
        return FnApiRunner()
    # Beam's own worker threads flush their output every second, even halfway through an element.
    direct.direct_running_mode = "threads of our own"  # or it would put those back
    return FnApiRunner(
        environments.EmbeddedPythonGrpcEnvironment(
            data_buffer_time_limit_ms=_NEVER_MS,
            capabilities=environments.python_sdk_capabilities(),
        )
    )


def run_each(
    settings: BeamSettings, name: str, work: Callable[[Job], None], jobs: Sequence[Job]
) -> None:
    """Runs `work` on each job on Beam's workers.

    Each job writes its own files, so a retry does no harm.
    """
    if jobs:
        # They travel in the pipeline's own description, whose pickler is slow and copies it often.
        packed = [zlib.compress(pickle.dumps(job), 1) for job in jobs]
        with new_pipeline(settings) as pipeline:
            each = beam.Map(_unpack_and_run, work)
            _ = pipeline | f"List{name}" >> beam.Create(packed) | name >> each


def _unpack_and_run(packed: bytes, work: Any) -> None:  # Beam cannot check a Callable
    work(pickle.loads(zlib.decompress(packed)))


class Sum(beam.CombineFn):
    """Adds up values that have a `+` but no zero."""

    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, value: Any) -> Any:
        return value if total is None else total if value is None else total + value

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        merged = None
        for total in totals:
            merged = self.add_input(merged, total)
        return merged

    def extract_output(self, total: Any) -> Any:
        return total


def over_jobs(pipeline: Any, name: str, jobs: list[Any], work: Any, *sides: Any) -> Any:
    """Runs `work` on each job, and returns a PCollection of what it yields, summed by key."""
    found = pipeline | f"List{name}" >> beam.Create(jobs) | name >> beam.FlatMap(work, *sides)
    return found | f"Sum{name}" >> beam.CombinePerKey(Sum())
