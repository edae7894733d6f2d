"""What our components share: a typed constructor of their own, over TFX's `@component`."""

from collections.abc import Callable
from typing import Any

from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import Channel

from components.io import credentials
from components.settings import BeamSettings
from trainer.settings import Section

# As a parameter, it keeps a step out of TFX's cache.
THIS_RUN = RuntimeParameter(PIPELINE_RUN_ID_PARAMETER_NAME, str)


def parsed(kind: type[Section], settings: Any) -> Any:
    """Returns JSON, a dict or a section as validated settings of that kind.

    Anything else stays as it is: TFX takes a runtime parameter, and refuses the rest.
    """
    if isinstance(settings, str):
        return kind.model_validate_json(settings)
    return kind.model_validate(settings) if isinstance(settings, Section | dict) else settings


def encoded(kind: type[Section], settings: Any, **fields: Any) -> Any:
    """Returns the settings as JSON, which is part of a step's cache key.

    `include` or `exclude` picks the fields that the step uses.
    """
    section = parsed(kind, settings)
    if isinstance(section, BeamSettings):  # ML Metadata stores every parameter
        section = BeamSettings(args=tuple(credentials.by_reference(section.args)))
    return section.model_dump_json(**fields) if isinstance(section, Section) else section


class Step(BaseComponent):
    """The base of a TFX component that runs a function and has a typed constructor of its own.

    Write `class Name(Step, runs=function)`, with a function as TFX's `@component` takes it.
    """

    def __init_subclass__(cls, runs: Callable[..., None] | None = None) -> None:
        if runs:
            made = component(runs)
            cls.SPEC_CLASS, cls.EXECUTOR_SPEC = made.SPEC_CLASS, made.EXECUTOR_SPEC
            cls.test_call = staticmethod(runs)

    def __init__(self, **arguments: Any) -> None:
        given = {key: value for key, value in arguments.items() if value is not None}
        outputs = {key: Channel(type=one.type) for key, one in self.SPEC_CLASS.OUTPUTS.items()}
        super().__init__(self.SPEC_CLASS(**given, **outputs))
