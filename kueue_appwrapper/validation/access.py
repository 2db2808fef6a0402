"""The RBAC rights that the operator needs, and those the author needs (to prevent escalation)."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error, warning
from kueue_appwrapper.k8s.access import Right, User
from kueue_appwrapper.k8s.manifest import Ref, group_of
from kueue_appwrapper.plan.references import referenced_templates
from kueue_appwrapper.validation.review import Review

_MANAGE = ("get", "list", "watch", "create", "delete")
_WATCHING = ("list", "watch")


class Served(Protocol):
    @property
    def plural(self) -> str: ...

    @property
    def namespaced(self) -> bool: ...


Discovery = Mapping[tuple[str, str], Served | None]
"""By apiVersion and kind. None means no such kind; a missing key means that discovery failed."""


class Need(NamedTuple):
    field: str
    rights: tuple[Right, ...]
    """All of these rights are on the same resource."""


def kinds_in(review: Review) -> list[tuple[str, str]]:
    return list(dict.fromkeys(ref[:2] for _, ref in _created(review)))


def _created(review: Review) -> Iterator[tuple[str, Ref]]:
    for component in review.plan.components:
        if component.ref.api_version and component.ref.kind:
            yield f"{component.field}.template", component.ref
    if review.gang:
        yield known.POD_GROUP.field, review.gang.ref


def check_kinds(review: Review, discovery: Discovery) -> Iterator[Finding]:
    for field, ref in _created(review):
        served = discovery.get(ref[:2])
        if served and not served.namespaced:
            problem = f"{ref.kind} is cluster-scoped, and a component must be in the namespace"
            yield error(field, f"{problem}: create it separately")
        elif served is None and ref[:2] in discovery:
            problem = f"the cluster has no {ref.kind} in {ref.api_version}"
            fix = "check the spelling, or have its CRD installed before the AppWrapper is admitted"
            yield warning(field, f"{problem}: {fix}")


def template_needs(wrapper: AppWrapper) -> Iterator[Need]:
    """Yield the right to get each referenced PodTemplate, which the operator will copy."""
    outside = referenced_templates(wrapper)
    for index, component in enumerate(wrapper.spec.components):
        for position, pod_set in enumerate(component.pod_sets or ()):
            name = known.POD_TEMPLATE_REF.read(pod_set.annotations)
            if name and name in outside:
                field = f"spec.components[{index}].podSets[{position}].annotations"
                right = Right("get", "", "v1", "podtemplates", wrapper.metadata.namespace, name)
                yield Need(f"{field}[{known.POD_TEMPLATE_REF.key}]", (right,))


def user_needs(review: Review, namespace: str, discovery: Discovery) -> Iterator[Need]:
    for component in review.plan.components:
        field, ref = f"{component.field}.template", component.ref
        if not (ref.api_version and ref.kind):
            continue
        # The plural of a kind that is not installed is unknown, so require the whole API group.
        plural = served.plural if (served := discovery.get(ref[:2])) else "*"
        yield Need(field, (_right("create", ref.api_version, plural, namespace),))
        for api_version, plural in component.also_creates:
            yield Need(field, (_right("create", api_version, plural, namespace),))


def operator_needs(review: Review, namespace: str, discovery: Discovery) -> Iterator[Need]:
    def need(field: str, api_version: str, plural: str, patches: bool) -> Need:
        verbs = (*_MANAGE, "patch") if patches else _MANAGE
        # The operator lists and watches each kind across all namespaces.
        scoped = ((verb, "" if verb in _WATCHING else namespace) for verb in verbs)
        return Need(field, tuple(_right(v, api_version, plural, scope) for v, scope in scoped))

    for component in review.plan.components:
        field, ref = f"{component.field}.template", component.ref
        if (served := discovery.get(ref[:2])) and served.namespaced:
            yield need(field, ref.api_version, served.plural, component.needs_finalizer)
        for api_version, plural in component.also_creates:
            yield need(field, api_version, plural, patches=True)
    if review.gang and (served := discovery.get(review.gang.ref[:2])):
        yield need(known.POD_GROUP.field, review.gang.ref.api_version, served.plural, patches=True)


def right_to_dispatch(namespace: str) -> Right:
    """Return the right that marks a MultiKueue manager. Its holder could admit any Workload."""
    right = _right("patch", keys.KUEUE_API_VERSION, "workloads", namespace)
    return right._replace(subresource="status")


def right_to_write_status(namespace: str, name: str) -> Right:
    right = _right("patch", keys.API_VERSION, "appwrappers", namespace)
    return right._replace(name=name, subresource="status")


def _right(verb: str, api_version: str, plural: str, namespace: str) -> Right:
    return Right(verb, group_of(api_version), api_version.rpartition("/")[2], plural, namespace)


def user_refusal(user: User, denied: Need) -> Finding:
    right = denied.rights[0]
    what = f"{right.resource}.{right.group}" if right.group else right.resource
    what = f"{what}/{right.name}" if right.name else what
    problem = f"user {user.name} may not {right.verb} {what} in namespace {right.namespace}"
    if right.resource == "*":
        problem += " (asked because this kind is not known to the cluster: check its spelling)"
    return error(denied.field, f"{problem}: ask your admin for the rule {_rule(denied)}")


def operator_refusal(denied: Need) -> Finding:
    fix = f"ask your admin to give its ServiceAccount a ClusterRole with {_rule(denied)}"
    return error(denied.field, f"the operator may not manage {denied.rights[0].resource}: {fix}")


def _rule(denied: Need) -> str:
    first, verbs = denied.rights[0], ", ".join(right.verb for right in denied.rights)
    return f'{{apiGroups: ["{first.group}"], resources: ["{first.resource}"], verbs: [{verbs}]}}'
