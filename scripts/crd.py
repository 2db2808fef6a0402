"""The CRD, generated from the models."""

from typing import Any

import yaml

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED, RESOURCES_DEPLOYED, UNHEALTHY
from kueue_appwrapper.k8s.manifest import Manifest


def _condition(type_: str, field: str = "status") -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'


_COLUMNS = [
    {"name": "Status", "type": "string", "jsonPath": ".status.phase"},
    {"name": "Quota Reserved", "type": "string", "jsonPath": _condition(QUOTA_RESERVED)},
    {"name": "Resources Deployed", "type": "string", "jsonPath": _condition(RESOURCES_DEPLOYED)},
    {"name": "Unhealthy", "type": "string", "jsonPath": _condition(UNHEALTHY)},
    {
        "name": "Queue",
        "type": "string",
        "jsonPath": ".metadata.labels." + keys.QUEUE_LABEL.replace(".", r"\."),
    },
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {
        "name": "Reason",
        "type": "string",
        "jsonPath": _condition(QUOTA_RESERVED, "message"),
        "priority": 1,
    },
]


# The API server enforces this without our webhook. An empty string equals an absent field.
_MANAGER_IS_FIXED = {
    "rule": " == ".join(f'(has({s}.managedBy) ? {s}.managedBy : "")' for s in ("self", "oldSelf")),
    "fieldPath": ".managedBy",
    "message": "this cannot change: create a new AppWrapper",
}


def _structural(schema: Manifest, definitions: Manifest) -> Manifest:
    """Inline references and unions, which a CRD may not have. Drop defaults, as upstream does."""
    schema = dict(schema)
    if options := schema.pop("anyOf", None):
        schema = next(option for option in options if option.get("type") != "null") | schema
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    result: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "properties":
            result[key] = {name: _structural(part, definitions) for name, part in value.items()}
        elif key == "additionalProperties" and value is True:
            result["x-kubernetes-preserve-unknown-fields"] = True
        elif key in ("items", "additionalProperties"):
            result[key] = _structural(value, definitions)
        elif key not in ("title", "default", "$defs"):
            result[key] = value
    return result


def custom_resource_definition() -> Manifest:
    generated = AppWrapper.model_json_schema()
    schema = _structural(generated, generated["$defs"])
    schema["properties"]["metadata"] = {"type": "object"}
    schema["properties"]["spec"]["x-kubernetes-validations"] = [_MANAGER_IS_FIXED]
    # The status is always written whole. Tracking each field's owner would slow every write.
    schema["properties"]["status"]["x-kubernetes-map-type"] = "atomic"
    # kstatus would take an object with no status to be ready.
    schema["properties"]["status"]["default"] = {"observedGeneration": -1}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"appwrappers.{keys.GROUP}"},
        "spec": {
            "group": keys.GROUP,
            "names": {
                "kind": keys.KIND,
                "listKind": f"{keys.KIND}List",
                "plural": "appwrappers",
                "singular": "appwrapper",
                "shortNames": ["aw"],
            },
            "scope": "Namespaced",
            "versions": [
                {
                    "name": keys.API_VERSION.rpartition("/")[2],
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "selectableFields": [{"jsonPath": ".status.phase"}],
                    "additionalPrinterColumns": _COLUMNS,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


class _NoAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def crd_yaml() -> str:
    body = yaml.dump(custom_resource_definition(), Dumper=_NoAliases, sort_keys=False, width=100)
    return f"# Generated from the models by `make generate`.\n{body}"
