"""Makes a pod's volumes as folders of this machine, and a container's mounts of them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import CONFIG_MAPS, SECRETS
from kueue_appwrapper.sandbox.runner import bubblewrap, environment
from kueue_appwrapper.sandbox.runner.claims import Claims
from kueue_appwrapper.sandbox.runner.environment import KINDS, NotReadyError, Sources

_SHARED_MEMORY = "/dev/shm"
_USUAL_SHARED_MEMORY = 64 << 20
_PROJECTED = (*KINDS, "downwardAPI")


class Volume(NamedTuple):
    path: Path
    read_only: bool = False
    memory: int | None = None
    """The size of an emptyDir in memory, or 0 if it has no limit."""


async def fetch(client: ApiClient, pod: Manifest, wanted: Iterable[tuple[str, str]]) -> Sources:
    namespace = pod["metadata"]["namespace"]
    return {
        (kind, name): await client.get(
            SECRETS if kind == "secret" else CONFIG_MAPS, namespace, name
        )
        for kind, name in set(wanted)
    }


async def make(
    volume: Manifest, pod: Manifest, folder: Path, client: ApiClient, claims: Claims
) -> Volume:
    """Return the volume, made in `folder` unless it outlasts the pod. Raises NotReadyError."""
    if claim := volume.get("persistentVolumeClaim"):
        path = await claims.folder_of(pod["metadata"]["namespace"], claim["claimName"])
        return Volume(path, claim.get("readOnly", False))
    if host := volume.get("hostPath"):
        if host.get("type") == "DirectoryOrCreate":
            Path(host["path"]).mkdir(parents=True, exist_ok=True)  # noqa: ASYNC240
        return Volume(Path(host["path"]))
    kind = next(key for key in volume if key != "name")
    if kind in ("emptyDir", "ephemeral"):
        _write(folder, {})
        size = int(parse_quantity(volume[kind].get("sizeLimit", "0")))
        return Volume(folder, memory=size if volume[kind].get("medium") == "Memory" else None)
    if kind not in (*_PROJECTED, "projected"):
        raise NotReadyError(f"the sandbox has no volumes of the type {kind}")
    parts = maps_at(volume, "projected", "sources") if kind == "projected" else [volume]
    wanted = ((k, environment.name_in(part[k])) for part in parts for k in KINDS if k in part)
    sources, mode = await fetch(client, pod, wanted), volume[kind].get("defaultMode", 0o644)
    files = {
        item["path"]: (content, item.get("mode", mode))
        for part in parts
        for item, content in _files(part, pod, sources)
    }
    _write(folder, files)
    return Volume(folder, read_only=True)


def mounts_of(
    container: Manifest, volumes: Mapping[str, Volume], variables: Mapping[str, str]
) -> Iterator[bubblewrap.Mount]:
    """Yield the container's mounts. One replaces an earlier one at the same path."""
    yield bubblewrap.memory(_SHARED_MEMORY, _USUAL_SHARED_MEMORY)
    for mount in maps_at(container, "volumeMounts"):
        volume, path = volumes[mount["name"]], mount["mountPath"]
        if volume.memory is not None and path.rstrip("/") == _SHARED_MEMORY:
            yield bubblewrap.memory(path, volume.memory)
            continue
        part = mount.get("subPath") or environment.expand(text_at(mount, "subPathExpr"), variables)
        if not (source := (volume.path / part).resolve()).is_relative_to(volume.path.resolve()):
            raise NotReadyError(f'the subPath "{part}" leads out of the volume "{mount["name"]}"')
        if part and not source.exists():
            source.mkdir(parents=True)
        yield bubblewrap.bind(
            path, source, read_only=volume.read_only or mount.get("readOnly", False)
        )


def _files(part: Manifest, pod: Manifest, sources: Sources) -> Iterator[tuple[Manifest, bytes]]:
    for item in maps_at(part, "downwardAPI", "items"):
        yield item, environment.downward(item, pod, {}).encode()
    for kind in part.keys() & KINDS:
        data = environment.data_of(sources, kind, part[kind])
        for item in part[kind].get("items") or [{"key": key, "path": key} for key in data]:
            if item["key"] in data:
                yield item, data[item["key"]]
            elif not part[kind].get("optional"):
                raise NotReadyError(f"{kind.lower()} references non-existent key: {item['key']}")


def _write(folder: Path, files: Mapping[str, tuple[bytes, int]]) -> None:
    """Write files as a kubelet does, behind links, which a program that copies them has to mind."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (content, mode) in files.items():
        file, top = folder / "..data" / name, Path(name).parts[0]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode)
        if not (folder / top).is_symlink():
            (folder / top).symlink_to(f"..data/{top}")
