"""Runs AppWrappers again, with a fix, and then what depends on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import DEACTIVATED, FAILED_COMPONENT, TIME_LIMIT
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client import local
from kueue_appwrapper.client.attaching import Attacher, refuse_dispatch, release
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.gpus import gpus_of_queue
from kueue_appwrapper.client.targets import Report, Target, for_all, lowest_first, select
from kueue_appwrapper.diagnosis.wording import some
from kueue_appwrapper.k8s.manifest import Manifest, dig, ensure_map, maps_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.plan.reported import reported_plan
from kueue_appwrapper.wrap.command import find_script
from kueue_appwrapper.wrap.fixes import Fix
from kueue_appwrapper.wrap.supplies import attachments_of, has_code


def with_local_files(fix: Fix, warn: Report) -> Fix:
    """Return the fix with all that it takes from this machine. Raises OptionError."""
    found = local.read(fix, fix.script, ())
    for finding in found.findings:
        warn(str(finding))
    return replace(found.options, script_text=found.script_text, sent_as=found.sent_as)


async def rerun(
    client: ApiClient,
    targets: Sequence[Target],
    fix: Fix,
    only_failed: bool,
    downstream: bool,
    tell: Report,
) -> int:
    """Queue them again, and return how many that is. Those downstream run as they are."""
    namespace, edited = targets[0].namespace, fix.changes_pods or bool(fix.time)
    picks = [_to_run_again(target, edited, only_failed) for target in targets]
    if not (chosen := {wrapper.name: wrapper for picked in picks for wrapper in picked}):
        return 0
    later = _downstream(chosen, await select(client, namespace, "")) if downstream else []
    if used_up := [w.name for w in (*chosen.values(), *later) if w.prebuilt_name]:
        raise ClientError(f"{used_up[0]} has used up its prebuilt Workload, so it cannot run again")
    fixes = dict.fromkeys({wrapper.queue for wrapper in chosen.values()}, fix)
    for queue in fixes if fix.gpu_count else ():
        fixes[queue] = replace(fix, offered_gpus=await gpus_of_queue(client, namespace, queue, ""))
    for target, picked in zip(targets, picks, strict=True):
        if picked:
            await _try_out(client, target, picked[0], fixes[picked[0].queue], tell)
    # By an attachment's name, the UIDs of those that own it and do not use it.
    unchanged = {wrapper.metadata.uid for wrapper in chosen.values()}
    unused = defaultdict(set, {each.name: unchanged for each in fix.attached})

    async def again(wrapper: AppWrapper) -> None:
        own, manifest = wrapper.metadata, await _stored(client, wrapper)
        before, annotations = (
            attachments_of(manifest),
            ensure_map(manifest, "metadata", "annotations"),
        )
        number = max(wrapper.status.rerun or 0, known.RERUN.read(annotations) or 0) + 1
        annotations[known.RERUN.key] = str(number)
        if own.name in chosen:
            fixes[wrapper.queue].apply(manifest, reported_plan(read_wrapper(manifest)))
            annotations[known.HOLD.key] = None
            annotations.update({known.UPLOADING.key: None} if fix.attached else {})
        patch = {
            "metadata": {"uid": own.uid, "annotations": annotations},
            "spec": {"components": manifest["spec"]["components"]},
        }
        # If no answer comes, it may use the old attachments or the new, and so keeps both.
        unchanged.discard(own.uid)
        try:
            await client.patch(APPWRAPPERS, namespace, own.name, patch)
        except ApiError as refusal:
            unchanged.update(() if refusal.transient else [own.uid])
            raise
        for name in before - attachments_of(manifest):
            unused[name].add(own.uid)

    try:
        if fix.attached:
            first, *others = map(_identity, chosen.values())
            attacher = Attacher(client, namespace, fix.attached)
            await attacher.store(first)
            await attacher.add_users(others)
        for batch in _in_order([*chosen.values(), *later]):
            await for_all(batch, again)
    finally:
        for name, uids in unused.items():
            with suppress(ApiError):  # It then goes when its owners do.
                await release(client, namespace, name, uids)
    if later:
        tell(f"Then these run again: {some(dict.fromkeys(w.array or w.name for w in later))}")
    return len(chosen) + len(later)


async def _try_out(
    client: ApiClient, target: Target, wrapper: AppWrapper, fix: Fix, tell: Report
) -> None:
    """Refuse a fix that does not fit, before anything has changed."""
    fix.apply(sample := await _stored(client, wrapper), reported_plan(wrapper))
    refuse_dispatch(fix.attached, sample)
    for kept in _kept_files(sample, fix):
        tell(f"{target} runs {kept}")


async def _stored(client: ApiClient, wrapper: AppWrapper) -> Manifest:
    """Return the manifest to edit, because our model drops the fields that it does not know."""
    own = wrapper.metadata
    manifest = await client.get(APPWRAPPERS, own.namespace, own.name)
    if manifest is None or manifest["metadata"]["uid"] != own.uid:
        raise ClientError(f"AppWrapper {own.name} was deleted")
    return manifest


def _identity(wrapper: AppWrapper) -> Manifest:
    own = {"name": wrapper.name, "uid": wrapper.metadata.uid}
    return {"apiVersion": APPWRAPPERS.api_version, "kind": APPWRAPPERS.kind, "metadata": own}


def _kept_files(manifest: Manifest, fix: Fix) -> Iterator[str]:
    """Say what it runs of the files that it was given, which may have been edited since."""
    pod = dig(maps_at(manifest, "spec", "components")[0], "template", "spec", "template", "spec")
    for container in maps_at(pod, "containers")[:1]:
        script = find_script(container.get("command") or [])
        if script and not (script.in_code or fix.script):
            yield "the script that was sent before: --script FILE sends a new one"
    if has_code(manifest) and not fix.code:
        yield "the code that was sent before: --code DIR sends it anew"


def _downstream(chosen: dict[str, AppWrapper], everyone: list[AppWrapper]) -> list[AppWrapper]:
    """Return all that runs after the chosen, at any remove, but for those that still wait."""
    dependents = defaultdict[str, list[AppWrapper]](list)
    for wrapper in everyone:
        for name in () if wrapper.metadata.deletion_timestamp else wrapper.awaited:
            dependents[name].append(wrapper)
    found = set(chosen)
    for step in (unvisited := [*chosen.values()]):
        for wrapper in (*dependents.pop(step.name, ()), *dependents.pop(step.array, ())):
            if wrapper.name not in found:
                found.add(wrapper.name)
                unvisited.append(wrapper)
    later = [w for w in everyone if w.name in found and w.name not in chosen]
    if busy := [w.name for w in later if not (w.has_ended or w.is_waiting_here)]:
        problem = f"nothing was changed, because this runs downstream: {some(busy)}"
        raise ClientError(f"{problem}. Wait for it, or `suspend` it")
    return [w for w in later if w.has_ended or w.status.dependencies_met or w.status.elements_met]


def _in_order(wrappers: list[AppWrapper]) -> Iterator[Sequence[AppWrapper]]:
    """Yield batches, each after all that it waits for, whose last run it would otherwise count."""
    graph = TopologicalSorter[int | str]()
    for position, wrapper in enumerate(wrappers):
        graph.add(position, *wrapper.awaited)
        for name in filter(None, (wrapper.name, wrapper.array)):
            graph.add(name, position)
    try:
        order = [wrappers[node] for node in graph.static_order() if isinstance(node, int)]
    except CycleError:  # The operator reports it.
        order = wrappers
    for _, alike in groupby(order, lambda w: (w.array, w.awaited)):
        batch = [*alike]
        yield from lowest_first(batch, known.ARRAY_LIMIT.read(batch[0].metadata.annotations))


def _to_run_again(target: Target, edited: bool, only_failed: bool) -> list[AppWrapper]:
    """Return those that have ended, and those that wait and may now ask for something else."""
    stopped = {w.name for w in target.wrappers if w.status.reason(QUOTA_RESERVED) == DEACTIVATED}
    changed = (w for w in target.wrappers if edited or w.status.pod_templates)
    waiting = {w.name for w in changed if w.is_waiting_here} - stopped
    idle = [w for w in target.wrappers if w.has_ended or w.name in waiting]
    if len(idle) < len(target.wrappers) and not (only_failed and target.selector):
        if stopped:
            raise ClientError(f"{target} was deactivated in Kueue: `resume` it instead")
        hint = ", or rerun only those that have failed, with --failed" if target.selector else ""
        raise ClientError(f"{target} has not ended: wait for it{hint}")
    return [wrapper for wrapper in idle if _last_run_failed(wrapper) or not only_failed]


def _last_run_failed(wrapper: AppWrapper) -> bool:
    status = wrapper.status
    if wrapper.has_ended or not (status.rerun and status.attempts):
        return status.phase == Phase.FAILED
    last = status.attempts[-1]
    failed = last.failed_pod or last.reason in (FAILED_COMPONENT, TIME_LIMIT)
    return bool(failed) and not known.HOLD.read(wrapper.metadata.annotations)
