"""Makes the chart refuse a config that the operator would refuse.

The schema checks each value, and a template compares the durations with each other.
"""

import re

from kueue_appwrapper.api.config import NOT_ABOVE, Config, Gangs, keys_of
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_duration
from kueue_appwrapper.podgroup import NO_GANG, SCHEDULERS, config_problems

_PORT = "[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]"
_SECTION = "appwrapper.faultTolerance"
_TEMPLATE = """\
{{/* Generated from the config's model by `make generate`. */}}
{{- $given := dig "appwrapper" "faultTolerance" dict .Values.config }}
{{- $nanoseconds := dict }}
{{- $start := now }}
{{- range $key, $default := dict DEFAULTS }}
{{- $value := dig $key $default $given }}
{{- if kindIs "string" $value }}
{{- $value = ((mustDateModify $value $start).Sub $start).Nanoseconds }}
{{- end }}
{{- $_ := set $nanoseconds $key (int64 $value) }}
{{- end }}
{{- range list PAIRS }}
{{- if gt (get $nanoseconds (first .)) (get $nanoseconds (last .)) }}
{{- fail (printf "config.SECTION: %s is above %s" (first .) (last .)) }}
{{- end }}
{{- end }}
{{- if eq (get $nanoseconds "successTTLCeiling" | int64) 0 }}
{{- fail "config.SECTION: successTTLCeiling must be above 0" }}
{{- end }}
"""


def config_schema() -> tuple[Manifest, Manifest]:
    """Return the schema of the config, and the definitions that it refers to."""
    config = Config.model_json_schema()
    definitions = config.pop("$defs")
    for section in (config, *definitions.values()):
        section["additionalProperties"] = False
        for field in section["properties"].values():
            for key in ("default", "title"):
                field.pop(key, None)
    for name in ("Metrics", "Health"):
        definitions[name]["properties"]["bindAddress"]["pattern"] = f"^(0?|.*:0*({_PORT}))$"
    gangs = definitions["Gangs"]["properties"]
    names = (NO_GANG, "auto", *SCHEDULERS)
    gangs["default"]["enum"] = [name for name in names if not config_problems(Gangs(default=name))]
    gangs["schedulerNames"]["propertyNames"] = {"enum": list(SCHEDULERS)}
    return config, definitions


def template() -> str:
    defaults = keys_of(Config())
    compared = sorted({"successTTLCeiling", *(key for pair in NOT_ABOVE for key in pair)})
    parts = {
        "DEFAULTS": " ".join(
            f'"{key}" "{format_duration(defaults[f"{_SECTION}.{key}"])}"' for key in compared
        ),
        "PAIRS": " ".join(f'(list "{lower}" "{upper}")' for lower, upper in NOT_ABOVE),
        "SECTION": _SECTION,
    }
    return re.sub("|".join(parts), lambda match: parts[match[0]], _TEMPLATE)
