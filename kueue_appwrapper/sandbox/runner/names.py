"""Which pods share a network, and the names and addresses that they have in it. No I/O."""

import hashlib
from collections.abc import Iterable

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at


def network_of(pod: Manifest) -> tuple[str, str]:
    """Return the key of the pod's network. Each job has its own, so that ports do not collide."""
    owners = (owner["uid"] for owner in maps_at(pod, "metadata", "ownerReferences"))
    wrapper = text_at(pod, "metadata", "labels", keys.WRAPPER_LABEL)
    job = wrapper or text_at(pod, "spec", "subdomain") or next(owners, "")
    return pod["metadata"]["namespace"], job


def hostname_of(pod: Manifest) -> str:
    return text_at(pod, "spec", "hostname") or text_at(pod, "metadata", "name")[:63].rstrip("-.")


def address_of(hostname: str) -> str:
    """Return a loopback address that a pod shares with the one that replaces it."""
    return "127.{}.{}.{}".format(*(1 + n % 254 for n in hashlib.sha256(hostname.encode()).digest()))


def hosts_lines(pod: Manifest, services: Iterable[Manifest]) -> list[str]:
    """Return the lines of /etc/hosts for the pod, and for each Service that selects it."""
    hostname, namespace = hostname_of(pod), pod["metadata"]["namespace"]
    subdomain, labels = text_at(pod, "spec", "subdomain"), map_at(pod, "metadata", "labels")
    names = [f"{hostname}.{subdomain}"] if subdomain else []
    for service in services:
        if (selector := map_at(service, "spec", "selector")) and selector.items() <= labels.items():
            names.append(service["metadata"]["name"])
    endings = (f".{namespace}.svc.cluster.local", f".{namespace}.svc", f".{namespace}", "")
    entries = [[name + ending for ending in endings] for name in names]
    if subdomain:
        entries[0].append(hostname)
    else:
        entries.insert(0, [hostname])
    return [f"{address_of(hostname)} {' '.join(entry)}\n" for entry in entries]
