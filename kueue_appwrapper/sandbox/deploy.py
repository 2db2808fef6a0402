"""Apply a controller's manifests so that it can run as a local process instead of a pod."""

import base64
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.blocking import result_of
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from kueue_appwrapper.sandbox.folder import Folder

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_NEEDS_PODS = ("Deployment", "Job", "APIService")


def apply(folder: Folder, objects: list[Manifest]) -> None:
    """Apply the objects, except the kinds that need real pods."""
    crds = [o for o in objects if o["kind"] == "CustomResourceDefinition"]
    namespaces = [o for o in objects if o["kind"] == "Namespace"]
    done = ("CustomResourceDefinition", "Namespace", *_NEEDS_PODS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(folder.apply, namespaces + crds))
        folder.process("apiserver").wait_until(
            lambda: all(_is_served(folder, crd["spec"]) for crd in crds), "serve the CRDs"
        )
        list(pool.map(folder.apply, [o for o in objects if o["kind"] not in done]))


def _is_served(folder: Folder, crd: Manifest) -> bool:
    served = (f"{crd['group']}/{each['name']}" for each in crd["versions"] if each["served"])
    return all(result_of(folder.api.discover(version, crd["names"]["kind"])) for version in served)


def point_webhooks_at(objects: list[Manifest], port: int, authority: bytes | None = None) -> None:
    """Send webhook calls to loopback. The certificate must still carry the Service's name."""
    services = set()
    for config in _client_configs(objects):
        config["service"]["port"] = port
        services.add(config["service"]["name"])
        if authority:
            config["caBundle"] = base64.b64encode(authority).decode()
    for o in objects:
        if o["kind"] == "Service" and o["metadata"]["name"] in services:
            o["spec"] = {"type": "ExternalName", "externalName": "localhost"}


def serve_webhooks(folder: Folder, name: str, objects: list[Manifest]) -> None:
    """Give the program `name` a port and a certificate, and send its webhooks, if any, there.

    The program's Secret is filled in too, so that its certificate rotator has nothing to do.
    """
    if not (service := next(_client_configs(objects), {}).get("service")):
        return
    authority, place = new_authority(f"{name}-ca"), certificates(folder, name)
    serving = issue_into(place, f"{service['name']}.{service['namespace']}.svc", authority)
    (place / "ca.crt").write_bytes(authority.certificate)
    point_webhooks_at(objects, folder.port(f"{name}-webhook"), authority.certificate)
    files = {
        "ca.crt": authority.certificate,
        "ca.key": authority.key,
        "tls.crt": serving.certificate,
        "tls.key": serving.key,
    }
    for o in objects:
        if o["kind"] == "Secret":
            o["data"] = {key: base64.b64encode(pem).decode() for key, pem in files.items()}


def manager_settings(folder: Folder, name: str) -> Manifest:
    """Return the settings that Kueue and its like share, with every port on loopback."""
    return {
        "webhook": {
            "host": "127.0.0.1",
            "port": folder.port(f"{name}-webhook"),
            "certDir": str(certificates(folder, name)),
        },
        "health": {"healthProbeBindAddress": folder.address(f"{name}-health")},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"qps": 2000, "burst": 4000},
    }


def certificates(folder: Folder, name: str) -> Path:
    return folder.private / f"{name}-certificates"


def _client_configs(objects: list[Manifest]) -> Iterator[Manifest]:
    for o in objects:
        if o["kind"] in WEBHOOK_KINDS:
            yield from (webhook["clientConfig"] for webhook in o["webhooks"])
        elif webhook := o.get("spec", {}).get("conversion", {}).get("webhook"):
            yield webhook["clientConfig"]
