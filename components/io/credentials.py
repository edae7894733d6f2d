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
_REFERENCES = r"(?:\$\{\w+\})+"
# A URL's password, or the whole value of a key.
_GIVEN_BY_REFERENCE = re.compile(
    rf"(?<=://)(?:[^\s/@:]*:)?{_REFERENCES}@"
    rf"""|[\w.-]+["']?\s*[=:]\s*(?:(["'])(?:Bearer )?{_REFERENCES}\1|{_REFERENCES}(?=[,;&}}]|$))"""
)
_HELD = "WGAN_SECRET_"


def in_url(text: str) -> bool:
    """Returns whether the text holds a URL with a credential in it."""
    return "://" in text and bool(_IN_URL.search(text))


def redacted(text: str) -> str:
    """Returns the text without the credentials in its URLs, or any that `by_reference` has met."""
    held = (one for name, one in os.environ.items() if name.startswith(_HELD) and len(one) > 3)
    for secret in sorted(held, key=len, reverse=True):  # one may be part of another
        text = text.replace(secret, HIDDEN)
    return _IN_URL.sub(HIDDEN, text) if "://" in text else text


def secret_flags(args: Sequence[str]) -> list[str]:
    """Returns the command-line options whose values are spelled out, and may be secret."""
    return [flag for flag, _, _, is_secret in _values(args) if is_secret]


def hidden(args: Sequence[str], mask: Callable[[str], str] = lambda _: HIDDEN) -> list[str]:
    """Returns the arguments with each secret value replaced by what `mask` gives for its option."""
    return [
        start + (mask(flag) if secret else value) for flag, start, value, secret in _values(args)
    ]


def by_reference(args: Sequence[str]) -> list[str]:
    """Moves each secret to this process's environment, and puts `${NAME}` in its place."""
    referred = []
    for place, (flag, start, value, is_secret) in enumerate(_values(args)):
        # Named for the other arguments, since even a hash of a short secret would give it away.
        name = _HELD + hashlib.sha256(repr([place, flag, hidden(args)]).encode()).hexdigest()[:8]
        if is_secret:
            os.environ[name] = value
        referred.append(f"{start}${{{name}}}" if is_secret else start + value)
    return referred


def resolved(args: Sequence[str]) -> list[str]:
    """Returns the arguments with each `${NAME}` filled in from the environment."""

    def value(reference: re.Match[str]) -> str:
        if (name := reference[1]) not in os.environ:
            raise InputError(
                f"beam.args uses ${{{name}}}, which is not set. Set that variable, or on Kubeflow "
                "add it to kubeflow.secret."
            )
        # What `by_reference` has moved may hold references of its own.
        found = _REFERENCE.sub(value, os.environ[name]) if name.startswith(_HELD) else None
        os.environ[f"{_HELD}OF_{name}"] = found or os.environ[name]  # for `redacted`
        return found or os.environ[name]

    return [_REFERENCE.sub(value, arg) for arg in args]


def scrubbed(stored: Any) -> Any:
    """Returns a copy of JSON values, such as a config or a manifest, with credentials hidden."""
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
        yield flag, start, value, _is_spelled_out(flag, value)


def _is_spelled_out(flag: str, value: str) -> bool:
    """Whether some secret in it is more than a `${NAME}`."""
    if value in ("", HIDDEN) or re.fullmatch(_REFERENCES, value):
        return False
    rest = _GIVEN_BY_REFERENCE.sub("", value)
    # A value may itself name a secret, as JSON or KEY=VALUE does. A path names none.
    names = " ".join([flag, *re.findall(r"[\w.-]+(?=[\"']?\s*[=:](?!//))", rest)])
    return bool(_SECRET_WORD.search(names)) or in_url(rest)
