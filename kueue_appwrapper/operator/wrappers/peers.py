"""An index of which AppWrappers wait for which, and of each array's line. It wakes who may go on.

All but the expectations follows from the caches. As in Kubernetes' own controllers, an expectation
stands for writes that are decided but may not be cached yet: elements are reconciled concurrently.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.names import label_value
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.relations import (
    Dependency,
    Peer,
    PlaceInLine,
    Rank,
    Relations,
    awaited_by,
    find_cycle,
    place_in_line,
)
from kueue_appwrapper.operator.wrappers.stored import StoredWrapper
from kueue_appwrapper.workload.view import Workload


@dataclass
class _Array:
    elements: dict[str, Peer] = field(default_factory=dict)
    state: Dependency | None = None
    """Worked out when it is first asked for."""
    places: dict[str, PlaceInLine] = field(default_factory=dict)
    line: list[PlaceInLine] = field(default_factory=list)
    limits: set[int] = field(default_factory=set)
    """Each limit that an element has had. They differ while a user edits them."""
    expected: set[str] = field(default_factory=set)

    def move(self, name: str, place: PlaceInLine | None) -> list[str]:
        """Give an element its place, and return the others that this may bring within a limit."""
        if (old := self.places.pop(name, None)) is not None:
            del self.line[bisect_left(self.line, old)]
        if place:
            self.places[name] = place
            insort(self.line, place)
        moved_up = old and (place is None or place > old)
        return [self.line[n - 1].name for n in self.limits if moved_up and n <= len(self.line)]


class Peers:
    """Its keys are a namespace and the full name of an AppWrapper or an array."""

    def __init__(
        self,
        find: Callable[[str, str], StoredWrapper | None],
        workloads_of: Callable[[StoredWrapper], Sequence[Workload]],
        wake: Callable[[Key], None],
    ) -> None:
        self._find, self._workloads_of, self._wake = find, workloads_of, wake
        self._arrays: dict[Key, _Array] = {}
        self._dependents: dict[Key, set[str]] = {}

    def look_up(self, wrapper: AppWrapper) -> Relations:
        """Return what a decision needs. Call `expect` with its result before anything awaits."""
        namespace, own = wrapper.metadata.namespace, {wrapper.name, wrapper.array} - {""}
        state, awaits, ahead = partial(self._state, namespace), awaited_by(wrapper), 0
        if array := self._arrays.get((namespace, wrapper.array)):
            index = array.elements.get(wrapper.name, Peer("")).index
            last = PlaceInLine(Rank.WAITING, index, wrapper.name)
            ahead = bisect_left(array.line, array.places.get(wrapper.name, last))
        return Relations(
            dependencies={name: state(name) for name in awaits},
            cycle=find_cycle(own, awaits, state),
            ahead_in_line=ahead,
            is_awaited=any((namespace, name) in self._dependents for name in own),
        )

    def expects(self, wrapper: AppWrapper) -> bool:
        array = self._arrays.get((wrapper.metadata.namespace, wrapper.array))
        return array is not None and wrapper.name in array.expected

    def expect(self, wrapper: AppWrapper, takes_slot: bool) -> None:
        namespace, name = wrapper.metadata.namespace, wrapper.name
        if (array := self._arrays.get((namespace, wrapper.array))) and name in array.elements:
            (array.expected.add if takes_slot else array.expected.discard)(name)
            self._place(namespace, name)

    def workload_replaced(self, old: Workload | None, new: Workload | None) -> None:
        for workload in filter(None, (old, new)):
            if workload.wrapper:
                self._place(workload.namespace, workload.wrapper.name)
        if old and old.wrapper and old.live and not (new and new.live):
            self._wake_dependents((old.namespace, old.wrapper.name))

    def replaced(self, old: StoredWrapper | None, new: StoredWrapper | None) -> None:
        if (wrapper := new or old) is None:
            return
        namespace, name = wrapper.key[0], wrapper.name
        before, after = (each.peer if each else Peer(name) for each in (old, new))
        if old and new and (old.uid, before) == (new.uid, after):
            return
        for dependency in after.awaits.keys() - before.awaits.keys():
            self._dependents.setdefault((namespace, dependency), set()).add(name)
        for dependency in before.awaits.keys() - after.awaits.keys():
            self._stop_waiting((namespace, dependency), name)
        if before.array not in ("", after.array):
            self._set_element((namespace, before.array), name, None)
        if after.array:
            self._set_element((namespace, after.array), name, after)
        self._wake_dependents((namespace, name))

    def _state(self, namespace: str, name: str) -> Dependency:
        """It has ended only once Kueue knows that, or its dependent would preempt for its quota."""
        if named := self._find(namespace, name):
            state = Dependency.of([named.peer], is_array=False)
            queued = any(workload.live for workload in self._workloads_of(named))
            return state._replace(ended=state.ended and not queued)
        array = self._arrays.get((namespace, name)) or _Array()
        array.state = array.state or Dependency.of(array.elements.values(), is_array=True)
        return array.state._replace(ended=array.state.ended and not array.line)

    def _set_element(self, key: Key, name: str, peer: Peer | None) -> None:
        array = self._arrays.setdefault(key, _Array())
        former_state = self._state(*key) if key in self._dependents else None
        array.state = None
        if peer:
            array.elements[name] = peer
            array.limits.update(filter(None, [peer.array_limit]))
            self._place(key[0], name)
        else:
            array.elements.pop(name, None)
            array.expected.discard(name)
            self._wake_all(key[0], array.move(name, None))
        if not array.elements:
            del self._arrays[key]
        if key in self._dependents and self._state(*key) != former_state:
            self._wake_dependents(key)

    def _place(self, namespace: str, name: str) -> None:
        stored = self._find(namespace, name)
        if stored and (array := self._arrays.get((namespace, stored.peer.array))):
            workloads, state = self._workloads_of(stored), partial(self._state, namespace)
            place = place_in_line(stored.peer, workloads, name in array.expected, state)
            had_a_line = bool(array.line)
            self._wake_all(namespace, array.move(name, place))
            if had_a_line and not array.line:
                self._wake_dependents((namespace, stored.peer.array))

    def _wake_dependents(self, dependency: Key) -> None:
        """Put all of them in line before any is reconciled, so that the lowest indexes go first."""
        for name in (dependents := self._dependents.get(dependency, ())):
            self._place(dependency[0], name)
        self._wake_all(dependency[0], dependents)

    def _stop_waiting(self, dependency: Key, name: str) -> None:
        self._dependents[dependency].discard(name)
        if not self._dependents[dependency]:
            del self._dependents[dependency]
            # They may have been kept beyond their time to live, until their end was recorded.
            elements = self._arrays.get(dependency, _Array()).elements
            self._wake_all(dependency[0], [dependency[1], *elements])

    def _wake_all(self, namespace: str, names: Iterable[str]) -> None:
        for name in names:
            self._wake((namespace, label_value(name)))
