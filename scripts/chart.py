"""Writes the Helm chart from `config/`, so that the two cannot drift.

A string such as `@.Values.replicas@` marks a place for a Helm expression, and `@if ...@` and
`@end@` enclose what an overlay adds. They become template actions once the YAML is text.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from kueue_appwrapper.api.keys import USUAL_NAMESPACE, VERSION
from kueue_appwrapper.files.config import CONFIG_MAP
from kueue_appwrapper.install.render import (
    KUEUE_ACCOUNT,
    MONITORED_KINDS,
    OVERLAYS,
    WEBHOOK_PORT,
    render,
)
from kueue_appwrapper.k8s.manifest import Manifest, clone
from scripts import chart_checks

_NOTICE = "# Generated from config/ by `make generate`.\n"
_SWITCHES = {
    "pod-gangs": "overlays.podGangs",
    "secrets": "overlays.secrets",
    "monitoring": "overlays.monitoring",
    "multikueue-manager": "overlays.multikueueManager",
    "multikueue-worker": "overlays.multikueueWorker",
    "cert-manager": "certManager.enabled",
}
_PLACEMENT: Manifest = {
    "nodeSelector": {},
    "tolerations": [],
    "affinity": {},
    "topologySpreadConstraints": [],
    "priorityClassName": "",
    "imagePullSecrets": [],
}
_IMAGE = 'printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag)'
# The operator follows the rest of its config with no restart.
_FIXED_CONFIG = 'omit .Values.config "appwrapper"'


def _deployment(objects: list[Manifest]) -> Manifest:
    return next(each for each in objects if each["kind"] == "Deployment")


def _values() -> Manifest:
    spec = _deployment(render())["spec"]
    pod = spec["template"]["spec"]
    return {
        "image": {"repository": pod["containers"][0]["image"], "tag": ""},
        "replicas": spec["replicas"],
        "resources": pod["containers"][0]["resources"],
        **{field: pod.get(field, empty) for field, empty in _PLACEMENT.items()},
        "overlays": dict.fromkeys(
            ("podGangs", "secrets", "monitoring", "multikueueManager", "multikueueWorker"), False
        ),
        "certManager": {"enabled": False},
        "monitoring": {"labels": {}},
        "webhook": {"port": WEBHOOK_PORT},
        "kueue": dict(zip(("namespace", "serviceAccount"), KUEUE_ACCOUNT, strict=True)),
        "config": {},
    }


def _schema_of(value: Any, closed: bool = True) -> Manifest:
    types = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
    schema: Manifest = {"type": types[type(value)]}
    if isinstance(value, dict) and closed:
        open_maps = ("resources", "global", "labels", *_PLACEMENT)
        fields = {key: _schema_of(item, key not in open_maps) for key, item in value.items()}
        schema |= {"properties": fields, "additionalProperties": False}
    return schema


def _schema() -> str:
    config, definitions = chart_checks.config_schema()
    # A parent chart passes `global` down.
    schema = _schema_of(_values() | {"global": {}}) | {"$defs": definitions}
    schema["properties"]["config"] = config
    schema["properties"]["replicas"]["minimum"] = 0
    values = {key: schema["properties"][key]["properties"] for key in ("webhook", "monitoring")}
    values["webhook"]["port"] |= {"minimum": 1024, "maximum": 65535, "not": {"enum": [8081, 8443]}}
    values["monitoring"]["labels"]["additionalProperties"] = {"type": "string"}
    return json.dumps(schema, indent=1) + "\n"


def _with_additions(merged: Any, before: Any, after: Any, switch: str) -> None:
    """Put into `merged` what `after` has beyond `before`, between marks."""
    opening = f"@if .Values.{switch}@"
    if isinstance(after, list) and after[len(before) :]:
        merged += [opening, *after[len(before) :], "@end@"]
    if isinstance(after, dict) and (added := {k: v for k, v in after.items() if k not in before}):
        merged |= {opening: None, **added, "@end@": None}
    if isinstance(before, dict | list):
        for key in before if isinstance(before, dict) else range(len(before)):
            _with_additions(merged[key], before[key], after[key], switch)


def _objects() -> dict[str, list[Manifest]]:
    """The objects of each template file."""

    def by_name(overlays: tuple[str, ...]) -> dict[tuple[str, str], Manifest]:
        account = ("@.Values.kueue.namespace@", "@.Values.kueue.serviceAccount@")
        objects = render(overlays=overlays, kueue_account=account)
        return {(o["kind"], o["metadata"]["name"]): o for o in objects if o["kind"] != "Namespace"}

    merged = by_name(())
    files = {"operator": list(merged.values())}
    for position, name in enumerate(OVERLAYS):
        before, after = by_name(OVERLAYS[:position]), by_name(OVERLAYS[: position + 1])
        for key in before:
            _with_additions(merged[key], before[key], after[key], _SWITCHES[name])
        merged |= (added := {key: clone(o) for key, o in after.items() if key not in before})
        files[name] = list(added.values())
    files["crd"] = [files["operator"].pop(0)]
    files["crd"][0]["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    _take_values(_deployment(files["operator"])["spec"])
    for each in (each for each in files["monitoring"] if each["kind"] in MONITORED_KINDS):
        own = " ".join(f'"{key}" "{value}"' for key, value in each["metadata"]["labels"].items())
        each["metadata"]["labels"] = f"@merge (dict {own}) .Values.monitoring.labels@"
    metadata = {"name": CONFIG_MAP, "namespace": USUAL_NAMESPACE}
    data = {"config.yaml": "@.Values.config | toYaml@"}
    files["config"] = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    ]
    return files


def _take_values(spec: Manifest) -> None:
    pod = spec["template"]["spec"]
    spec["replicas"] = "@.Values.replicas@"
    pod["containers"][0] |= {"image": f"@{_IMAGE}@", "resources": "@.Values.resources@"}
    pod["containers"][0]["ports"][0]["containerPort"] = "@.Values.webhook.port@"
    pod["containers"][0]["args"][2] = '@printf "--webhook-bind-address=:%v" .Values.webhook.port@'
    for field in _PLACEMENT:
        pod.pop(field, None)
        pod |= {f"@if .Values.{field}@": None, field: f"@.Values.{field}@", f"@end {field}@": None}
    checksum = {"checksum/config": f"@{_FIXED_CONFIG} | toJson | sha256sum@"}
    spec["template"]["metadata"] |= {
        f"@if {_FIXED_CONFIG}@": None,
        "annotations": checksum,
        "@end@": None,
    }


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A namespace such as 123 must stay a string.
        style = "|" if "\n" in data else '"' if USUAL_NAMESPACE in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _template(name: str) -> str:
    text = yaml.dump_all(_objects()[name], Dumper=_Dumper, sort_keys=False, width=2**30)
    text = text.replace("{{", '{{ "{{" }}').replace(USUAL_NAMESPACE, "{{ .Release.Namespace }}")
    text = re.sub(r"(?m)^( *)(?:- )?'@(if [^@]*|end)[^@]*@'(?:: null)?$", r"\1{{- \2 }}", text)
    text = re.sub(r"'@([^@]*)@'", r"{{ \1 | toJson }}", text)
    if switch := (_SWITCHES | {"config": "config"}).get(name):
        text = f"{{{{- if .Values.{switch} }}}}\n{text}{{{{- end }}}}\n"
    return "{{/* Generated from config/ by `make generate`. */}}\n" + text


def _chart() -> str:
    chart = {
        "apiVersion": "v2",
        "name": "kueue-appwrapper",
        "description": "Queue any Kubernetes workload in Kueue, as one unit",
        "version": VERSION,
        "appVersion": VERSION,
        "kubeVersion": ">=1.30.0-0",
    }
    return _NOTICE + yaml.safe_dump(chart, sort_keys=False)


CHART: dict[str, Callable[[], str]] = {
    "Chart.yaml": _chart,
    "values.yaml": lambda: _NOTICE + yaml.safe_dump(_values(), sort_keys=False),
    "values.schema.json": _schema,
    "templates/NOTES.txt": Path(__file__).with_name("chart_notes.txt").read_text,
    "templates/checks.yaml": chart_checks.template,
    **{
        f"templates/{name}.yaml": partial(_template, name)
        for name in ("crd", "operator", "config", *OVERLAYS)
    },
}
