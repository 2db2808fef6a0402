"""Keeps track of which AppWrappers wait for which, and wakes them when they may go on."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from kueue_appwrapper.api.status import WAITING_PHASES
from kueue_appwrapper.k8s.names import label_value
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.lifecycle.relations import (
    Dependency,
    Relations,
    Standing,
    find_cycle,
    next_for_a_slot,
)
from kueue_appwrapper.operator.wrappers.stored import StoredWrapper


class Relatives:
    """Its keys are a namespace and the full name of an AppWrapper or an array."""

    def __init__(
        self, find: Callable[[str, str], StoredWrapper | None], wake: Callable[[Key], None]
    ) -> None:
        self._find, self._wake = find, wake
        self._elements: dict[Key, dict[str, Standing]] = {}
        self._arrays: dict[Key, Dependency] = {}
        """The state of each array that someone waits for."""
        self._dependents: dict[Key, set[str]] = {}
        self._granted: dict[Key, set[str]] = {}
        """Slots that may not be stored yet. Elements are reconciled at the same time."""

    def replaced(self, old: StoredWrapper | None, new: StoredWrapper | None) -> None:
        before, after = (each.standing if each else None for each in (old, new))
        if before == after or not (wrapper := new or old):
            return
        namespace, name = wrapper.key[0], wrapper.name
        awaited, awaits = (set(each.awaits if each else ()) for each in (before, after))
        for dependency in awaits - awaited:
            self._dependents.setdefault((namespace, dependency), set()).add(name)
        for dependency in awaited - awaits:
            self._stop_waiting((namespace, dependency), name)
        self._wake_all(namespace, self._dependents.get((namespace, name), ()))
        if before and before.array and not (after and after.array == before.array):
            self._element_changed((namespace, before.array), name, None)
        if after and after.array:
            self._element_changed((namespace, after.array), name, after)

    def look_up(self, seen: Observed) -> Relations:
        wrapper = seen.wrapper
        namespace, own = wrapper.metadata.namespace, {wrapper.name, wrapper.array} - {""}
        if (stored := self._find(namespace, wrapper.name)) is None:
            return Relations()
        awaits = [n for n in stored.standing.awaits if n not in seen.status.dependencies_met]
        waiting = seen.status.phase in WAITING_PHASES
        ready = waiting and not (awaits or seen.policy.hold or seen.spec_obstacle)
        return Relations(
            dependencies={name: self._state((namespace, name)) for name in awaits},
            cycle=tuple(find_cycle(own, awaits, lambda name: self._state((namespace, name)))),
            gets_slot=self._grant(
                (namespace, wrapper.array), stored.standing, ready and seen.lacks_array_slot
            ),
            is_awaited=any((namespace, name) in self._dependents for name in own),
        )

    def _state(self, key: Key) -> Dependency:
        if named := self._find(*key):
            return Dependency.of([named.standing], is_array=False)
        if key not in self._arrays and key in self._dependents:
            self._arrays[key] = Dependency.of(self._elements.get(key, {}).values(), is_array=True)
        return self._arrays.get(key, Dependency())

    def _grant(self, array: Key, standing: Standing, wanted: bool) -> bool:
        granted, name = self._granted.get(array, set()), standing.name
        if not wanted:
            if name in granted:
                self._element_changed(array, name, standing, revoke=True)
            return False
        if name not in granted:
            others = (m for m in self._elements.get(array, {}).values() if m.name != name)
            members = (*others, replace(standing, wants_slot=True))
            if name not in next_for_a_slot(members, granted, standing.array_limit or 1):
                return False
            self._granted.setdefault(array, set()).add(name)
        return True

    def _element_changed(
        self, array: Key, name: str, standing: Standing | None, revoke: bool = False
    ) -> None:
        elements, granted = self._elements.setdefault(array, {}), self._granted.get(array, set())
        if standing:
            elements[name] = standing
        else:
            elements.pop(name, None)
        if revoke or standing is None or standing.has_slot:
            granted.discard(name)
        if not granted:
            self._granted.pop(array, None)
        if limit := next((each.array_limit for each in elements.values()), None):
            self._wake_all(array[0], next_for_a_slot(elements.values(), granted, limit))
        if not elements:
            del self._elements[array]
        if array in self._dependents and self._arrays.pop(array, None) != self._state(array):
            self._wake_all(array[0], self._dependents[array])

    def _stop_waiting(self, dependency: Key, name: str) -> None:
        self._dependents[dependency].discard(name)
        if not self._dependents[dependency]:
            del self._dependents[dependency]
            self._arrays.pop(dependency, None)
            # They may have been kept beyond their time to live, until their end was recorded.
            self._wake_all(dependency[0], [dependency[1], *self._elements.get(dependency, ())])

    def _wake_all(self, namespace: str, names: Iterable[str]) -> None:
        for name in names:
            self._wake((namespace, label_value(name)))
