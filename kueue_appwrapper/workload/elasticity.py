"""Whether the components that ask to be elastic can be, and what to change where they cannot."""

from collections.abc import Iterator

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.api.status import WAITING_PHASES
from kueue_appwrapper.k8s.manifest import dig, maps_at
from kueue_appwrapper.k8s.paths import Step, format_path
from kueue_appwrapper.kinds import ELASTIC_KINDS, as_elastic, asks_to_be_elastic
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.workload import topology
from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.kueue import KueueSettings, Mode

_FIXED_SIZE = "FixedSize"
_FIELD = f"metadata.annotations[{keys.ELASTIC}]"
_MIN_PARALLELISM = f"{keys.KUEUE_PREFIX}job-min-parallelism"


def wants_slices(wrapper: AppWrapper) -> bool:
    return any(asks_to_be_elastic(component.template) for component in wrapper.spec.components)


def is_elastic(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> bool:
    """Whether its requests are granted. An attempt stays as it began, as its pods have the gate."""
    if wrapper.status.phase in WAITING_PHASES or wrapper.is_dispatched:
        return not _obstacle(wrapper, plan, kueue)
    return any(entry.fewest_pods is not None for entry in wrapper.status.component_status)


def _obstacle(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> str:
    """Return why none of its components can be elastic, with the fix."""
    if kueue.mode is Mode.BUILTIN:
        problem = "Kueue's own integration cannot resize an AppWrapper"
        return f"{problem}: an admin must run `kubectl appwrapper mode external`"
    if wrapper.is_dispatched or wrapper.is_copy:
        return "MultiKueue cannot resize an AppWrapper: submit it to a queue of one cluster"
    if not kueue.has(Feature.SLICES):
        return f"this Kueue cannot resize a job: an admin must turn on its gate {Feature.SLICES}"
    if wrapper.prebuilt_name:
        return f"a prebuilt Workload cannot be resized: remove {keys.PREBUILT_LABEL}"
    for component in wrapper.spec.components:
        if dig(component.template, "metadata", "annotations", _MIN_PARALLELISM) is not None:
            return f"Kueue admits no elastic job in part: remove {_MIN_PARALLELISM}"
    for pod_set in plan.pod_sets():
        for name in sorted(topology.annotations_of(pod_set).keys() - {"unconstrained-topology"}):
            problem = "Kueue cannot keep an elastic job in a topology domain"
            return f"{problem}: remove {topology.PREFIX}{name} from {pod_set.field}"
    return ""


def check_elasticity(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> Iterator[Finding]:
    """Warn of each request that is not granted. A stored AppWrapper then runs at a fixed size."""
    if wrapper.metadata.annotations.get(keys.ELASTIC) == "true":
        problem = "an AppWrapper is not resized as a whole: move this to a component's template"
        yield warning(_FIELD, problem, _FIXED_SIZE)
    for each in plan.components:
        if asks_to_be_elastic(each.manifest) and not each.elastic:
            if as_elastic(each.kind, each.manifest):
                why = _obstacle(wrapper, plan, kueue) or "it began at a fixed size: queue it again"
                problem = f"{why}, or remove this annotation"
            else:
                problem = f"only {ELASTIC_KINDS} can be elastic: remove this annotation"
            yield warning(f"{each.field}.template.{_FIELD}", problem, _FIXED_SIZE)


def as_refusal(finding: Finding) -> Finding:
    """Return an error in place of such a warning, for a new AppWrapper."""
    return error(finding.field, finding.message) if finding.code == _FIXED_SIZE else finding


def check_gated_pods(component: PlannedComponent) -> Iterator[Finding]:
    """Refuse whatever would give pods Kueue's gate where nothing lifts it."""
    problem = "only a component itself can be elastic, so these pods would never start"
    for steps in filter(None, _requests_in(component.manifest, ())):
        field = f"{component.field}.{format_path(*steps)}.{_FIELD}"
        yield error(field, f"{problem}: move this annotation to its top, or remove it")
    for pod_set in () if asks_to_be_elastic(component.manifest) else component.pod_sets:
        if {"name": keys.ELASTIC} in maps_at(pod_set.template, "spec", "schedulingGates"):
            fix = f"remove {keys.ELASTIC}, or give the component that annotation"
            yield error(f"{pod_set.field}.spec.schedulingGates", f"nothing lifts this gate: {fix}")


def _requests_in(value: object, steps: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    if isinstance(value, dict):
        yield from [steps] if asks_to_be_elastic(value) else ()
        for key in value.keys() & {"spec", "template", "jobTemplate", "replicatedJobs"}:
            yield from _requests_in(value[key], (*steps, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _requests_in(item, (*steps, index))
