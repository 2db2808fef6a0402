"""Tells which tool manages an object, and so would undo an edit of it."""

from typing import NamedTuple

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at


class Manager(NamedTuple):
    description: str
    is_helm: bool = False
    owner_api_version: str = ""


_MANAGED_BY = "app.kubernetes.io/managed-by"
# These apply an object once, and do not come back to it.
_ONE_OFF = ("", "kubectl", "kustomize")
# By the label, annotation or field manager that gives it away.
_GITOPS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "argocd-controller": "Argo CD",
    "argocd-application-controller": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "configmanagement.gke.io/managed": "Config Sync",
    "objectset.rio.cattle.io/id": "Fleet",
    "kapp.k14s.io/app": "kapp",
}


def manager_of(manifest: Manifest) -> Manager | None:
    metadata = map_at(manifest, "metadata")
    if owners := maps_at(metadata, "ownerReferences"):
        description = f"the operator of {owners[0]['kind']} {owners[0]['name']}"
        return Manager(description, owner_api_version=owners[0]["apiVersion"])
    marks = map_at(metadata, "labels") | map_at(metadata, "annotations")
    writers = {entry.get("manager") for entry in maps_at(metadata, "managedFields")}
    gitops = next((tool for mark, tool in _GITOPS.items() if mark in marks or mark in writers), "")
    release, named = text_at(marks, "meta.helm.sh/release-name"), text_at(marks, _MANAGED_BY)
    if release or named == "Helm":
        helm = f"Helm release {release}" if release else "Helm"
        return Manager(f"{helm}, through {gitops}" if gitops else helm, is_helm=True)
    if gitops or named.partition("-")[0] not in _ONE_OFF:
        return Manager(gitops or named)
    return None
