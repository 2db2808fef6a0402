"""`uninstall`: removes our finalizers and scheduling gates, and sees all quota back."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from typing import NamedTuple

from kueue_appwrapper.api import keys
from kueue_appwrapper.client.doctor import operator_namespace, webhook_configurations
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.client.winding_down import listed, release_what_has_ended
from kueue_appwrapper.diagnosis.doctor.model import lease_holder
from kueue_appwrapper.diagnosis.wording import counted, some
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at, text_at
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube import resources as kinds
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.lease import LEASES
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.retrying import despite_outages
from kueue_appwrapper.workload.view import workload_of

_TRIES = 5
_ON_OUR_WORKLOADS = {keys.OWNER_NAME, keys.COMPOSITION}
_FIRST = "kueue-appwrapper manifests --no-crd | kubectl delete --ignore-not-found -f -"
_POLL_SECONDS, _SECONDS_TO_STOP = 1.0, 60.0
_STRANDED = "would end with no operator, and keep quota or leave pods with our finalizer"
_BEFORE = (
    "let them end or `cancel` them first, or uninstall with `--timeout 0` to wait for them, or "
    "with `--hand-over` if another operator follows"
)
_AFTER = (
    "the uninstall is not complete. Run `uninstall --timeout 0` to wait for them, or `cancel` "
    "them and run `uninstall` again, or install an operator again"
)
_LEAVING = (
    " To leave now, press Ctrl-C: they keep running, and keep their quota until you run "
    "`uninstall` again or `cancel` them."
)
_JOBS = ("batch/v1", "Job")


class Mark(NamedTuple):
    """A finalizer or scheduling gate: `item`, in the list at `part`.`field` of an object."""

    item: object
    part: str = "metadata"
    field: str = "finalizers"

    def __str__(self) -> str:
        gate = text_at(self.item, "name")
        return f"scheduling gate {gate}" if gate else f"finalizer {self.item}"

    def is_on(self, manifest: Manifest) -> bool:
        return self.item in (dig(manifest, self.part, self.field) or ())


_GATE = Mark({"name": keys.POD_GROUP_GATE}, "spec", "schedulingGates")


async def remove_all(client: ApiClient, namespace: str, dry_run: bool, report: Report) -> int:
    namespace, count = await operator_namespace(client, namespace), 0
    if not dry_run and (obstacles := await _still_installed(client, namespace)):
        fix = f"first run `{_FIRST}`, with the install's flags, or `helm uninstall`"
        check = "Before that, `uninstall --dry-run` names the jobs that still need it"
        raise ClientError(f"the operator is not gone ({'; '.join(obstacles)}): {fix}. {check}")
    async for resource, manifest, mark in _leftovers(client):
        if mark.is_on(manifest):
            if not dry_run:
                await _remove(client, resource, manifest, mark)
            own, verb = manifest["metadata"], "Would remove" if dry_run else "Removed"
            report(f"{verb} {mark} from {resource.kind} {own['namespace']}/{own['name']}")
            count += 1
    return count


async def free_all_quota(
    client: ApiClient,
    namespace: str,
    dry_run: bool,
    timeout: float | None,
    progress: Report,
    report: Report,
) -> None:
    """Wait for the AppWrappers that run, because nothing else would finish their Workloads.

    With no `timeout`, wait only for those that have ended, and raise if any other is left.
    """
    namespace, told = await operator_namespace(client, namespace), 0
    due = time.monotonic() + (_SECONDS_TO_STOP if timeout is None else timeout)
    while True:
        began = time.monotonic()
        left = await despite_outages(release_what_has_ended, client, dry_run, report)
        if dry_run:
            left = {name: runs for name, runs in left.items() if runs}
        else:
            await despite_outages(_release_new_pods, client)
        if not left or (dry_run and timeout is not None):
            return progress(f"Would wait for {_named(left)} to end.") if left else None
        late = time.monotonic() >= due
        if timeout is None and (late or all(left.values())):
            raise ClientError(f"{_named(left)} {_STRANDED}: {_BEFORE if dry_run else _AFTER}")
        if late:
            raise TimeoutError(f"{_named(left)} {_STRANDED}: {_AFTER}")
        if timeout is not None and told != len(left):
            leaving = "" if told else _LEAVING
            progress(f"Waiting for {_named(left)} to end, to free their quota.{leaving}")
            told = len(left)
        await asyncio.sleep(max(_POLL_SECONDS, time.monotonic() - began))
        if await despite_outages(_still_installed, client, namespace):
            return progress("An operator is installed again, and does the rest.")


def _named(wrappers: Collection[str]) -> str:
    return f"{counted(len(wrappers), 'AppWrapper')} ({some(sorted(wrappers))})"


async def _release_new_pods(client: ApiClient) -> None:
    """Remove the finalizer that a Job's template, which cannot be changed, gives each new pod."""
    for pod in await listed(client, kinds.PODS, keys.WRAPPER_LABEL):
        await _remove(client, kinds.PODS, pod, Mark(keys.VERDICT_FINALIZER))


async def _still_installed(client: ApiClient, namespace: str) -> list[str]:
    """List what is left of the operator that could restore a mark or refuse its removal."""
    reader = Reader(client)
    lease = await client.get(LEASES, namespace, keys.LEASE_NAME)
    found = [f"{holder} holds the Lease"] if (holder := lease_holder(lease, time.time())) else []
    for configuration in await webhook_configurations(reader):
        services = (dig(w, "clientConfig", "service") for w in maps_at(configuration, "webhooks"))
        if any(
            text_at(service, "namespace") == namespace and "appwrapper" in text_at(service, "name")
            for service in services
        ):
            found.append(f"{configuration['metadata']['name']} exists")
    return found + [f"you may not list {plural}" for plural in sorted(reader.hidden)]


async def _leftovers(client: ApiClient) -> AsyncIterator[tuple[Resource, Manifest, Mark]]:
    """Yield each possible mark. AppWrappers come last, as they tell a second run the kinds."""
    wrappers = await listed(client, kinds.APPWRAPPERS)
    templates = (c["template"] for w in wrappers for c in maps_at(w, "spec", "components"))
    wrapped = {(text_at(t, "apiVersion"), text_at(t, "kind")) for t in templates}
    for kind in sorted(wrapped | {kinds.PODS[:2], _JOBS}):
        resource = await client.discover(*kind)
        if resource and resource.namespaced:
            for manifest in await listed(client, resource, keys.WRAPPER_LABEL):
                yield resource, manifest, Mark(keys.VERDICT_FINALIZER)
    for pod in await client.list(kinds.PODS, fields="spec.nodeName="):
        yield kinds.PODS, pod, _GATE
    # Nobody else removes Kueue's finalizer from a Workload that we created, so quota would leak.
    for workload in await listed(client, kinds.WORKLOADS, keys.JOB_UID_LABEL):
        if salvage(workload_of, workload)[0].annotations.keys() & _ON_OUR_WORKLOADS:
            for finalizer in (keys.WORKLOAD_FINALIZER, keys.WRAPPER_FINALIZER):
                yield kinds.WORKLOADS, workload, Mark(finalizer)
    for wrapper in wrappers:
        for finalizer in sorted(keys.OUR_FINALIZERS):
            yield kinds.APPWRAPPERS, wrapper, Mark(finalizer)


async def _remove(client: ApiClient, resource: Resource, seen: Manifest, mark: Mark) -> None:
    namespace, name = seen["metadata"]["namespace"], seen["metadata"]["name"]
    manifest: Manifest | None = seen
    for attempt in range(1, _TRIES + 1):
        if manifest is None or not mark.is_on(manifest):
            return
        others = [item for item in manifest[mark.part][mark.field] if item != mark.item]
        patch: Manifest = {"metadata": {"resourceVersion": manifest["metadata"]["resourceVersion"]}}
        patch.setdefault(mark.part, {})[mark.field] = others
        try:
            await client.patch(resource, namespace, name, patch)
            return
        except ApiError as refusal:
            if attempt == _TRIES or not (refusal.conflict or refusal.not_found):
                raise
        manifest = await client.get(resource, namespace, name)
