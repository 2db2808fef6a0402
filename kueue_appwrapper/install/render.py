"""Choose and render the objects of an install."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from kueue_appwrapper.install import kustomize
from kueue_appwrapper.install.kustomize import Manifest

OVERLAYS = ("pod-gangs", "secrets", "monitoring")

# The order of creation. A namespace precedes its objects, RBAC precedes the pods that need it,
# and the webhook configurations fail closed, so they follow the Deployment that serves them.
_ORDER = {
    "Namespace": -2,
    "CustomResourceDefinition": -1,
    "Deployment": 1,
    "MutatingWebhookConfiguration": 2,
    "ValidatingWebhookConfiguration": 2,
}


def config_tree() -> Path:
    """Find `config/`, which is inside this package in a wheel and at the top of a checkout."""
    here = Path(__file__).parent
    return here / "config" if (here / "config").is_dir() else here.parents[1] / "config"


def render(
    image: str | None = None, *, crd: bool = True, overlays: Iterable[str] = ()
) -> list[Manifest]:
    """The objects to apply, in order."""
    objects = kustomize.build(config_tree() / "default")
    for name in dict.fromkeys(overlays):
        if name not in OVERLAYS:
            raise ValueError(f"unknown overlay {name!r}: choose from {', '.join(OVERLAYS)}")
        objects = kustomize.build(config_tree() / "overlays" / name, objects)
    if image is not None:
        if image.split() != [image]:
            raise ValueError(f"{image!r} is not an image name")
        [deployment] = [o for o in objects if o["kind"] == "Deployment"]
        deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image
    kept = [o for o in objects if crd or o["kind"] != "CustomResourceDefinition"]
    return sorted(kept, key=lambda o: _ORDER.get(o["kind"], 0))


def as_yaml(objects: list[Manifest]) -> str:
    return yaml.safe_dump_all(objects, sort_keys=False)


def kueue_patch() -> Manifest:
    """The keys of Kueue's configuration that make AppWrapper an external framework."""
    patch: Manifest = kustomize.load(config_tree() / "kueue" / "external-framework.yaml")[0]
    return patch
