"""Derived names. One that fits is kept as it is; one that does not is cut and given a hash."""

import hashlib
import re

from kueue_appwrapper.api import keys

LABEL_LIMIT = 63
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_WORKLOAD_PREFIX = "appwrapper-"


def digest(*parts: object, length: int = 8) -> str:
    text = "\n".join(map(str, parts)).encode(errors="backslashreplace")
    return hashlib.sha1(text, usedforsecurity=False).hexdigest()[:length]


def is_dns_label(name: str) -> bool:
    return _DNS_LABEL.fullmatch(name) is not None


def is_object_name(name: str) -> bool:
    return len(name) <= 253 and _SUBDOMAIN.fullmatch(name) is not None


def _shortened(name: str, limit: int) -> str:
    return f"{name[: limit - 9].rstrip('-.')}-{digest(name)}"


def label_value(name: str) -> str:
    return name if len(name) <= LABEL_LIMIT else _shortened(name, LABEL_LIMIT)


def dns_label(name: str, suffix: str) -> str:
    """`name` + `suffix` as a DNS label that still tells two names apart."""
    if is_dns_label(name + suffix):
        return name + suffix
    return _shortened(name, LABEL_LIMIT - len(suffix)).replace(".", "-") + suffix


def generated_name(prefix: str, wrapper_uid: str, index: int) -> str:
    """Stands in for the API server's random suffix, so that a repeated create is refused."""
    return prefix[: LABEL_LIMIT - 5] + digest(wrapper_uid, index, length=5)


def workload_name(wrapper_name: str, wrapper_uid: str) -> str:
    """The name that Kueue's own integration would choose."""
    suffix = digest(keys.KIND, keys.GROUP, wrapper_name, wrapper_uid, length=5)
    return f"{(_WORKLOAD_PREFIX + wrapper_name)[:247].rstrip('.')}-{suffix}"


def wrapper_name_in(name: str, wrapper_uid: str) -> str | None:
    """The wrapper that a Workload of this name was made for, if its hash proves one."""
    candidate = name[len(_WORKLOAD_PREFIX) : -6]
    return candidate if workload_name(candidate, wrapper_uid) == name else None
