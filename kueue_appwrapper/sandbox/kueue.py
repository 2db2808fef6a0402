"""The real Kueue, run with the configuration that its ConfigMap shows."""

import os
from collections.abc import Sequence
from pathlib import Path

import yaml

from kueue_appwrapper.api.keys import KUEUE_API_VERSION, KUEUE_GROUP, MULTIKUEUE
from kueue_appwrapper.install import kustomize
from kueue_appwrapper.install.render import kueue_patch
from kueue_appwrapper.k8s.manifest import Manifest, is_true, map_at, text_at
from kueue_appwrapper.kube.blocking import result_of
from kueue_appwrapper.kube.resources import CONFIG_MAPS, CRDS, LOCAL_QUEUES, MULTIKUEUE_CLUSTERS
from kueue_appwrapper.sandbox import deploy, visibility
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.gomodules import Built
from kueue_appwrapper.workload.kueue import CONFIG_KEY, WORKLOAD_CRD

NAMESPACE = "kueue-system"
_CONFIG_MAP = "kueue-manager-config"
_ACCOUNT = "kueue-controller-manager"
_MERGED = ("featureGates", "multiKueue")
# Kueue has these on by default from 0.18.
_ELASTIC_JOBS = {"featureGates": {"ElasticJobsViaWorkloadSlices": True}}


class _Supplied(Built):
    def _objects(self) -> list[Manifest]:
        return kustomize.load(self.folder / "manifests.yaml")


def supplied(release: Path) -> Built:
    """Return the Kueue in a user's folder: its program, and the manifests that a release has."""
    built, file = _Supplied(release.resolve()), release / "manifests.yaml"
    if not (os.path.isfile(program := built.program("kueue")) and os.access(program, os.X_OK)):
        raise SandboxError(f"{release / 'kueue'} is not a program")
    try:
        found = {(each["kind"], each["metadata"]["name"]): each for each in built.manifests()}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise SandboxError(f"cannot read {file}: {error}") from None
    except (KeyError, TypeError):
        raise SandboxError(f"{file} holds something other than Kubernetes objects") from None
    needed = (
        ("CustomResourceDefinition", WORKLOAD_CRD),
        ("Namespace", NAMESPACE),
        ("ConfigMap", _CONFIG_MAP),
        ("Deployment", _ACCOUNT),
    )
    if missing := [" ".join(key) for key in needed if key not in found]:
        raise SandboxError(f"{file} is not Kueue's manifests.yaml: it lacks {', '.join(missing)}")
    return built


def manifests(folder: Folder, built: Built) -> list[Manifest]:
    objects = built.manifests()
    deploy.serve_webhooks(folder, "kueue", objects)
    [stock] = [o for o in objects if o["metadata"]["name"] == _CONFIG_MAP]
    folder.write_yaml("kueue-stock.yaml", yaml.safe_load(stock["data"][CONFIG_KEY]))
    return objects


def define(folder: Folder, built: Built) -> None:
    login = folder.kubeconfig_for(NAMESPACE, _ACCOUNT)
    command = [built.program("kueue"), f"--config={folder.private / CONFIG_KEY}"]
    folder.process("kueue").define(
        visibility.command(folder, command, login),
        {"KUBECONFIG": login},
        folder.port("kueue-health"),
    )


def configure(folder: Folder, mode: str, settings: Manifest | None = None) -> None:
    """Write the configuration that Kueue reads on its next start."""
    config = yaml.safe_load((folder.private / "kueue-stock.yaml").read_text())
    config |= deploy.manager_settings(folder, "kueue")
    config |= kueue_patch() if mode == "external" else {}
    for given in (_ELASTIC_JOBS, folder.setting("kueue"), settings or {}):
        for key, value in given.items():
            config[key] = map_at(config, key) | value if key in _MERGED else value
    if folder.setting("workers"):
        # A manager cannot use a worker that lacks the CRD of one of its integrations.
        listed = config["integrations"]["frameworks"]
        config["integrations"]["frameworks"] = [f for f in listed if _is_served(folder, f)]
    config["namespace"] = NAMESPACE
    text = folder.write_yaml(CONFIG_KEY, visibility.configured(folder, config)).read_text()
    result_of(folder.api.patch(CONFIG_MAPS, NAMESPACE, _CONFIG_MAP, {"data": {CONFIG_KEY: text}}))


def restart(folder: Folder) -> None:
    """Restart Kueue with what its ConfigMap holds now, but on the sandbox's own addresses."""
    text = text_at(folder.get(CONFIG_MAPS, NAMESPACE, _CONFIG_MAP), "data", CONFIG_KEY)
    try:
        config = dict(yaml.safe_load(text) or {})
    except (yaml.YAMLError, TypeError, ValueError):
        (folder.private / CONFIG_KEY).write_text(text)  # Kueue says what is wrong with it.
    else:
        own = deploy.manager_settings(folder, "kueue")
        config |= {key: own[key] for key in ("webhook", "health", "metrics")}
        folder.write_yaml(CONFIG_KEY, visibility.configured(folder, config))
    folder.process("kueue").restart()
    wait_ready(folder)


def _is_served(folder: Folder, framework: str) -> bool:
    group, _, kind = framework.rpartition("/")
    return "." not in group or bool(folder.get(CRDS, "", f"{kind}s.{group}"))


def wait_ready(folder: Folder) -> None:
    """Wait until the API server can reach Kueue's webhooks, a moment after Kueue listens."""
    process = folder.process("kueue")
    process.wait_ready()
    probe = _object("ResourceFlavor", "sandbox-probe", {})
    process.wait_until(lambda: folder.apply(probe, dry_run=True), "serve its webhooks")


def create_user_queue(folder: Folder, quota: dict[str, str], checks: Sequence[str] = ()) -> None:
    flavor = {
        "name": "default-flavor",
        "resources": [{"name": name, "nominalQuota": amount} for name, amount in quota.items()],
    }
    cluster_queue = {
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": list(quota), "flavors": [flavor]}],
    }
    if checks:
        cluster_queue["admissionChecksStrategy"] = {
            "admissionChecks": [{"name": n} for n in checks]
        }
    folder.apply(_object("ResourceFlavor", "default-flavor", {}))
    folder.apply(_object("ClusterQueue", "cluster-queue", cluster_queue))
    folder.apply(_object("LocalQueue", "user-queue", {"clusterQueue": "cluster-queue"}))
    folder.process("kueue").wait_until(
        lambda: is_true(folder.get(LOCAL_QUEUES, "default", "user-queue"), "Active"),
        "activate user-queue",
    )


def connect_workers(folder: Folder, logins: dict[str, Path]) -> str:
    """Return the name of an AdmissionCheck that dispatches to the workers of these kubeconfigs."""
    for name, kubeconfig in logins.items():
        metadata = {"name": name, "namespace": NAMESPACE}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        folder.apply(secret | {"stringData": {"kubeconfig": kubeconfig.read_text()}})
        source = {"kubeConfig": {"locationType": "Secret", "location": name}}
        folder.apply(_object("MultiKueueCluster", name, {"clusterSource": source}))
    folder.apply(_object("MultiKueueConfig", "workers", {"clusters": list(logins)}))
    parameters = {"apiGroup": KUEUE_GROUP, "kind": "MultiKueueConfig", "name": "workers"}
    spec = {"controllerName": MULTIKUEUE, "parameters": parameters}
    folder.apply(_object("AdmissionCheck", "workers", spec))
    folder.process("kueue").wait_until(
        lambda: all(is_true(folder.get(MULTIKUEUE_CLUSTERS, "", n), "Active") for n in logins),
        "reach the workers",
    )
    return "workers"


def _object(kind: str, name: str, spec: Manifest) -> Manifest:
    return {"apiVersion": KUEUE_API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
