"""External mode for an AppWrapper with an elastic component, by Kueue's workload slices.

It shrinks by a lower count in its Workload. It grows by a second Workload with the new totals,
for which Kueue needs only the difference, and which then replaces the first.
"""

from collections.abc import Mapping
from functools import cached_property

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import DELETING_RESOURCES, JUDGED_PHASES
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.k8s.writes import Create, Patch, Write, at_version, pointer, put
from kueue_appwrapper.plan.claims import claims_of, with_devices
from kueue_appwrapper.plan.model import Place
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.admitted import PodSetNames, check_updates
from kueue_appwrapper.workload.compose import compose_workload
from kueue_appwrapper.workload.names import workload_name
from kueue_appwrapper.workload.slices import Slices
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.ways.external import External

_ELAPSED = "accumulatedPastExecutionTimeSeconds"
# No fingerprint has this value, so the Workload is recomposed once it holds no quota.
_RESIZED = "resized"


class ExternalElastic(External):
    @cached_property
    def _slices(self) -> Slices:
        return Slices.of(self.workloads)

    @cached_property
    def workload(self) -> Workload | None:
        return self._slices.current

    def _fits(self, workload: Workload, names: PodSetNames) -> bool:
        is_a_slice = keys.ELASTIC in workload.annotations
        return (is_a_slice or not self.plan.is_elastic) and super()._fits(workload, names)

    def reason_to_stop(self) -> Cause | None:
        return None if self._slices.handing_over else super().reason_to_stop()

    def granted_infos(self) -> dict[Place, PodSetInfo]:
        infos = super().granted_infos()
        for each in (p for c in self.plan.components if c.elastic for p in c.pod_sets):
            if self.workload and (info := infos.get(each.place)) and info.node_selector:
                # A pod's selector cannot change, and the checks of a later slice may name other
                # nodes. So a pod gets theirs as its gate is lifted.
                updates = check_updates(self.workload, self.pod_set_names[each.place])
                later = {key for update in updates for key in map_at(update, "nodeSelector")}
                later -= map_at(each.template, "spec", "nodeSelector").keys()
                kept = {key: v for key, v in info.node_selector.items() if key not in later}
                infos[each.place] = info.but(node_selector=kept or None)
        if not (self.workload and (chain := self.workload.annotations.get(keys.SLICE_NAME))):
            return infos
        # By this name, Kueue finds the pods of a topology assignment.
        return {
            place: info.but(annotations=(info.annotations or {}) | {keys.SLICE_NAME: chain})
            for place, info in infos.items()
        }

    def workload_writes(self) -> list[Write]:
        current = self.workload
        if current and self._slices.handing_over and not (current.reserved or self._pods_are_gone):
            return []
        return self._discard_duplicates() or super().workload_writes()

    def _discard_duplicates(self) -> list[Write]:
        """Return the writes that remove each slice that is of no more use."""
        current, pending, replaced = self._slices
        kept = [current, pending if self._may_grow else None]
        if current and replaced and self._slices.handing_over and not self._pods_are_gone:
            # It shows how many pods may run meanwhile. Kueue may have failed to finish it.
            if not replaced.finished:
                cause = Cause(reasons.SLICE_REPLACED, f"replaced by {current.ref.name}")
                return [writes.finish(replaced, cause, self.now)]
            kept.append(replaced)
        elif current and replaced and (carrying := _carry_time(replaced, current)):
            return carrying
        if pending and (pending.parked or pending.deleting or pending.finished):
            kept[1] = None
        removals: list[Write] = []
        for each in (each for each in self.workloads if each not in kept):
            # This fails if Kueue has just moved the quota to it, which its deletion would free.
            removals += [writes.park(each, True)] if each is pending and each.live else []
            removals += writes.discard(each)
        return removals

    @property
    def _may_grow(self) -> bool:
        status, metadata = self.wrapper.status, self.wrapper.metadata
        ending = status.holds(DELETING_RESOURCES) or metadata.deletion_timestamp
        admitted = self.workload is not None and self.workload.admitted
        return admitted and status.phase in JUDGED_PHASES and not (ending or self._claims_differ)

    @property
    def _claims_differ(self) -> bool:
        """Whether a replaced template would have a new slice charge the old pods wrongly."""
        claims, names = self.claims, self.pod_set_names
        if self.workload and any(claims.shortfalls(self.workload, names)):
            return True
        for each in self.plan.pod_sets() if claims.mapped else ():
            if self.workload and any(claims.templates.get(name) for name in claims_of(each)):
                charged = self.workload.usage_of_a_pod(names.get(each.place, ""))
                asked = with_devices(each, claims.devices)
                if any(charged.get(n, 0) > asked.get(n, 0) for n in claims.mapped.values()):
                    return True
        return False

    def resize(self, needed: Mapping[Place, int] | None) -> list[Write]:
        current, pending, _ = self._slices
        if (removals := self._discard_duplicates()) or needed is None:
            return removals
        if self.paused or not (current and current.reserved):
            return []
        held, wanted = _counts(current), self._wanted(current, needed)
        # No pod may count on quota that a pending slice lacks, so the current one shrinks first.
        elastic = {self.pod_set_names.get(place) for place in needed}
        if lower := {name: n for name, n in wanted.items() if n < held[name] and name in elastic}:
            return [_set_counts(current, lower)]
        if not self._may_grow:
            return []
        if pending:
            # Kueue can admit it even as it is deleted. So one that is no longer needed is cut down,
            # and replaces the current one at no cost.
            if wanted != _counts(pending):
                return [_set_counts(pending, wanted)]
            notes = self.claims.notes(for_workers=False)
            if not notes.items() <= pending.annotations.items():
                return [writes.annotate(pending, notes)]
            missing, priority = self.references.missing_priority, self.references.priority
            change = None if missing else writes.follow_priority(pending, priority)
            return [change] if change else []
        grows = any(n > held[name] for name, n in wanted.items())
        created = Create(self._next_slice(current, wanted)) if grows else None
        return [created] if created and created.ref not in self.refusals else []

    def _wanted(self, current: Workload, needed: Mapping[Place, int]) -> dict[str, int]:
        """Return each PodSet's count. A new slice does not ask again for what was reclaimed."""
        counts = {name: n - current.reclaimed.get(name, 0) for name, n in _counts(current).items()}
        names = self.pod_set_names
        return counts | {names[place]: n for place, n in needed.items() if place in names}

    def _next_slice(self, current: Workload, counts: Mapping[str, int]) -> Manifest:
        wrapper = self.wrapper
        made = compose_workload(wrapper, self.plan, None, self.kueue.config.labels_to_copy)
        # With this name, a slice has one successor, however often its creation is repeated.
        made["metadata"]["name"] = workload_name(wrapper.name, current.ref.uid)
        made["metadata"]["annotations"] |= self.claims.notes(for_workers=False) | {
            keys.REPLACES: f"{current.namespace}/{current.ref.name}",
            keys.COMPOSITION: _RESIZED,
        }
        pod_sets = [each | {"count": counts[each["name"]]} for each in made["spec"]["podSets"]]
        return made | {"spec": current.spec | {"podSets": pod_sets}}

    def reason_not_to_grow(self) -> Cause | None:
        current, pending, _ = self._slices
        awaited = current if self._slices.handing_over else pending
        if self._claims_differ:
            message = "a ResourceClaimTemplate now has other devices than its running pods"
            return Cause(reasons.SPEC_CHANGED, f"{message}: put it back, or suspend and resume")
        if self.claims.obstacle:
            return self.claims.obstacle
        if awaited is None:
            refused = (r.message for ref, r in self.refusals.items() if ref.kind == "Workload")
            messages = (f"its Workload was refused: {why}" for why in refused)
            return next((Cause(reasons.WORKLOAD_REFUSED, each) for each in messages), None)
        granted = self._slices.granted
        if not any(n > granted.get(name, 0) for name, n in _counts(awaited).items()):
            return None
        blocker = Blocker(code=reasons.PENDING, kind="Workload", name=awaited.ref.name)
        if awaited.reserved:
            checks = ", ".join(c["name"] for c in awaited.checks if c["state"] != "Ready")
            message = f"quota is reserved, and admission check {checks} is not ready"
            return Cause(reasons.ADMISSION_CHECK_PENDING, message, (blocker,))
        message = awaited.cause("QuotaReserved").message or "Kueue has yet to consider it"
        if not awaited.active:
            message = f"Workload {awaited.ref.name} was deactivated: delete it to ask again"
        return Cause(reasons.PENDING, message, (blocker,))


def _counts(workload: Workload) -> dict[str, int]:
    return {charge.name: charge.count for charge in workload.held}


def _set_counts(workload: Workload, counts: Mapping[str, int]) -> Patch:
    steps = [
        put(f"/spec/podSets/{index}/count", counts[charge.name])
        for index, charge in enumerate(workload.charges)
        if charge.name in counts
    ]
    mark = put(pointer("metadata", "annotations", keys.COMPOSITION), _RESIZED)
    return Patch(workload.ref, at_version(workload.version, *steps, mark))


def _carry_time(old: Workload, new: Workload) -> list[Write]:
    """Count the old slice's time against the new one's limit, which growth must not reset."""
    began, ended = old.since("Admitted"), new.since("Admitted") or new.reserved_at
    if not (new.spec.get("maximumExecutionTimeSeconds") and new.reserved and began and ended):
        return []
    used = old.status.get(_ELAPSED, 0) + max(int(ended - began), 0)
    patch = {"metadata": {"resourceVersion": new.version}, "status": {_ELAPSED: used}}
    return [Patch(new.ref, patch, "status")] if used > new.status.get(_ELAPSED, 0) else []
