"""Kueue's visibility API on loopback, if the config that the sandbox was given turns it on.

It is off otherwise, because no namespace can be deleted while an aggregated API is down.
"""

from dataclasses import replace
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest, dig, is_true, map_at
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.gomodules import GoModule

_GATE, _NAME = "VisibilityOnDemand", "kueue-visibility"
_API_SERVICES = Resource("apiregistration.k8s.io/v1", "APIService", "apiservices", False)


def _is_asked_for(settings: Manifest) -> bool:
    return dig(settings, "featureGates", _GATE) is True


def _is_on(folder: Folder) -> bool:
    return _is_asked_for(folder.setting("kueue"))


def relinked(kueue: GoModule, settings: Manifest) -> GoModule:
    """Move its certificates to the working directory. No setting moves them from `/visibility`."""
    variable = f"{kueue.path}/pkg/visibility.certDir={_NAME}"
    return replace(kueue, variables=(variable,)) if _is_asked_for(settings) else kueue


def command(folder: Folder, kueue: list[str], login: Path) -> list[str]:
    """Return Kueue's command. Its visibility server does not read the variable KUBECONFIG."""
    in_the_folder = ["/usr/bin/env", "-C", str(folder.private), *kueue, f"--kubeconfig={login}"]
    return in_the_folder if _is_on(folder) else kueue


def configured(folder: Folder, config: Manifest) -> Manifest:
    """Return Kueue's config with the server off or on loopback, and never on every interface."""
    config = config | {"featureGates": map_at(config, "featureGates") | {_GATE: _is_on(folder)}}
    if _is_on(folder):
        config["visibilityServer"] = {"bindAddress": "127.0.0.1", "bindPort": folder.port(_NAME)}
    return config


def apiserver_flags(folder: Folder) -> list[str]:
    """Issue the certificate with which the API server vouches for a user, and return its flags."""
    if not _is_on(folder):
        return []
    authority, place = new_authority("front-proxy-ca"), folder.private / "front-proxy"
    issue_into(place, "front-proxy", authority)
    (place / "ca.crt").write_bytes(authority.certificate)
    return [
        f"--proxy-client-cert-file={place / 'tls.crt'}",
        f"--proxy-client-key-file={place / 'tls.key'}",
        f"--requestheader-client-ca-file={place / 'ca.crt'}",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    ]


def register(folder: Folder, shipped: list[Manifest]) -> None:
    """Send the API's requests to the running Kueue, and wait until they arrive."""
    for api in (each for each in shipped if each["kind"] == "APIService" and _is_on(folder)):
        name, service = api["metadata"]["name"], api["spec"]["service"]
        local = {"type": "ExternalName", "externalName": "localhost"}
        folder.apply({"apiVersion": "v1", "kind": "Service", "metadata": service, "spec": local})
        spec = api["spec"] | {"service": service | {"port": folder.port(_NAME)}}
        folder.apply(api | {"spec": spec})
        _await(folder, name)


def _await(folder: Folder, name: str) -> None:
    folder.process("kueue").wait_until(
        lambda: is_true(folder.get(_API_SERVICES, "", name), "Available"), f"serve {name}"
    )
