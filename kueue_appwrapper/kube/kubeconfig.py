"""Reads a kubeconfig as kubectl does. What cannot be used raises ValueError."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import yaml

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at

Headers = tuple[tuple[str, str], ...]
_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def read_context(paths: Sequence[str], name: str | None) -> tuple[str, Manifest, Manifest]:
    """Return a context's namespace, cluster and user. Of several files, the first one wins."""
    files = {Path(path).absolute(): yaml.safe_load(Path(path).read_bytes()) for path in paths}

    def entry(kind: str, wanted: object) -> Manifest:
        for path, config in files.items():
            for each in maps_at(config, f"{kind}s"):
                if str(each.get("name")) == str(wanted):
                    return _with_absolute_paths(map_at(each, kind), path.parent)
        raise ValueError(f"it has no {kind} {wanted}")

    current = (map_at(config).get("current-context") for config in files.values())
    if not (name := name or next(filter(None, current), None)):
        raise ValueError("it has no current-context: give --context")
    context = entry("context", name)
    cluster = entry("cluster", context.get("cluster"))
    if not (server := text_at(cluster, "server")):
        raise ValueError(f"its cluster {context['cluster']} has no server")
    cluster["server"] = server if "://" in server else f"https://{server}"
    user = entry("user", context["user"]) if context.get("user") else {}
    return str(context.get("namespace") or "default"), cluster, user


def _with_absolute_paths(entry: Manifest, folder: Path) -> Manifest:
    if os.sep in (command := text_at(entry, "exec", "command")):
        entry["exec"]["command"] = str(folder / command)
    return entry | {key: str(folder / entry[key]) for key in _FILES if entry.get(key)}


def headers_for(
    cluster: Manifest, user: Manifest, as_user: str, as_groups: Sequence[str]
) -> Headers:
    """Return the headers of every request. The arguments override the kubeconfig."""
    extra = map_at(user, "as-user-extra").items()
    headers = [
        *(("Impersonate-Group", group) for group in as_groups or user.get("as-groups") or ()),
        *([("Impersonate-Uid", user["as-uid"])] if user.get("as-uid") else ()),
        *((f"Impersonate-Extra-{quote(k, safe='')}", v) for k, values in extra for v in values),
    ]
    if name := as_user or user.get("as"):
        headers.append(("Impersonate-User", name))
    elif headers:
        raise ValueError("acting as a group or a UID needs a user too: give --as")
    if unfit := [value for _, value in headers if not str(value).isprintable()]:
        raise ValueError(f"cannot act as {unfit[0]!r}")
    if cluster.get("disable-compression"):
        headers.append(("Accept-Encoding", "identity"))
    return tuple((key, str(value)) for key, value in headers)
