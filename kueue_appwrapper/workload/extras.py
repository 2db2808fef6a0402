"""The fields of a pod spec, outside its containers, that Kueue charges for."""

from dataclasses import dataclass, field

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.quantities import (
    Resources,
    format_resources,
    parse_resources,
    requests_of,
)

_CLAIM_FIELDS = ("name", "resourceClaimName", "resourceClaimTemplateName")


@dataclass(frozen=True, slots=True)
class PodExtras:
    overhead: Resources = field(default_factory=dict)
    pod_level: Resources = field(default_factory=dict)
    claims: tuple[tuple[str, ...], ...] = ()
    runtime_class: str = ""

    @classmethod
    def of(cls, spec: Manifest) -> "PodExtras":
        """Raises ValueError for a malformed quantity."""
        claims = maps_at(spec, "resourceClaims")
        found = cls(
            parse_resources(map_at(spec, "overhead")),
            requests_of(spec),
            tuple(tuple(text_at(claim, key) for key in _CLAIM_FIELDS) for claim in claims),
            text_at(spec, "runtimeClassName"),
        )
        # Most pods have none, and a large cache then holds one object.
        return NO_EXTRAS if found == NO_EXTRAS else found

    def as_fields(self) -> Manifest:
        """The fields of a pod spec, without the empty ones."""
        claims = [
            {key: value for key, value in zip(_CLAIM_FIELDS, claim, strict=True) if value}
            for claim in self.claims
        ]
        pod_level = {"requests": format_resources(self.pod_level)}
        # A PodTemplate with a request for huge pages is invalid without the same limit.
        if huge := {n: v for n, v in pod_level["requests"].items() if n.startswith("hugepages-")}:
            pod_level["limits"] = huge
        fields = {
            "overhead": format_resources(self.overhead),
            "resources": pod_level if self.pod_level else None,
            "resourceClaims": claims,
            "runtimeClassName": self.runtime_class,
        }
        return {name: value for name, value in fields.items() if value}

    def lacks(self, wanted: "PodExtras") -> list[str]:
        """The names of the fields in which these charge for less than `wanted`."""
        short = {
            "overhead": _is_below(self.overhead, wanted.overhead),
            "resources": _is_below(self.pod_level, wanted.pod_level),
            "resourceClaims": not set(wanted.claims) <= set(self.claims),
            "runtimeClassName": wanted.runtime_class not in ("", self.runtime_class),
        }
        return [name for name, is_short in short.items() if is_short]


NO_EXTRAS = PodExtras()


def _is_below(amounts: Resources, wanted: Resources) -> bool:
    return any(amounts.get(name, 0) < amount for name, amount in wanted.items())
