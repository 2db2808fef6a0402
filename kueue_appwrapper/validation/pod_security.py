"""The dry runs that ask Pod Security about the pods which a component's controller will create."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kueue_appwrapper.api import foreign
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.workload.compose import standing_alone, with_containers

# These may name a component that does not exist yet, or get the pod refused for another reason.
_LEFT_OUT = ("serviceAccount", "serviceAccountName", "priorityClassName", "nodeName")
# Pod Security reads none of these. Without them, the jobs of a sweep can share one probe.
_COMMAND = ("command", "args", "env")


class Probe(NamedTuple):
    pod: Manifest
    """Only a Pod shows what is enforced."""
    pod_template: Manifest
    """If the Pod is refused before Pod Security sees it, this still gets its warning."""


def probes_of(plan: Plan, namespace: str) -> Iterator[tuple[str, Probe]]:
    """Yield each pod set's field and probe, except for pods that we create, which get a dry run."""
    identity = {"generateName": "pod-security-", "namespace": namespace}
    for component in plan.components:
        tried = component.kind.traits.is_pod or component.also_creates
        for pod_set in (each for each in component.pod_sets if each.template and not tried):
            given = with_containers(standing_alone(pod_set.template), _without_its_command)
            spec = {field: v for field, v in given["spec"].items() if field not in _LEFT_OUT}
            pod = {"kind": "Pod", "metadata": given["metadata"] | identity, "spec": spec}
            template = {"kind": "PodTemplate", "metadata": identity, "template": given}
            yield pod_set.field, Probe(pod | {"apiVersion": "v1"}, template | {"apiVersion": "v1"})


def _without_its_command(container: Manifest) -> Manifest:
    return {field: value for field, value in container.items() if field not in _COMMAND}


def judge_probe(refusal: str, warnings: Iterable[str]) -> list[str]:
    """Pass on what Pod Security has said in the API server's answer, if anything."""
    if verdict := foreign.pod_security_verdict(refusal):
        return [f"these pods will be refused, because each {verdict}"]
    return [f"these pods {v}" for v in filter(None, map(foreign.pod_security_verdict, warnings))]
