"""Reads an install's mode and switches it, for `mode`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import Config
from kueue_appwrapper.client.doctor import survey_configs
from kueue_appwrapper.client.errors import ClientError, UsageError, in_plain_words
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.diagnosis.doctor.install import OPERATOR
from kueue_appwrapper.diagnosis.doctor.model import Survey
from kueue_appwrapper.diagnosis.mode import Change, Install, Switch, switch_to
from kueue_appwrapper.diagnosis.wording import kubectl, span
from kueue_appwrapper.files.config import CONFIG_MAP
from kueue_appwrapper.k8s.access import Right
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at, text_at
from kueue_appwrapper.k8s.rollouts import RESTARTED_AT, Rollout
from kueue_appwrapper.kube import resources as kinds
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.finding_kueue import deployments_that_mount
from kueue_appwrapper.kube.lease import LEASES
from kueue_appwrapper.kube.reviews import we_may
from kueue_appwrapper.workload.kueue import Mode, mismatch

_POLL_SECONDS = 0.5


async def current(
    client: ApiClient, namespace: str, given: Config | None, warn: Report, report: Report
) -> str:
    """Return the mode, and warn of each program that may not have read Kueue's config yet."""
    survey = await _survey(client, namespace, given)
    fix = "run `kueue-appwrapper mode builtin` or `kueue-appwrapper mode external`"
    if not (mode := survey.running_mode or survey.mode):
        raise ClientError(f"Kueue's config does not list AppWrappers: {fix}")
    report(mode)
    if conflict := mismatch(mode, survey.kueue):
        raise ClientError(f"{conflict.partition(':')[0]}, so no AppWrapper starts: {fix}")
    with suppress(ClientError, ApiError):  # The user may not be allowed to see the programs.
        switch = await _plan(client, survey, survey.mode, bool(given)) if survey.mode else None
        for rollout in switch.restarts if switch and not switch.changes else ():
            fix = f"run `kueue-appwrapper mode {mode}`"
            warn(f"{rollout} may not have read Kueue's config yet: {fix}")
    return mode.value


async def plan_switch(
    client: ApiClient, wanted: str, namespace: str, given: Config | None
) -> tuple[Switch, int | None]:
    """Return what is left to do, and how many AppWrappers run if the user may list them all."""
    if wanted not in list(Mode):
        raise UsageError(f"expected the mode {' or '.join(Mode)}")
    switch = await _plan(client, await _survey(client, namespace, given), Mode(wanted), bool(given))
    if not switch.restarts:
        return switch, None
    phases, everywhere = await Reader(client).widest(
        kinds.APPWRAPPERS, "default", lambda wrapper: text_at(wrapper, "status", "phase")
    )
    running = sum(phase in ("Resuming", "Running", "Resetting") for phase in phases)
    return switch, running if everywhere else None


async def _survey(client: ApiClient, namespace: str, given: Config | None) -> Survey:
    """Read both configs and the Lease. Raises ClientError if they tell no mode."""
    survey = await survey_configs(reader := Reader(client), namespace, given)
    if survey.config_problem:
        raise ClientError(f"correct the operator's config first: {survey.config_problem}")
    namespace, place = survey.namespace, survey.kueue_place
    survey = replace(survey, lease=await reader.get(LEASES, namespace, keys.LEASE_NAME))
    if reader.hidden:
        hidden = " and ".join(sorted(reader.hidden))
        raise ClientError(f"you may not read {hidden} in {place.namespace} and {namespace}")
    if survey.kueue is None:
        raise ClientError(
            f"there is no readable config of Kueue in ConfigMap {place.namespace}/"
            f"{place.config_map}: correct it, or set kueue.namespace and kueue.configMap in the "
            "operator's config"
        )
    return survey


async def _plan(client: ApiClient, survey: Survey, mode: Mode, from_file: bool) -> Switch:
    """Return what is left to do. `from_file` says that the survey's config came from a file."""
    operator = await client.get(kinds.DEPLOYMENTS, survey.namespace, OPERATOR)
    if operator is None:
        raise ClientError(
            f"there is no Deployment {survey.namespace}/{OPERATOR} to restart: install the "
            "operator, or give --operator-namespace"
        )
    if _reads_a_file(operator) and not from_file:
        raise ClientError("the operator reads its config from a file: give that with --config")
    pin, pinning = survey.config.kueue.mode, None
    if from_file and pin not in ("auto", mode):
        raise ClientError(f"the operator's config file has kueue.mode: {pin}. Set it to auto first")
    if pin != "auto" and not from_file:
        pinning = await client.get(kinds.CONFIG_MAPS, survey.namespace, CONFIG_MAP)
    place = survey.kueue_place
    found = await deployments_that_mount(client, place)
    if len(found) != 1:
        raise ClientError(
            f"cannot tell which Deployment is Kueue's: {len(found)} of them mount ConfigMap "
            f"{place.namespace}/{place.config_map}"
        )
    install = Install(
        kueue_config_map=survey.kueue_config_map or {},
        kueue=await _rollout(client, found[0]),
        operator=await _rollout(client, operator),
        pinning_config_map=pinning,
        running_mode=survey.running_mode,
        is_manager=bool(await Reader(client).all(kinds.MULTIKUEUE_CLUSTERS)),
    )
    return switch_to(mode, install)


def _reads_a_file(operator: Manifest) -> bool:
    containers = maps_at(operator, "spec", "template", "spec", "containers")
    words = (w for c in containers[:1] for part in ("command", "args") for w in c.get(part, ()))
    return any(word.partition("=")[0] == "--config" for word in words)


async def _rollout(client: ApiClient, deployment: Manifest) -> Rollout:
    labels = map_at(deployment, "spec", "selector", "matchLabels")
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    pods = await client.list(kinds.PODS, deployment["metadata"]["namespace"], labels=selector)
    return Rollout(deployment, pods, time.time())


async def check(client: ApiClient, switch: Switch) -> None:
    """Raise ClientError for what would stop the switch half-way."""
    if any(change.manager for change in switch.changes):
        raise ClientError(
            "nothing was changed, because an edit would be undone. Set what `mode` shows, and "
            "then run it again for the restarts"
        )
    places = (change.config_map["metadata"] for change in switch.changes)
    rights = [Right("patch", "", "", "configmaps", p["namespace"], p["name"]) for p in places]
    rights += (
        Right("patch", "apps", "", "deployments", r.namespace, r.name) for r in switch.restarts
    )
    lacking = [
        f"{right.verb} {right.resource} {right.namespace}/{right.name}"
        for right in rights
        if not await we_may(client, right)
    ]
    if lacking:
        raise ClientError(f"you may not {', or '.join(lacking)}. Nothing was changed")
    for rollout in switch.restarts:
        spec = rollout.deployment["spec"]
        if spec.get("paused") or not spec.get("replicas"):
            state = "is paused" if spec.get("paused") else "has no replicas"
            raise ClientError(f"{rollout} {state}, so it cannot restart. Nothing was changed")
    for change in switch.changes:
        await _write(client, change, dry_run=True)


async def _write(client: ApiClient, change: Change, *, dry_run: bool = False) -> Change:
    """Store the text unless the ConfigMap has changed since it was read. Returns the undoing."""
    metadata = change.config_map["metadata"]
    url = kinds.CONFIG_MAPS.url(metadata["namespace"], metadata["name"])
    guard = {"resourceVersion": metadata["resourceVersion"]}
    patch = {"metadata": guard, "data": {change.key: change.text}}
    query = {"dryRun": "All" if dry_run else ""}
    try:
        stored = await client.request(
            "PATCH", url, patch, "application/merge-patch+json", query=query
        )
    except ApiError as refusal:
        if not refusal.conflict:
            raise
        raise ClientError(f"{change} has changed meanwhile: run this command again") from None
    return Change(stored, change.key, change.old_text)


class _StuckError(ClientError):
    """A program has not come back."""


@dataclass(frozen=True)
class Switcher:
    client: ApiClient
    timeout: float | None
    """How long to wait for each program."""
    progress: Report

    async def carry_out(self, switch: Switch) -> None:
        undoings = []
        for change in switch.changes:
            undoings.append(await _write(self.client, change))
            self.progress(f"Changed {change}")
        try:
            await self._roll_out(switch.kueue, restart=switch.kueue in switch.restarts)
        except _StuckError as stuck:
            outcome = await self._go_back(switch, undoings)
            raise ClientError(f"Kueue has not come back: {stuck}. {outcome}") from None
        operator = switch.operator
        try:
            await self._roll_out(operator, restart=operator in switch.restarts)
            await self._until(lambda: self._other_mode(operator.namespace, switch.mode))
        except _StuckError as stuck:
            raise ClientError(
                f"Kueue is in {switch.mode} mode, but the operator is not, so no AppWrapper "
                f"starts: {stuck}. See `{_logs(operator)}`, and then run this command again"
            ) from None

    async def _go_back(self, switch: Switch, undoings: list[Change]) -> str:
        """Restore the configs, as no AppWrapper starts while they contradict the operator."""
        logs = f"See `{_logs(switch.kueue)}`"
        if not undoings:
            return f"{logs}, and then run this command again"
        for undoing in undoings:
            await _write(self.client, undoing)
            self.progress(f"Restored {undoing}")
        try:
            await self._roll_out(switch.kueue, restart=True)
        except _StuckError:
            return f"Its config is restored, but it is not ready with that either. {logs}"
        return "It runs with its earlier config again, and the operator was left alone"

    async def _roll_out(self, program: Rollout, *, restart: bool) -> None:
        namespace, name = program.namespace, program.name
        stamp = {RESTARTED_AT: datetime.now(UTC).isoformat()}

        async def send_restart() -> str:
            patch = {"spec": {"template": {"metadata": {"annotations": stamp}}}}
            await self.client.patch(kinds.DEPLOYMENTS, namespace, name, patch)
            return ""

        async def obstacle() -> str:
            if not (deployment := await self.client.get(kinds.DEPLOYMENTS, namespace, name)):
                raise _StuckError(f"{program} has been deleted")
            rollout = await _rollout(self.client, deployment)
            if rollout.failed:
                raise _StuckError(rollout.obstacle)
            return "" if rollout.done else rollout.obstacle

        if restart:
            # Kueue's webhook sees this patch, and may need a moment more than its pod.
            await self._until(send_restart)
        self.progress(f"{'Restarting' if restart else 'Waiting for'} {program}")
        await self._until(obstacle)

    async def _other_mode(self, namespace: str, mode: Mode) -> str:
        """Return what speaks against the operator's being in `mode`.

        Without leader election it takes no Lease, and its rollout is all the evidence there is.
        """
        deployment = await self.client.get(kinds.DEPLOYMENTS, namespace, OPERATOR)
        lease = await self.client.get(LEASES, namespace, keys.LEASE_NAME)
        survey = Survey(time.time(), namespace, lease=lease)
        if not survey.lease_holder:
            containers = maps_at(deployment, "spec", "template", "spec", "containers")
            elects = any("--leader-elect" in (dig(c, "args") or ()) for c in containers)
            return "no replica holds the Lease" if elects else ""
        if survey.running_mode in (mode, None):
            return ""
        return f"{survey.lease_holder} holds the Lease in {survey.running_mode} mode"

    async def _until(self, obstacle: Callable[[], Awaitable[str]]) -> None:
        """Call `obstacle` until it returns none, also through an outage."""
        started = time.monotonic()
        while True:
            try:
                found = await obstacle()
            except ApiError as error:
                if not error.transient:
                    raise
                found = in_plain_words(error)
            if not found:
                return
            if self.timeout and time.monotonic() - started > self.timeout:
                raise _StuckError(f"after {span(self.timeout)}, {found}")
            await asyncio.sleep(_POLL_SECONDS)


def _logs(rollout: Rollout) -> str:
    return kubectl(rollout.namespace, "logs", f"deployment/{rollout.name}")
