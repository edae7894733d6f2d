"""What the compiled tasks call. A package outlives a release, so these signatures must stay."""

import contextlib
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trainer import progress
from trainer.errors import InputError, WganError

SECRET_FOLDER = "/var/secrets/wgan"
GOOGLE_KEY = "key.json"


@contextlib.contextmanager
def _task() -> Iterator[None]:
    os.environ.update(secret_variables(Path(SECRET_FOLDER)))
    handler = logging.StreamHandler()
    progress.LOGGER.addHandler(handler)
    try:
        yield
    except WganError as error:
        print(progress.inert(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception:
        sys.exit(progress.inert(traceback.format_exc()))
    finally:
        progress.LOGGER.removeHandler(handler)


def secret_variables(folder: Path) -> dict[str, str]:
    """A mounted secret's keys as environment variables, and `key.json` as Google's credentials."""
    files = [path for path in folder.glob("*") if path.is_file()]
    variables = {path.name: path.read_text().strip() for path in files if path.name.isidentifier()}
    if folder / GOOGLE_KEY in files:
        variables["GOOGLE_APPLICATION_CREDENTIALS"] = str(folder / GOOGLE_KEY)
    return variables


@_task()
def plan(
    config: str,
    data_path: str,
    overrides: Sequence[str],
    kubeflow_run: str,
    may_repeat: bool = False,
) -> dict[str, str]:
    from pipeline.kubeflow import plan

    return plan.plan(config, data_path, overrides, kubeflow_run, may_repeat)


@_task()
def run_node(node: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
    """The mappings hold KFP's artifacts, of which only the path is trusted to have arrived."""
    from pipeline.kubeflow import executor

    paths = [{name: one.path for name, one in some.items()} for some in (inputs, outputs)]
    executor.run(node, *paths)


@_task()
def results(report: Any, metrics: Any, page: Any) -> str:
    from pipeline.kubeflow import outcome, parameters

    return parameters.encode(outcome.results(report.path, metrics, page))


@_task()
def alert(verdict: str, webhook: str, fail_when_blocked: bool) -> None:
    from pipeline.kubeflow import outcome

    outcome.alert(verdict, webhook, fail_when_blocked)
