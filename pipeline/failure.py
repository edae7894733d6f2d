"""A local run that fails is recorded and told of, even if its process is killed outright."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from components.registry import failures
from components.registry.folder import ServingFolder
from pipeline import webhook
from trainer.common.errors import WganError

_KILLED = "Its process was killed, as when memory runs out. The log is in the work folder."
# It loads this package only if the pipe closes with no word, and so costs a sound run nothing.
_WATCHER = """
import json, sys
sys.path[:] = sys.argv[1:]
*runs, last = sys.stdin.read().split("\\n")
if not last:
    from pipeline import failure
    failure.killed(failure.Run(*json.loads(runs[-1])))
"""


class Run(NamedTuple):
    """Identifies a run, and where to report its failure."""

    name: str
    run_id: str
    webhook: str | None
    serving: str | None = None  # once it is known to be a safe place to write to


def report(run: Run, cause: str) -> None:
    """Records a failure in the serving folder, if that is known, and tells the webhook."""
    if run.serving:
        failures.save(ServingFolder(run.serving), run.run_id, cause)
    webhook.tell(run.webhook, webhook.failure(run.name, cause, run_id=run.run_id))


def killed(run: Run) -> None:
    """Reports that the run's process was killed. The watcher process calls this."""
    report(run, _KILLED)


@contextlib.contextmanager
def reported(
    run: Run, explain: Callable[[BaseException], WganError]
) -> Iterator[Callable[[ServingFolder], None]]:
    """Reports a failure of the enclosed block, even if this process is killed.

    Yields a function that takes the serving folder, in which a failure is then recorded too.
    """
    with subprocess.Popen(
        [sys.executable, "-c", _WATCHER, *sys.path],
        stdin=subprocess.PIPE,  # for the address, since anyone can read a process's arguments
        stdout=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # out of reach of a signal to the run's whole group
    ) as watcher:

        def record_in(serving: ServingFolder | None) -> None:
            nonlocal run
            run = run._replace(serving=serving.path if serving else None)
            print(json.dumps(run), file=watcher.stdin, flush=True)

        record_in(None)
        try:
            yield record_in
        except (Exception, KeyboardInterrupt) as error:
            explained = explain(error)
            report(run, str(explained))
            raise explained from None
        finally:
            watcher.communicate("ended")
