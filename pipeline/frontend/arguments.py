"""The types of the Python API's arguments, which pydantic checks."""

import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ParamSpec, TypeVar

import pydantic
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, PlainValidator, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from trainer.common.errors import InputError
from trainer.settings import Integer

P = ParamSpec("P")
T = TypeVar("T")

WORKDIR = "wgan-work"


def should_be(words: str) -> WrapValidator:
    """Returns a validator that replaces all of a type's errors with "should be `words`"."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("should_be", "should be {words}", {"words": words}) from None

    return WrapValidator(validate)


def checked_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """Wraps a function to raise InputError for an argument that lacks its annotated type."""
    validated, signature = pydantic.validate_call(function), inspect.signature(function)

    @functools.wraps(function)
    def call(*positional: P.args, **named: P.kwargs) -> T:
        arguments = signature.bind(*positional, **named).arguments
        try:
            return validated(**arguments)  # type: ignore[call-arg]
        except ValidationError as error:
            problem = error.errors()[0]
            if error.title != function.__name__:  # it is not about an argument
                raise
            name, wanted = problem["loc"][0], problem["msg"].removeprefix("Input ")
            raise InputError(
                f"{name} is {reprlib.repr(arguments[str(name)])}, but {wanted}."
            ) from None

    return call


def _expanded(path: str | os.PathLike[str]) -> str:
    if "\0" in (text := os.fsdecode(path)):
        raise ValueError
    return os.path.expanduser(text)


def _expanded_if_path(value: Any) -> Any:
    is_path = isinstance(value, str | os.PathLike)
    return _expanded(value) if is_path else dict(value) if isinstance(value, Mapping) else value


String = Annotated[str, Field(strict=True), should_be("text")]
Count = Annotated[Integer, Field(ge=1), should_be("a whole number of at least 1")]
Path = Annotated[str | os.PathLike[str], AfterValidator(_expanded), should_be("a path")]
Settings = Annotated[Mapping[str, Any], should_be('a dict, such as {"train.minutes": 30}')]
ConfigSource = Annotated[Path | dict[str, Any], should_be("a path or a dict")]
# Arrays are checked as they are written out, in `arrays`.
Images = Annotated[
    str | os.PathLike[str] | ArrayLike | Mapping[str, Any],
    PlainValidator(_expanded_if_path),
    should_be("a path"),
]
