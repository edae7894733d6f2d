"""What the compiled tasks call, in the image that the package names."""

import contextlib
import json
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from components.io import credentials, storage
from pipeline.config import reading
from pipeline.config.kubeflow import GOOGLE_KEY, SECRET_FOLDER
from pipeline.kubeflow import handoff, outcome
from pipeline.workdir.layout import new_run_id
from trainer.common import progress
from trainer.common.errors import InputError, WganError
from trainer.common.names import private, withheld

ERROR_FILE = "WGAN_ERROR_FILE"  # names where a step leaves its error for `notify`


@contextlib.contextmanager
def _task() -> Iterator[None]:
    os.environ.update(secret_variables(Path(SECRET_FOLDER)))
    handler = logging.StreamHandler()
    progress.LOGGER.addHandler(handler)
    try:
        yield
    except WganError as error:
        _note(str(error))
        print(_shown(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception as error:
        _note(f"{type(error).__name__}: {private(credentials.redacted(str(error))[:300])}")
        sys.exit(_shown(traceback.format_exc()))
    finally:
        progress.LOGGER.removeHandler(handler)


def _shown(text: str) -> str:
    return progress.escape_controls(credentials.redacted(text))


def _noted() -> dict[str, str]:
    with contextlib.suppress(Exception):
        return storage.read_versioned(os.environ[ERROR_FILE], 1)
    return {}


def _note(error: str, **run: str) -> None:
    """`plan` says whose note it is, and a step that fails adds why."""
    with contextlib.suppress(Exception):  # the store may be what has failed
        noted = (run or _noted()) | {"format": 1, "error": withheld(_shown(error))}
        storage.write_json(os.environ[ERROR_FILE], noted)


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
    may_repeat: bool,
) -> dict[str, str]:
    _note("", kubeflow_run=kubeflow_run, run_id=(run_id := new_run_id()))
    from pipeline.kubeflow import plan

    return plan.plan(config, data_path, overrides, kubeflow_run, run_id, may_repeat)


@_task()
def run_node(node: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
    """The mappings hold KFP's artifacts, of which only the path is trusted to have arrived."""
    from pipeline.kubeflow import nodes

    paths = [{name: one.path for name, one in some.items()} for some in (inputs, outputs)]
    nodes.run(node, *paths)


@_task()
def results(report: Any, metrics: Any, page: Any) -> str:
    return handoff.encode(outcome.results(report.path, metrics, page))


@_task()
def alert(verdict: str) -> None:
    if (told := json.loads(verdict))["verdict"] == "blocked":
        raise WganError(told["text"])


@_task()
def notify(config: str, overrides: Sequence[str], kubeflow_run: str) -> None:
    tree, noted = json.loads(config), _noted()
    try:
        own = reading.from_tree(tree, overrides, "")
    except InputError:  # `plan` has refused these overrides too
        own = reading.from_tree(tree, [], "")
    if noted.get("kubeflow_run") != kubeflow_run:  # `plan` never started; a retry keeps this id
        _note("", **(noted := {"kubeflow_run": kubeflow_run, "run_id": new_run_id()}))
    if warning := outcome.notify(own, kubeflow_run, noted["run_id"], noted.get("error", "")):
        sys.exit(warning)  # for a retry, and not as an error that would replace the run's own
