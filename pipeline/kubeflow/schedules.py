"""A model's one recurring run. KFP cannot update one, and lets any number share a name."""

import contextlib
from typing import Any

import kfp

from pipeline.config import cron
from pipeline.config.kubeflow import KubeflowSettings
from pipeline.kubeflow import api
from pipeline.kubeflow.api import Uploaded
from trainer.common.errors import WganError
from trainer.common.hashes import digest


class Schedules:
    """Lists, pauses and replaces the KFP recurring runs of one model."""

    def __init__(self, client: kfp.Client, settings: KubeflowSettings, name: str) -> None:
        self._client, self._settings, self._name = client, settings, name

    def summaries(self) -> list[dict[str, Any]]:
        return [
            {"id": one.recurring_run_id, "enabled": _is_enabled(one), "cron": _five_part(one)}
            for one in self._ours()
        ]

    def pause(self) -> None:
        for one in filter(_is_enabled, self._ours()):
            self._client.disable_recurring_run(one.recurring_run_id)

    def make_the_only(self, package: Uploaded) -> None:
        """Enables one recurring run of this package, and deletes the model's others.

        At no point are two enabled, whichever call fails.
        """
        settings, existing = self._settings, self._ours()
        experiment = api.experiment_id(self._client, settings)
        account, root = settings.service_account, settings.root
        content = digest([package, experiment, settings.schedule, account, root])
        description = f"{settings.schedule} (wgan-pipeline {content})"
        wanted = next((one for one in existing if one.description == description), None)
        others = [one for one in existing if one is not wanted]
        wanted = wanted or self._client.create_recurring_run(
            experiment,
            self._name,
            description,
            cron_expression=cron.for_kubeflow(str(settings.schedule)),
            max_concurrency=1,
            no_catchup=True,
            enabled=False,
            pipeline_root=root,
            service_account=account,
            **package._asdict(),
        )
        self._switch([one for one in others if _is_enabled(one)], wanted)
        for one in others:
            self._client.delete_recurring_run(one.recurring_run_id)

    def _switch(self, enabled: list[Any], wanted: Any) -> None:
        try:
            for one in enabled:
                self._client.disable_recurring_run(one.recurring_run_id)
            self._client.enable_recurring_run(wanted.recurring_run_id)
        except api.FAILURES as error:
            state = "The model may have no schedule enabled"
            with contextlib.suppress(*api.FAILURES):
                # A call that failed may still have been carried out, so look before undoing it.
                now = [one for one in self._ours() if _is_enabled(one)]
                if enabled and not now:
                    self._client.disable_recurring_run(wanted.recurring_run_id)
                    self._client.enable_recurring_run(enabled[0].recurring_run_id)
                if enabled or now:
                    state = "A schedule is still enabled, but the change is not complete"
            reason = api.explain(error, self._settings)
            raise WganError(f"{reason} {state}: run the command again.") from error

    def _ours(self) -> list[Any]:
        found = api.every(
            self._client.list_recurring_runs, "recurring_runs", namespace=self._settings.namespace
        )
        return [one for one in found if one.display_name == self._name]


def _is_enabled(recurring_run: Any) -> bool:
    return bool(recurring_run.status == "ENABLED")


def _five_part(recurring_run: Any) -> str | None:
    """As the user wrote it; None for one of the same name that was made elsewhere."""
    schedule, is_ours, _ = (recurring_run.description or "").partition(" (wgan-pipeline ")
    return schedule if is_ours else None
