"""Derived names. A name that is too long is truncated and given a hash; others are unchanged."""

import hashlib
import re

LABEL_LIMIT = 63
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_WORD = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


def digest(*parts: object, length: int = 8) -> str:
    text = "\n".join(map(str, parts)).encode(errors="backslashreplace")
    return hashlib.sha1(text, usedforsecurity=False).hexdigest()[:length]


def is_dns_label(name: str) -> bool:
    return _DNS_LABEL.fullmatch(name) is not None


def is_object_name(name: str) -> bool:
    return len(name) <= 253 and _SUBDOMAIN.fullmatch(name) is not None


def is_label_word(text: str) -> bool:
    return _WORD.fullmatch(text) is not None


def is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    return is_label_word(name) and (not slash or is_object_name(prefix))


def _shortened(name: str, limit: int) -> str:
    return f"{name[: limit - 9].rstrip('-.')}-{digest(name)}"


def label_value(name: str) -> str:
    return name if len(name) <= LABEL_LIMIT else _shortened(name, LABEL_LIMIT)


def dns_label(name: str, suffix: str) -> str:
    """Return `name` + `suffix` as a DNS label. A hash keeps shortened names distinct."""
    if is_dns_label(name + suffix):
        return name + suffix
    return _shortened(name, LABEL_LIMIT - len(suffix)).replace(".", "-") + suffix


def generated_name(prefix: str, wrapper_uid: str, index: int, limit: int = LABEL_LIMIT) -> str:
    """Like `generateName`, but deterministic, so that a repeated create gets AlreadyExists."""
    return prefix[: max(min(limit, LABEL_LIMIT) - 5, 1)] + digest(wrapper_uid, index, length=5)
