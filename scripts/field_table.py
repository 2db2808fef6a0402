"""The table that `admission.shape` checks against, from the Kubernetes client's models and ours.

Importing the client's models takes half a second, so the operator reads this table instead.
"""

import json
import re
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from kubernetes.client import models
from pydantic import BaseModel

from kueue_appwrapper.api.appwrapper import Spec

Table = dict[str, dict[str, str]]

_SCALARS = {"str": "string", "datetime": "string", "int": "integer", "bool": "boolean"}
# The client's models call these plain strings or objects.
_TRUE_TYPES = {
    ("EmptyDirVolumeSource", "sizeLimit"): "quantity",
    ("HTTPGetAction", "port"): "port",
    ("PodSpec", "overhead"): "{quantity}",
    ("ResourceFieldSelector", "divisor"): "quantity",
    ("ResourceRequirements", "limits"): "{quantity}",
    ("ResourceRequirements", "requests"): "{quantity}",
    ("TCPSocketAction", "port"): "port",
    ("VolumeResourceRequirements", "limits"): "{quantity}",
    ("VolumeResourceRequirements", "requests"): "{quantity}",
}


def _kubernetes_type(declared: str, table: Table) -> str:
    if inner := re.fullmatch(r"List\[(.+)\]", declared):
        return f"[{_kubernetes_type(inner[1], table)}]"
    if inner := re.fullmatch(r"Dict\[str, (.+)\]", declared):
        return f"{{{_kubernetes_type(inner[1], table)}}}"
    if declared == "object":
        return "any"
    if declared in _SCALARS:
        return _SCALARS[declared]
    name, model = re.sub(r"^(Core)?V1", "", declared), getattr(models, declared)
    if name not in table:
        table[name] = fields = {}
        for attribute, type_ in model.openapi_types.items():
            key = model.attribute_map[attribute]
            fields[key] = _TRUE_TYPES.get((name, key)) or _kubernetes_type(type_, table)
    return name


def _our_type(annotation: Any, table: Table) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return _our_type(next(part for part in parts if part is not NoneType), table)
    if origin is list:
        return f"[{_our_type(parts[0], table)}]"
    if origin is dict:
        return f"{{{_our_type(parts[1], table)}}}"
    if annotation is Any:
        return "any"
    if not issubclass(annotation, BaseModel):
        return _SCALARS[annotation.__name__]
    name = f"AppWrapper{annotation.__name__}"
    table[name] = dict(_our_fields(annotation, table))
    return name


def _our_fields(model: type[BaseModel], table: Table) -> Iterator[tuple[str, str]]:
    for name, field in model.model_fields.items():
        yield field.alias or name, _our_type(field.annotation, table)


def field_table_json() -> str:
    table: Table = {}
    _kubernetes_type("V1PodSpec", table)
    table["AppWrapper"] = {
        "apiVersion": "string",
        "kind": "string",
        "metadata": _kubernetes_type("V1ObjectMeta", table),
        "spec": _our_type(Spec, table),
        "status": "any",
    }
    rows = (f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in sorted(table.items()))
    return "{\n" + ",\n".join(rows) + "\n}\n"
