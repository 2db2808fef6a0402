"""Creates the AppWrappers of a submission."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import ARRAY_LIMIT
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client import defaults, local
from kueue_appwrapper.client.attaching import Attacher
from kueue_appwrapper.client.errors import ClientError, in_plain_words, refuse_errors
from kueue_appwrapper.client.forecast import warn_of_obstacles
from kueue_appwrapper.client.gpus import device_classes, gpus_of_queue
from kueue_appwrapper.client.placement import enforces_restricted, flavor_spec
from kueue_appwrapper.client.targets import Report, Target, for_each, holders_of, lowest_first
from kueue_appwrapper.k8s.gpus import NVIDIA
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, share_texts, text_at
from kueue_appwrapper.k8s.names import is_dns_label
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.wrap.arrays import is_same_element
from kueue_appwrapper.wrap.submission import Prepared, Script, Submission, prepare

_SECONDS_TO_AWAIT_DELETION = 120
# A selector of this many names fits into any proxy's limit on URLs.
_NAMES_AT_ONCE = 100
# The webhook shares its requests among the elements that it checks at the same time.
_ELEMENTS_AT_ONCE = 48


def prepared(submission: Submission, namespace: str) -> Prepared:
    """Read what it takes from here, and return the AppWrappers to create. Raises OptionError."""
    submission = defaults.with_files(submission)
    found = local.read(submission, submission.script, submission.command)
    made = prepare(found.options, namespace, Script(found.script_text, found.sent_as))
    return made._replace(findings=found.findings + made.findings)


async def _for_this_cluster(client: ApiClient, namespace: str, prepared: Prepared) -> Prepared:
    """Prepare it again if the cluster asks more of its pods."""
    given = wanted = prepared.submission
    if given.flavor and given.flavor in (await device_classes(client) or ()):
        wanted = replace(wanted, offered_gpus=[given.flavor])
    elif given.gpu_count:
        queue = text_at(prepared.wrappers[0], "metadata", "labels", keys.QUEUE_LABEL)
        offered = await gpus_of_queue(client, namespace, queue, given.flavor)
        is_as_prepared = not offered or (offered[0] == NVIDIA and not given.manifests)
        wanted = wanted if is_as_prepared else replace(wanted, offered_gpus=offered)
    if given.flavor and given.flavor not in wanted.offered_gpus:
        wanted = replace(wanted, flavor_spec=await flavor_spec(client, given.flavor))
    if not given.manifests and await enforces_restricted(client, namespace):
        wanted = replace(wanted, restricted=True)
    if wanted is given:
        return prepared
    again = prepare(wanted, namespace, prepared.script)
    refuse_errors(again.findings)
    return again._replace(findings=prepared.findings)


async def create(client: ApiClient, prepared: Prepared, warn: Report) -> Target:
    """Create them, and return them as they were stored. An array gets only what it lacks."""
    namespace = text_at(prepared.wrappers[0], "metadata", "namespace") or client.login.namespace
    prepared = await _for_this_cluster(client, namespace, prepared)
    first, name = prepared.wrappers[0], prepared.name
    selector = f"{keys.ARRAY_LABEL}={name}"
    namesake, elements = await _lasting_holders(client, namespace, name, warn)
    taken = f"{name} exists already in namespace {namespace}: choose another name, or `rerun` it"
    stored = {element["metadata"]["name"]: element for element in elements}
    wanted = {text_at(wrapper, "metadata", "name"): wrapper for wrapper in prepared.wrappers}
    same = all(key in wanted and is_same_element(each, wanted[key]) for key, each in stored.items())
    missing = [wrapper for key, wrapper in wanted.items() if key not in stored]
    if missing and prepared.is_array and not same:
        raise ClientError(f"{taken}. To finish it, give the same command and flags as before")
    if namesake or not (same and missing):
        raise ClientError(taken)
    if prepared.is_array:
        await _refuse_names_of_arrays(client, namespace, wanted.keys() - stored.keys())
    listener, created = client.variant(), list[AppWrapper]()
    attacher = Attacher(
        client.variant(concurrency=_ELEMENTS_AT_ONCE), namespace, prepared.submission.attached
    )
    told = set(map(str, prepared.findings))
    listener.on_warning = lambda text: None if text in told else warn(text)

    async def create_one(wrapper: Manifest) -> None:
        wrapper["metadata"]["namespace"] = namespace
        made = (
            attacher.create_next(wrapper) if created else attacher.create_first(listener, wrapper)
        )
        created.append(read_wrapper(share_texts(await made)))

    try:
        # The first goes alone, so that a refusal which applies to all of them creates none.
        await create_one(missing[0])
        limit = ARRAY_LIMIT.read(map_at(first, "metadata", "annotations"))
        async with attacher.recording(selector):
            for batch in lowest_first(missing[1:], limit and limit - 1):
                await for_each(batch, create_one, _ELEMENTS_AT_ONCE)
    except ApiError as refusal:
        if not (created or stored):
            exists = refusal.reason == "AlreadyExists" and not prepared.is_array
            raise ClientError(taken if exists else in_plain_words(refusal)) from refusal
        progress = f"array {name} has {len(created) + len(stored)} of its {len(wanted)} elements"
        fix = f"submit it again with --name {name} to finish it, or `cancel {name}`"
        raise ClientError(f"{in_plain_words(refusal)}; {progress}: {fix}") from refusal
    wrappers = [*map(read_wrapper, elements), *created]
    await warn_of_obstacles(client, created[0], prepared.plan, warn)
    if prepared.is_array:
        return Target(name, wrappers, selector, is_array=True)
    return Target(wrappers[0].name, wrappers)


async def _lasting_holders(
    client: ApiClient, namespace: str, name: str, warn: Report
) -> tuple[Manifest | None, Sequence[Manifest]]:
    """Return what has this name, once all that is being deleted of it has gone."""
    for waited in range(_SECONDS_TO_AWAIT_DELETION):
        namesake, elements = await holders_of(client, namespace, name, share_texts)
        if not any(dig(each, "metadata", "deletionTimestamp") for each in (namesake, *elements)):
            return namesake, elements
        if waited == 1:
            warn(f"the earlier {name} is being deleted: waiting until it has gone")
        await asyncio.sleep(1)
    raise ClientError(f"the earlier {name} is still being deleted: wait, or choose another name")


async def _refuse_names_of_arrays(client: ApiClient, namespace: str, names: Iterable[str]) -> None:
    valid = sorted(filter(is_dns_label, names))

    async def among(start: int) -> list[Manifest]:
        selector = f"{keys.ARRAY_LABEL} in ({','.join(valid[start : start + _NAMES_AT_ONCE])})"
        return await client.list(APPWRAPPERS, namespace, labels=selector)

    for found in filter(None, await for_each(range(0, len(valid), _NAMES_AT_ONCE), among)):
        name = text_at(found[0], "metadata", "labels", keys.ARRAY_LABEL)
        raise ClientError(
            f"its element {name} would have the name of an array: choose another name"
        )
