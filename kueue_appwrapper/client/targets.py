"""Finds what a name or a selector stands for: single AppWrappers, or whole arrays."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import ARRAY_INDEX
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError, UsageError, in_plain_words
from kueue_appwrapper.diagnosis.wording import some
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.names import is_dns_label
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.kube.reviews import own_user

T = TypeVar("T")
R = TypeVar("R")
Report = Callable[[str], None]
_AT_ONCE = 12
_KINDS = ("appwrapper/", "array/")


def ignore(*given: object) -> None:
    """Do nothing. It is the default of every callback."""


class Target(NamedTuple):
    name: str
    wrappers: list[AppWrapper]
    selector: str = ""
    """What selects its AppWrappers, if there can be several."""
    is_array: bool = False

    def __str__(self) -> str:
        if self.is_array:
            return f"Array {self.name}"
        return f"The selection {self.name}" if self.selector else f"AppWrapper {self.name}"

    @property
    def namespace(self) -> str:
        return self.wrappers[0].metadata.namespace

    @property
    def representative(self) -> AppWrapper:
        """The first that has failed, or else the first that has not ended."""
        return min(self.wrappers, key=lambda w: (w.status.phase != Phase.FAILED, w.has_ended))


async def find_targets(
    client: ApiClient, namespace: str, names: Sequence[str], selector: str = ""
) -> list[Target]:
    """Return the targets. Raises unless all exist, so that a misspelt name changes nothing."""
    if bool(names) == bool(selector):
        raise UsageError("give the names of AppWrappers or arrays, or else a selector with -l")
    if not selector:
        return await for_each(dict.fromkeys(names), lambda name: _named(client, namespace, name))
    if not (selected := await select(client, namespace, selector)):
        raise ClientError(f"no AppWrapper in namespace {namespace} matches {selector}")
    return [Target(selector, selected, selector)]


async def with_own(client: ApiClient, selector: str) -> str:
    """Return the selector, narrowed to what the user has submitted."""
    # It is slow to import.
    from kueue_appwrapper.validation.defaults import author_labels

    name = author_labels(await own_user(client))[keys.USER_LABEL]
    return ",".join(filter(None, (selector, f"{keys.USER_LABEL}={name}")))


async def select(client: ApiClient, namespace: str, selector: str) -> list[AppWrapper]:
    found = await client.survey(APPWRAPPERS, read_wrapper, namespace, labels=selector)
    return _in_order(found)


def _in_order(found: Iterable[AppWrapper]) -> list[AppWrapper]:
    return sorted(
        found, key=lambda w: (w.array, ARRAY_INDEX.read(w.metadata.annotations) or 0, w.name)
    )


async def holders_of(
    client: ApiClient, namespace: str, name: str, view: Callable[[Manifest], T]
) -> tuple[Manifest | None, Sequence[T]]:
    """Return the AppWrapper that has this name, and the elements of the array that has it."""
    found = await client.get(APPWRAPPERS, namespace, name) if name else None
    if not is_dns_label(name):
        return found, []
    try:
        labels = f"{keys.ARRAY_LABEL}={name}"
        return found, await client.survey(APPWRAPPERS, view, namespace, labels=labels)
    except ApiError as refusal:
        if not (found and refusal.forbidden):
            raise
        return found, []


async def _named(client: ApiClient, namespace: str, name: str) -> Target:
    """An array goes before another array's element. `array/` or `appwrapper/` chooses one."""
    kind, _, name = name.rpartition("/") if name.startswith(_KINDS) else ("", "", name)
    found, elements = await holders_of(client, namespace, name, read_wrapper)
    wrapper = read_wrapper(found) if found and kind != "array" else None
    if elements and not (wrapper and kind == "appwrapper"):
        if wrapper and not wrapper.array:
            choice = f"say appwrapper/{name} or array/{name}"
            raise ClientError(f"{name} is the name of an AppWrapper and of an array: {choice}")
        return Target(name, _in_order(elements), f"{keys.ARRAY_LABEL}={name}", is_array=True)
    if wrapper:
        return Target(name, [wrapper])
    try:
        names = await client.survey(APPWRAPPERS, lambda w: w["metadata"]["name"], namespace)
    except ApiError as refusal:
        if not refusal.forbidden:
            raise
        names = []
    hint = f": did you mean {spelling}?" if (spelling := nearest(name, names)) else ""
    raise ClientError(f"there is no AppWrapper {name} in namespace {namespace}{hint}")


def lowest_first(elements: Sequence[T], limit: int | None) -> tuple[Sequence[T], Sequence[T]]:
    """Return two batches, so that the first elements get an array's slots in any race."""
    return elements[: limit or 0], elements[limit or 0 :]


async def for_all(
    items: Iterable[T],
    action: Callable[[T], Awaitable[R]],
    report: Callable[[R], None] = ignore,
) -> list[R]:
    """Work on the items as `for_each` does, but go on past one that is refused.

    `report` gets the others' results in their order. Then the refusals are raised together.
    """
    refusals: dict[str, None] = {}

    async def tried(item: T) -> list[R]:
        try:
            return [await action(item)]
        except ClientError as refusal:
            refusals[str(refusal)] = None
        except ApiError as refusal:
            if refusal.transient:
                raise
            refusals[in_plain_words(refusal)] = None
        return []

    results = [result for done in await for_each(items, tried) for result in done]
    for result in results:
        report(result)
    if refusals:
        raise ClientError(some(refusals))
    return results


async def for_each(
    items: Iterable[T], action: Callable[[T], Awaitable[R]], at_once: int = _AT_ONCE
) -> list[R]:
    """Work on a few items at a time, in their order. After an error, no further one is begun."""
    remaining, results = enumerate(items), dict[int, R]()
    errors: list[Exception] = []

    async def worker() -> None:
        for position, item in remaining:
            try:
                results[position] = await action(item)
            except Exception as problem:  # It is raised once the other workers have finished.
                errors.append(problem)
            if errors:
                return

    await asyncio.gather(*(worker() for _ in range(at_once)))
    if errors:
        raise errors[0]
    return [results[position] for position in sorted(results)]
