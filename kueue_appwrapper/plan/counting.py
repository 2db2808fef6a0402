"""A component's pod sets: those inferred from its kind, merged with those the user declared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from kueue_appwrapper.api import annotations, keys
from kueue_appwrapper.api.findings import Finding, error, policy_error, warning
from kueue_appwrapper.api.status import DeclaredPodSet
from kueue_appwrapper.k8s.manifest import Manifest, ref_of
from kueue_appwrapper.k8s.paths import PathError, parse_path, pod_template_at, value_at
from kueue_appwrapper.kinds import Kind, MalformedError, PodSet, Ranks, count, likely_pod_templates

MAX_PODS_PER_SET = 1_000_000
MAX_INDEXED_PODS = 10_000
_MOST_REPORTED = 10


@dataclass
class PodCounter:
    """Counts the pods of one component, and adds errors and warnings to `findings`."""

    kind: Kind
    manifest: Manifest
    field: str
    strict: bool
    findings: list[Finding]

    def pod_sets(self, declared: Sequence[DeclaredPodSet]) -> list[PodSet]:
        """Return the pod sets, the declared ones first, because `podSetInfos` has their order."""
        try:
            inferred = {pod_set.path: pod_set for pod_set in self.kind.pod_sets(self.manifest)}
            self._check_countable(bool(declared))
        except MalformedError as bad:
            self.findings.append(error(f"{self.field}.{bad.path}", str(bad)))
            return []
        counted: dict[str, PodSet] = {}
        for index, entry in enumerate(declared):
            field = f"{self.field}.podSets[{index}]"
            if entry.path in counted:
                self.findings.append(error(f"{field}.path", f"{entry.path} is declared twice"))
            elif pod_set := self._declared(entry, inferred, field):
                counted[entry.path] = _with_declared_ranks(pod_set, entry)
        for path, pod_set in inferred.items():
            if declared and path not in counted and not pod_set.written_out:
                problem = f"{path} is not declared, but runs {_pods(pod_set.count)}"
                self._warn_or_refuse(f"{self.field}.podSets", problem, "it is charged in full")
            counted.setdefault(path, pod_set)
        self.findings.extend(self._undeclared_templates(counted))
        self.findings.extend(self._oversized(counted))
        return list(counted.values())

    def _warn_or_refuse(self, place: str, problem: str, outcome: str) -> None:
        refused = policy_error(place, f"{problem} (refused, because strictKinds is on)")
        self.findings.append(refused if self.strict else warning(place, f"{problem}; {outcome}"))

    def _check_countable(self, declared: bool) -> None:
        kind, place = self.kind, f"{self.field}.template"
        if reason := kind.uncountable(self.manifest):
            problem = f"the pods of this {ref_of(self.manifest).kind} cannot be counted: {reason}"
            if declared or kind.upstream_infers(self.manifest):
                self._warn_or_refuse(
                    place, problem, "it is stopped if it runs more than are charged"
                )
            else:
                fix = "to run it anyway, declare podSets with the most pods that it can have"
                self.findings.append(policy_error(place, f"{problem}; {fix}"))
        elif self.strict and not kind.traits.recognized:
            fix = "an admin can describe it under appwrapper.kinds"
            problem = f"{ref_of(self.manifest).kind} is an unknown kind, and strictKinds is on"
            self.findings.append(policy_error(f"{place}.kind", f"{problem}: {fix}"))

    def _declared(
        self, entry: DeclaredPodSet, inferred: dict[str, PodSet], field: str
    ) -> PodSet | None:
        try:
            parse_path(entry.path)
        except PathError as bad:
            self.findings.append(error(f"{field}.path", str(bad)))
            return None
        replicas = self._declared_count(entry, field)
        if replicas is None:
            return None
        if (known := inferred.get(entry.path)) is None:
            return self._not_inferred(entry.path, replicas, inferred, field)
        if not known.exact:
            return replace(known, count=max(replicas, known.at_start))
        # An entry with only annotations states no count, so there is none to check.
        by_path = annotations.REPLICAS_PATH.read(entry.annotations) is not None
        stated = entry.replicas is not None or by_path or not entry.annotations
        if stated and replicas != known.count:
            problem = f"{replicas} declared, but {entry.path} runs {_pods(known.count)}"
            self._warn_or_refuse(f"{field}.replicas", problem, f"it is charged for {known.count}")
        return known

    def _declared_count(self, entry: DeclaredPodSet, field: str) -> int | None:
        path = annotations.REPLICAS_PATH.read(entry.annotations)
        if path is None:
            if (entry.replicas or 0) < 0:
                self.findings.append(error(f"{field}.replicas", "a count cannot be negative"))
                return None
            return entry.size
        try:
            value_at(self.manifest, path)
            replicas = count(self.manifest, *parse_path(path), default=1)
        except (PathError, MalformedError) as bad:
            place = f"{field}.annotations[{annotations.REPLICAS_PATH.key}]"
            self.findings.append(error(place, str(bad)))
            return None
        if entry.replicas not in (None, replicas):
            problem = f"{entry.replicas} declared, but {path} is {replicas}"
            self._warn_or_refuse(f"{field}.replicas", problem, f"it is charged for {replicas}")
        return replicas

    def _not_inferred(
        self, path: str, replicas: int, inferred: dict[str, PodSet], field: str
    ) -> PodSet | None:
        traits = self.kind.traits
        if path == traits.template_path:
            return PodSet(path, replicas, replicas, Ranks(keys.POD_INDEX_LABEL))
        if traits.declared:
            return PodSet(path, replicas, replicas)
        paths = [traits.template_path] if traits.template_path else list(inferred)
        fix = f"use {' or '.join(paths)}" if paths else "remove podSets"
        problem = f"this {ref_of(self.manifest).kind} makes no pods from {path}: {fix}"
        self.findings.append(error(f"{field}.path", problem))
        return None

    def _undeclared_templates(self, counted: dict[str, PodSet]) -> Iterator[Finding]:
        traits = self.kind.traits
        # An uncountable kind with no pod set at all is refused already.
        if not (traits.opaque or (traits.declared and counted)):
            return
        undeclared = (path for path in likely_pod_templates(self.manifest) if path not in counted)
        for path in islice(undeclared, _MOST_REPORTED):
            problem = f"{path} looks like a pod template, and its pods would run outside quota"
            yield policy_error(f"{self.field}.podSets", f"{problem}: {self._how_to_declare(path)}")

    def _how_to_declare(self, path: str) -> str:
        try:
            pod_template_at(self.manifest, path)
        except PathError:
            return "podSets cannot reach it, as a path must end at a map whose spec is a pod spec"
        return f"declare it, as in podSets: [{{path: {path}, replicas: N}}]"

    def _oversized(self, counted: dict[str, PodSet]) -> Iterator[Finding]:
        limit = MAX_INDEXED_PODS if self.kind.traits.template_path else MAX_PODS_PER_SET
        for path, pod_set in list(counted.items()):
            if pod_set.count > limit:
                del counted[path]
                problem = f"{pod_set.count} pods are more than the limit of {limit}"
                yield error(f"{self.field}.{path}", problem)


def _pods(number: int) -> str:
    return "1 pod" if number == 1 else f"{number} pods"


def _with_declared_ranks(pod_set: PodSet, entry: DeclaredPodSet) -> PodSet:
    index_label = annotations.INDEX_LABEL.read(entry.annotations)
    if index_label is None:
        return pod_set
    sub_group_label = annotations.SUB_GROUP_LABEL.read(entry.annotations)
    sub_group_count = annotations.SUB_GROUP_COUNT.read(entry.annotations)
    return replace(pod_set, ranks=Ranks(index_label, sub_group_label, sub_group_count))
