"""Checks the types of options that come from Python or from a file, and not from flags."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.wrap.flags import FILLED_IN, OptionError

T = TypeVar("T")
_STRICT = ConfigDict(strict=True, arbitrary_types_allowed=True)
_EXAMPLES = {
    "command": "a list, such as ['python', 'train.py']",
    "manifests": "a list of dictionaries",
    "volumes": "a list, such as ['data:/data']",
}


def arguments_of(options: Any) -> dict[str, Any]:
    """Return the type of each field that a caller may give."""
    return {each.name: each.type for each in fields(options) if each.metadata != FILLED_IN}


def arguments_in(options: Any) -> dict[str, Any]:
    """Return the arguments that would make this dataclass again."""
    return {name: getattr(options, name) for name in arguments_of(options)}


def checked(options: Callable[..., T], given: Mapping[str, object]) -> T:
    """Return the dataclass `options` with these fields, of which None leaves the default."""
    types = arguments_of(options)
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if name not in types:
            hint = f": did you mean {near}?" if (near := nearest(name, types)) else ""
            raise OptionError(name, f"there is no such option{hint}")
        try:
            TypeAdapter(types[name], config=_STRICT).validate_python(value)
        except ValidationError:
            # The value is not quoted, because it may be a secret.
            expected = _EXAMPLES.get(name) or _in_words(types[name])
            raise OptionError(name, f"expected {expected}, not {type(value).__name__}") from None
    return options(**given)


def _in_words(annotation: Any) -> str:
    kind = annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation
    choices = get_args(kind) if "Union" in repr(get_origin(kind)) else (kind,)
    names = ((get_origin(each) or each).__name__ for each in choices if each is not type(None))
    return " or ".join(names)
