"""Tells which text holds a credential, so that none is stored or shown."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from trainer.common.errors import InputError

HIDDEN = "***"
ADVICE = (
    "Give it in the environment, such as in AWS_SECRET_ACCESS_KEY or KFP_TOKEN, or on Kubeflow in "
    "kubeflow.secret"
)
_WORDS = (
    r"secret|passw|token|credential|signature|key(?![a-z])|(?<![a-z])(auth\w*|sig|sas|pwd)(?![a-z])"
)
_SECRET_WORD = re.compile(_WORDS, re.IGNORECASE)
# A URL's user and password, and a query that has a secret among its parameters.
_IN_URL = re.compile(
    rf"(?<=://)(?:[^\s/@]+|[^\s/@:]+:(?!\d+/)[^\s@]+)(?=@)"
    rf"|(?<=\?)(?=\S*?(?:{_WORDS})[\w-]*=)[^\s'\"]+",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_HELD = "WGAN_SECRET_"


def in_url(text: str) -> bool:
    return "://" in text and bool(_IN_URL.search(text))


def redacted(text: str) -> str:
    """Without the credentials in its URLs, or any that `by_reference` has met."""
    for name, secret in os.environ.items():
        if name.startswith(_HELD) and len(secret) > 3:
            text = text.replace(secret, HIDDEN)
    return _IN_URL.sub(HIDDEN, text) if "://" in text else text


def secret_flags(args: Sequence[str]) -> list[str]:
    """The command-line options whose values are spelled out, and may be secret."""
    return [flag for flag, _, _, is_secret in _values(args) if is_secret]


def hidden(args: Sequence[str], mask: Callable[[str], str] = lambda _: HIDDEN) -> list[str]:
    """`mask` gives what stands for an option's secret."""
    return [
        start + (mask(flag) if secret else value) for flag, start, value, secret in _values(args)
    ]


def by_reference(args: Sequence[str]) -> list[str]:
    """Each secret moves to this process's environment, and `${NAME}` takes its place."""
    referred = []
    for place, (flag, start, value, is_secret) in enumerate(_values(args)):
        # Named for the other arguments, since even a hash of a short secret would give it away.
        name = _HELD + hashlib.sha256(repr([place, flag, hidden(args)]).encode()).hexdigest()[:8]
        if is_secret:
            os.environ[name] = value
        referred.append(f"{start}${{{name}}}" if is_secret else start + value)
    return referred


def resolved(args: Sequence[str]) -> list[str]:
    """With each `${NAME}` taken from the environment."""

    def value(reference: re.Match[str]) -> str:
        if (name := reference[1]) not in os.environ:
            raise InputError(
                f"beam.args uses ${{{name}}}, which is not set. Set that variable, or on Kubeflow "
                "add it to kubeflow.secret."
            )
        os.environ[_HELD + name.removeprefix(_HELD)] = os.environ[name]  # for `redacted`
        return os.environ[name]

    return [_REFERENCE.sub(value, arg) for arg in args]


def scrubbed(stored: Any) -> Any:
    """A copy of JSON values, such as a config or a manifest, that is fit to be stored."""
    if isinstance(stored, dict):
        return {
            key: hidden(value) if key == "args" and _is_words(value) else scrubbed(value)
            for key, value in stored.items()
        }
    if isinstance(stored, list | tuple):
        return [scrubbed(value) for value in stored]
    return _IN_URL.sub(HIDDEN, stored) if isinstance(stored, str) and "://" in stored else stored


def _is_words(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)


def _values(args: Sequence[str]) -> Iterator[tuple[str, str, str, bool]]:
    """Each argument's option, its start (`--option=`), its value, and whether that is secret."""
    flag = ""
    for arg in args:
        start, value = "", arg
        if option := re.match(r"(--[\w.-]+)[= ]?", arg):
            flag, start, value = option[1], option[0], arg[option.end() :]
        # A value may itself name a secret, as JSON or KEY=VALUE does. A path names none.
        names = flag + " " + " ".join(re.findall(r"[\w.-]+(?=[\"']?\s*[=:](?!//))", value))
        is_suspect = bool(_SECRET_WORD.search(names)) or in_url(value)
        is_spelled_out = value not in ("", HIDDEN) and not _REFERENCE.search(value)
        yield flag, start, value, is_suspect and is_spelled_out
