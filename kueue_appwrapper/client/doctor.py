"""Reads the state of an install, for `doctor`. It changes nothing."""

import asyncio
import base64
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory

from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.api.config import CertManagement, Config, ConfigError
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.gangs import gang_schedulers
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.diagnosis.doctor.charges import shortfalls
from kueue_appwrapper.diagnosis.doctor.checks import run_checks
from kueue_appwrapper.diagnosis.doctor.install import (
    OPERATOR,
    WRAPPER_CRD,
    own_webhook_names,
    versions_of,
)
from kueue_appwrapper.diagnosis.doctor.kueue import kueue_account
from kueue_appwrapper.diagnosis.doctor.model import ServingCertificate, Survey
from kueue_appwrapper.diagnosis.doctor.takeover import differences
from kueue_appwrapper.diagnosis.doctor.wrappers import unfinished
from kueue_appwrapper.files.config import CONFIG_MAP, config_from_config_map
from kueue_appwrapper.k8s import pki
from kueue_appwrapper.k8s.access import Right, User
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at, text_at
from kueue_appwrapper.k8s.pods import pod_of
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.kube import resources as kinds
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.finding_kueue import located
from kueue_appwrapper.kube.lease import LEASES
from kueue_appwrapper.kube.lineage import Lineage
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.reviews import user_may
from kueue_appwrapper.kube.workers import CannotAskError, kubeconfig_in, secret_of
from kueue_appwrapper.lifecycle.attribution import Family, Outsider, whose_pod
from kueue_appwrapper.workload.choose import way_in
from kueue_appwrapper.workload.kueue import DEFAULT_MODE, WORKLOAD_CRD
from kueue_appwrapper.workload.view import workload_of


async def check_install(
    client: ApiClient, namespace: str, config: Config | None, idle_after: float
) -> Manifest:
    reader = Reader(client)
    survey = await _survey_install(reader, await _survey_stored(reader, namespace, config))
    mode = survey.running_mode or survey.mode
    return {
        "mode": mode.value if mode else None,
        "lacks": list(way_in(mode).lacks) if mode else [],
        "versions": versions_of(survey),
        "results": list(run_checks(replace(survey, idle_after=idle_after))),
    }


async def check_takeover(
    client: ApiClient, namespace: str, config: Config | None, warn: Report, report: Report
) -> list[Manifest]:
    survey = await _survey_stored(Reader(client), namespace, config)
    if "appwrappers" in survey.hidden:
        raise ClientError("you may not list AppWrappers in every namespace")
    if survey.config_problem:
        raise ClientError(survey.config_problem)
    if survey.hidden:
        warn(f"you may not read {', '.join(sorted(survey.hidden))}, so some may be missed")
    found = differences(survey)
    differing, stored = len({difference[:2] for difference in found}), len(unfinished(survey))
    report(f"{differing} of {stored} unfinished AppWrappers would be treated differently.")
    return [difference._asdict() for difference in found]


async def operator_namespace(client: ApiClient, given: str) -> str:
    """Return `given`, or else the namespace to which the webhooks are sent."""
    name = CertManagement().validating_webhook_config_name
    found = None if given else await Reader(client).get(kinds.VALIDATING_WEBHOOKS, "", name)
    services = (dig(hook, "clientConfig", "service") for hook in maps_at(found, "webhooks"))
    return given or text_at(next(services, None), "namespace") or keys.USUAL_NAMESPACE


async def survey_configs(reader: Reader, namespace: str, given: Config | None) -> Survey:
    """Read the operator's config and Kueue's. Ours is the default if it is missing or invalid."""
    namespace, config, problem = await operator_namespace(reader.client, namespace), given, ""
    if not given and (stored := await reader.get(kinds.CONFIG_MAPS, namespace, CONFIG_MAP)):
        try:
            config = config_from_config_map(stored)[0]
        except ConfigError as invalid:
            problem = str(invalid)
    config = config or Config()
    place = await located(reader.client, config.kueue)
    return Survey(
        now=time.time(),
        namespace=namespace,
        config=config,
        config_problem=problem,
        kueue_place=place,
        kueue_config_map=await reader.get(kinds.CONFIG_MAPS, place.namespace, place.config_map),
        hidden=reader.hidden,
    )


async def _survey_stored(reader: Reader, namespace: str, given: Config | None) -> Survey:
    """Read the configs, CRDs, Workloads and AppWrappers, which is all that `--takeover` needs."""
    survey = await survey_configs(reader, namespace, given)
    names = (WRAPPER_CRD, WORKLOAD_CRD)
    crds = await asyncio.gather(*(reader.get(kinds.CRDS, "", name) for name in names))
    # List Workloads first, or the Workload of an AppWrapper created in between would look orphaned.
    whole = partial(workload_of, any_framework=True)
    workloads = [salvage(whole, each)[0] for each in await reader.all(kinds.WORKLOADS)]
    wrappers = list(map(read_wrapper, await reader.all(kinds.APPWRAPPERS)))
    found = {name: crd for name, crd in zip(names, crds, strict=True) if crd}
    return replace(survey, now=time.time(), crds=found, wrappers=wrappers, workloads=workloads)


async def _survey_install(reader: Reader, survey: Survey) -> Survey:
    deployments, configurations, lease, pods, webhook_failure = await asyncio.gather(
        reader.all(kinds.DEPLOYMENTS),
        webhook_configurations(reader),
        reader.get(LEASES, survey.namespace, keys.LEASE_NAME),
        reader.all(kinds.PODS, labels=keys.WRAPPER_LABEL),
        _webhook_failure(reader),
    )
    by_wrapper = defaultdict(list)
    for pod in (salvage(pod_of, manifest)[0] for manifest in pods):
        by_wrapper[pod.namespace, pod.labels[keys.WRAPPER_LABEL]].append(pod)
    kueue_namespace = survey.kueue_place.namespace
    kueue = kueue_namespace, kueue_account(deployments, kueue_namespace)
    ours = [(verb, kinds.APPWRAPPERS) for verb in ("watch", "patch")]
    way = way_in(survey.mode or DEFAULT_MODE)
    ours += [*((verb, kinds.WORKLOADS) for verb in way.operator_verbs), ("patch", kinds.PODS)]
    ours.append(("watch", kinds.CLUSTER_QUEUES))
    survey = replace(
        survey,
        deployments=deployments,
        gang_schedulers=await gang_schedulers(reader, survey.config.appwrapper.pod_group),
        kueue_lacks=await _lacking(
            reader, *kueue, ((verb, kinds.APPWRAPPERS) for verb in way.kueue_verbs)
        ),
        workers=await reader.all(kinds.MULTIKUEUE_CLUSTERS),
        kueue_copies_status=not await _lacking(
            reader, *kueue, [("patch", kinds.APPWRAPPERS)], "status"
        ),
        operator_lacks=await _lacking(reader, survey.namespace, OPERATOR, ours),
        queues=await reader.all(kinds.CLUSTER_QUEUES) + await reader.all(kinds.LOCAL_QUEUES),
        lease=lease,
        webhook_configurations=configurations,
        certificate=await _certificate(reader, survey, configurations),
        webhook_failure=webhook_failure,
        pods=by_wrapper,
        claims=await _claims(reader, pods),
    )
    survey = replace(survey, unreadable_workers=await _unreadable_workers(reader, survey))
    return await _with_shortfalls_confirmed(reader, survey)


async def _unreadable_workers(reader: Reader, survey: Survey) -> dict[str, tuple[str, str]]:
    found, place = {}, survey.kueue_place.namespace
    for worker in survey.workers:
        name, own = worker["metadata"]["name"], Reader(reader.client)
        secret, wanted = secret_of(name, worker), [("get", kinds.SECRETS)]
        if await _lacking(reader, survey.namespace, OPERATOR, wanted, target=(place, secret)):
            found[name] = secret, ""
            continue
        stored = await own.get(kinds.SECRETS, place, secret)
        try:
            with TemporaryDirectory() as folder:
                kubeconfig_in(stored, folder)
        except CannotAskError as flaw:
            found |= {} if own.hidden else {name: (secret, str(flaw))}
    return found


async def _claims(reader: Reader, pods: Sequence[Manifest]) -> dict[str, dict[str, Manifest]]:
    """Return the ResourceClaims of each pod's UID, by their names."""
    claiming = [pod for pod in pods if dig(pod, "spec", "resourceClaims")]
    versions = await reader.client.versions("resource.k8s.io") if claiming else ()
    if not versions:
        return {}
    stored = await reader.all(Resource(versions[0], "ResourceClaim", "resourceclaims"))
    by_key = {
        (claim["metadata"]["namespace"], claim["metadata"]["name"]): claim for claim in stored
    }
    claims: dict[str, dict[str, Manifest]] = defaultdict(dict)
    for pod in claiming:
        made = maps_at(pod, "status", "resourceClaimStatuses")
        for entry in (*maps_at(pod, "spec", "resourceClaims"), *made):
            name = text_at(entry, "resourceClaimName")
            if claim := by_key.get((pod["metadata"]["namespace"], name)):
                claims[pod["metadata"]["uid"]][name] = claim
    return claims


async def _with_shortfalls_confirmed(reader: Reader, survey: Survey) -> Survey:
    """Look closer at each AppWrapper that seems undercharged.

    A pod may only have a copy of its label, and its Workload was read before its pods.
    """
    pods, lineage = dict(survey.pods), Lineage(reader.client)
    workloads = {workload.ref.uid: workload for workload in survey.workloads}
    for wrapper, workload, *_ in shortfalls(survey):
        uids = {index: c.uid for index, c in enumerate(wrapper.status.component_status) if c.uid}
        key, family = (workload.namespace, wrapper.label), Family.of(wrapper, (), uids)
        pods[key] = [
            pod
            for pod in pods[key]
            if whose_pod(pod, await lineage.ancestor(key, pod, family.uids), family)
            is not Outsider.FOREIGN
        ]
        if latest := await reader.get(kinds.WORKLOADS, workload.namespace, workload.ref.name):
            now, _ = salvage(workload_of, latest)
            # Pods that were reclaimed since the list still count in it, so the earlier one stands.
            if now.reserved_at != workload.reserved_at or not now.admitted:
                workloads[workload.ref.uid] = now
    return replace(survey, pods=pods, workloads=list(workloads.values()))


async def webhook_configurations(reader: Reader) -> list[Manifest]:
    return await reader.all(kinds.MUTATING_WEBHOOKS) + await reader.all(kinds.VALIDATING_WEBHOOKS)


async def _lacking(
    reader: Reader,
    namespace: str,
    account: str,
    wanted: Iterable[tuple[str, Resource]],
    subresource: str = "",
    target: tuple[str, str] = ("", ""),
) -> list[str]:
    accounts = "system:serviceaccounts"
    groups = ("system:authenticated", accounts, f"{accounts}:{namespace}")
    user, lacking = User(f"system:serviceaccount:{namespace}:{account}", groups=groups), []
    try:
        for verb, resource in wanted:
            right = Right(verb, resource.group, "", resource.plural, *target, subresource)
            if not await user_may(reader.client, user, right):
                lacking.append(f"{verb} {resource.plural}")
    except ApiError as refusal:
        reader.note("subjectaccessreviews", refusal)
    return lacking


async def _certificate(
    reader: Reader, survey: Survey, configurations: Sequence[Manifest]
) -> ServingCertificate | None:
    """Return the certificate in the Secret, which is empty if the operator uses a mounted one."""
    settings = survey.config.cert_management
    namespace = settings.namespace or survey.namespace
    secret = await reader.get(kinds.SECRETS, namespace, settings.webhook_secret_name)
    chain = pki.certificates_in(base64.b64decode(text_at(secret, "data", "tls.crt")))
    if not chain:
        return None
    bundles = {
        name: base64.b64decode(text_at(webhook, "clientConfig", "caBundle"))
        for configuration in configurations
        if (name := configuration["metadata"]["name"]) in own_webhook_names(survey)
        for webhook in maps_at(configuration, "webhooks")
    }
    untrusting = (
        name
        for name, bundle in bundles.items()
        if bundle and not any(pki.is_trusted(link, bundle) for link in chain)
    )
    return ServingCertificate(chain[0].not_valid_after_utc.timestamp(), tuple(untrusting))


async def _webhook_failure(reader: Reader) -> str:
    """Dry-run an empty AppWrapper, and return the error only if a webhook was unreachable."""
    probe = {
        "apiVersion": keys.API_VERSION,
        "kind": keys.KIND,
        "metadata": {"generateName": "doctor-", "namespace": "default"},
        "spec": {"components": []},
    }
    try:
        await reader.client.variant(tries=1).create(kinds.APPWRAPPERS, probe, dry_run=True)
    except ApiError as refusal:
        return refusal.message if foreign.is_webhook_outage(refusal.message) else ""
    return ""
