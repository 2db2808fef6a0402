"""What an AppWrapper would be charged, and the objects that it would make, before any admission."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, error, errors_in
from kueue_appwrapper.diagnosis.wording import amount, counted
from kueue_appwrapper.k8s.gpus import gpus_in, gpus_per_unit
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import Resources, total
from kueue_appwrapper.plan.claims import claims_of, with_devices, wrapped_devices
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.plan.references import ref_in
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.validation.review import Review
from kueue_appwrapper.validation.validate import Validation
from kueue_appwrapper.workload.compose import compose_workload, shared_pod_sets, wanted_priority


@dataclass(frozen=True)
class Preview:
    heading: str
    charges: list[list[str]]
    """A table, with its header and a total."""
    notes: list[str]
    objects: list[Manifest]


def preview(
    validation: Validation, config: AppWrapperConfig
) -> tuple[Preview | None, list[Finding]]:
    wrapper, reviewed, findings = validation.wrapper, validation.review, list(validation.findings)
    if wrapper is None or reviewed is None or errors_in(findings):
        return None, findings
    if missing := reviewed.plan.missing_templates:
        sources = ", ".join(str(ref_in(key)) for key in missing)
        problem = f"its pods come from {sources}: give that file too"
        return None, [*findings, error("spec.components", problem)]
    if config.default_queue_name and not wrapper.queue:
        labels = wrapper.metadata.labels | {keys.QUEUE_LABEL: config.default_queue_name}
        wrapper = wrapper.but(metadata=wrapper.metadata.but(labels=labels))
    try:
        objects = _objects(wrapper, reviewed, config)
    except ConflictError as conflict:
        return None, [*findings, error("spec.components", str(conflict))]
    name = wrapper.metadata.name or f"{wrapper.metadata.generate_name}*"
    heading = f"AppWrapper {name}, " + (f"queue {wrapper.queue}" if wrapper.queue else "no queue")
    charges = _charges(reviewed.plan, config.gpu_resources)
    return Preview(heading, charges, [*_notes(reviewed, config.gpu_resources)], objects), findings


def _objects(wrapper: AppWrapper, reviewed: Review, config: AppWrapperConfig) -> list[Manifest]:
    plan, gang, priority = reviewed.plan, reviewed.gang, wanted_priority(wrapper, reviewed.plan)
    workload = compose_workload(wrapper, plan, priority)
    del workload["spec"]["priority"]  # Only the cluster knows a class's value.
    additions = gang.added_to(Additions()) if gang else Additions()
    return [
        workload,
        *(gang.objects(wrapper, gang.min_member) if gang else []),
        *(render_component(wrapper, component, config, additions) for component in plan.components),
    ]


def _everything(plan: Plan) -> Resources:
    devices = wrapped_devices(plan)
    return total((with_devices(p, devices), p.allocation.wanted) for p in plan.pod_sets())


def _charges(plan: Plan, named: Mapping[str, float]) -> list[list[str]]:
    everything, devices = _everything(plan), wrapped_devices(plan)
    others = sorted(
        n for n in everything.keys() - {"cpu", "memory"} if gpus_per_unit(n, named) != 1
    )

    def cells(resources: Resources) -> list[str]:
        shown = resources | {"gpus": round(gpus_in(resources, named), 2)}
        names = ("cpu", "memory", "gpus", *others)
        return [amount(name, shown.get(name, Decimal(0))) for name in names]

    header = ["PODSET", "COMPONENT", "PATH", "PODS", "CPU", "MEMORY", "GPUS"]
    rows = [header + [name.upper() for name in others]]
    for index, shared in enumerate(shared_pod_sets(plan)):
        for pod_set in shared:
            ref = plan.components[pod_set.place[0]].ref
            count = pod_set.allocation.wanted
            label = [str(index), f"{ref.kind}/{ref.name}", pod_set.path, str(count)]
            rows.append(label + cells(total([(with_devices(pod_set, devices), count)])))
    pods = sum(component.size for component in plan.components)
    return [*rows, ["TOTAL", "", "", str(pods), *cells(everything)]]


def _notes(reviewed: Review, named: Mapping[str, float]) -> Iterator[str]:
    plan, gang = reviewed.plan, reviewed.gang
    shares = ((name, gpus_per_unit(name, named)) for name in sorted(_everything(plan)))
    if gpus := [name if n == 1 else f"{name} as {n:.2f}" for name, n in shares if n]:
        yield f"GPUS counts {', '.join(gpus)}."
    claimed = {name for pod_set in plan.pod_sets() for name in claims_of(pod_set)}
    for name in sorted(claimed - wrapped_devices(plan).keys()):
        yield f"Each pod that claims ResourceClaimTemplate {name} is also charged for its devices."
    if gang:
        size = counted(gang.min_member, "pod")
        yield f"A {gang.scheduler.name} {gang.ref.kind} binds no pod until {size} can be placed."
    elif reviewed.candidates and (gangs := reviewed.candidates.gangs):
        size = counted(gangs[0].min_member, "pod")
        yield f"If the cluster has a gang scheduler, it binds no pod until {size} can be placed."
    for component in plan.components:
        if component.helper:
            yield f"{component.ref} is a helper: it does not decide success or failure."
        elif component.retained:
            yield f"{component.ref} is kept until the AppWrapper is deleted."
        elif not component.pod_sets:
            known = component.kind.traits.recognized
            yield f"{component.ref} {'has' if known else 'is charged for'} no pods."
    if not all(c.can_finish for c in plan.components if c.decides_success):
        yield "It never finishes by itself: it holds its quota until it is deleted or suspended."
