"""What our components share: a constructor of their own, and TFX's usual names for their keys."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import Channel

from components import credentials
from components.settings import BeamSettings
from trainer.settings import Section

# As a parameter, it keeps a step out of TFX's cache.
THIS_RUN = RuntimeParameter(PIPELINE_RUN_ID_PARAMETER_NAME, str)


def encoded(kind: type[Section], settings: Any, **fields: Any) -> Any:
    """JSON of the fields that a step uses, which are its cache key: `include` or `exclude` some."""
    if isinstance(settings, str):
        settings = kind.model_validate_json(settings)
    if isinstance(settings, Section | dict):
        section = kind.model_validate(settings)
        if isinstance(section, BeamSettings):  # ML Metadata stores every parameter
            section = BeamSettings(args=tuple(credentials.by_reference(section.args)))
        return section.model_dump_json(**fields)
    return settings  # a runtime parameter; TFX refuses anything else


class Step(BaseComponent):
    """`class Name(Step, runs=function)`, with a function as TFX's `@component` takes it."""

    # TFX's usual name for a key, and ours. Compiled Kubeflow packages hold ours, so they must stay.
    USUAL_INPUTS: ClassVar[Mapping[str, str]] = {}
    USUAL_OUTPUTS: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls, runs: Callable[..., None] | None = None) -> None:
        if runs:
            made = component(runs)
            cls.SPEC_CLASS, cls.EXECUTOR_SPEC = made.SPEC_CLASS, made.EXECUTOR_SPEC
            cls.test_call = staticmethod(runs)

    def __init__(self, **arguments: Any) -> None:
        spec, name = self.SPEC_CLASS, type(self).__name__
        given: dict[str, Any] = {}
        for usual, value in arguments.items():
            key = self.USUAL_INPUTS.get(usual, usual)
            if key not in spec.INPUTS | spec.PARAMETERS:
                raise ValueError(f"{name} takes no {key}. Its inputs are {', '.join(spec.INPUTS)}.")
            if value is not None and given.setdefault(key, value) is not value:
                raise ValueError(f"{name} got {key} twice, under its two names.")
        outputs = {key: Channel(type=output.type) for key, output in spec.OUTPUTS.items()}
        super().__init__(spec(**given, **outputs))

    @property
    def outputs(self) -> dict[str, Channel]:
        return _Outputs(self.spec.outputs, self.USUAL_OUTPUTS)


class _Outputs(dict[str, Channel]):
    """Answers to the usual names but does not list them, or TFX would make each artifact twice."""

    def __init__(self, channels: Mapping[str, Channel], usual: Mapping[str, str]) -> None:
        super().__init__(channels)
        self._usual = {name: channels[key] for name, key in usual.items()}

    def __missing__(self, name: str) -> Channel:
        return self._usual[name]
