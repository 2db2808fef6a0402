"""An index of which AppWrappers wait for which, and of each array's line. It wakes who may go on.

All but the expectations follows from the caches. As in Kubernetes' own controllers, an expectation
stands for writes that are decided but may not be cached yet: elements are reconciled concurrently.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.names import label_value
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.dependencies import (
    CANCELLED,
    Dependency,
    Need,
    find_cycle,
    needs_of,
)
from kueue_appwrapper.lifecycle.relations import Peer, PlaceInLine, Rank, Relations, place_in_line
from kueue_appwrapper.lifecycle.tally import Tally
from kueue_appwrapper.operator.wrappers.stored import StoredWrapper
from kueue_appwrapper.workload.view import Workload

_NO_ELEMENTS = Tally()


@dataclass
class _Array:
    elements: dict[str, Peer] = field(default_factory=dict)
    deleting: set[str] = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)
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
        self._dependents: dict[Key, dict[Need, set[str]]] = {}
        """By need, because the many elements of an array have only a few different ones."""
        self._ahead_of_watch: dict[Key, int] = {}
        """The version of each request that a write or a live read has brought before the watch."""
        self._gone: dict[Key, Peer] = {}
        """Those that were deleted before they had a finalizer, until their end is recorded."""

    def look_up(self, wrapper: AppWrapper) -> Relations:
        """Return what a decision needs. Call `expect` with its result before anything awaits."""
        namespace, name = wrapper.metadata.namespace, wrapper.name
        state, needs, ahead = partial(self._state, namespace), needs_of(wrapper), 0
        if array := self._arrays.get((namespace, wrapper.array)):
            last = PlaceInLine(Rank.WAITING, array.elements.get(name, Peer("")).index, name)
            ahead = bisect_left(array.line, array.places.get(name, last))
        names = self._names(namespace, name, wrapper.array)
        theirs = [need for own in names for need in self._dependents.get((namespace, own), ())]
        lags = (namespace, name) in self._ahead_of_watch
        leaving = Peer.of(wrapper) if wrapper.metadata.deletion_timestamp else None
        return Relations(
            dependencies={other: (state(other), need) for other, need in needs.items()},
            cycle=find_cycle(names, (other for other in needs if needs[other].waits), state),
            ahead_in_line=ahead,
            has_dependents=bool(theirs),
            is_awaited=any(need.waits for need in theirs),
            must_stay=leaving is not None and (lags or self._is_needed(namespace, leaving)),
            lags=lags,
        )

    def watch_reached(self, version: int) -> None:
        """Wake those that waited for this. One watch has every AppWrapper's changes, in order."""
        for key in [key for key, ahead in self._ahead_of_watch.items() if ahead <= version]:
            del self._ahead_of_watch[key]
            self._wake_all(key[0], [key[1]])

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
        self._forget_gone((namespace, name))
        asks_for_more = any(
            need.waits and not before.needs.get(other, Need(False, False)).waits
            for other, need in after.needs.items()
        )
        if new and (asks_for_more or after.deleting > before.deleting):
            self._ahead_of_watch[namespace, name] = int(new.version)
        for other, need in after.needs.items() - before.needs.items():
            self._add_need((namespace, other), need, name)
        for other, need in before.needs.items() - after.needs.items():
            self._drop_need((namespace, other), need, name)
        if old and before.array and (after.array != before.array or old.uid != wrapper.uid):
            self._set_element((namespace, before.array), name, None)
        if after.array:
            self._set_element((namespace, after.array), name, after)
        names = self._names(namespace, name, before.array)
        if new is None and any((namespace, own) in self._dependents for own in names):
            self._keep_gone(namespace, before)
        self._wake_dependents((namespace, name))

    def _keep_gone(self, namespace: str, last: Peer) -> None:
        peer = replace(last, outcome=last.outcome or CANCELLED, deleting=True, needs={})
        self._gone[namespace, peer.name] = peer
        if peer.array:
            self._set_element((namespace, peer.array), peer.name, peer)
        if not self._is_needed(namespace, peer):
            self._forget_gone((namespace, peer.name))

    def _forget_gone(self, key: Key) -> None:
        if (peer := self._gone.pop(key, None)) and peer.array:
            self._set_element((key[0], peer.array), peer.name, None)

    def _names(self, namespace: str, name: str, array: str) -> set[str]:
        """Return the names that stand for an AppWrapper. An element yields its own to an array."""
        return {array} if array and (namespace, name) in self._arrays else {name, array} - {""}

    def _is_needed(self, namespace: str, leaving: Peer) -> bool:
        return any(
            self._state(namespace, own).keeps(leaving, need)
            for own in self._names(namespace, leaving.name, leaving.array)
            for need in self._dependents.get((namespace, own), ())
        )

    def _state(self, namespace: str, name: str) -> Dependency:
        """A name stands for its array and its single AppWrapper, and else for an element."""
        array, named = self._arrays.get((namespace, name)), self._find(namespace, name)
        peer = named.peer if named else self._gone.get((namespace, name))
        if array and (peer is None or peer.array):
            array.state = array.state or array.tally.state()
            return replace(array.state, queued=array.state.ended and bool(array.line))
        state = (array.tally if array else _NO_ELEMENTS).state(peer)
        queued = any(workload.live for workload in (self._workloads_of(named) if named else ()))
        return replace(state, queued=queued or bool(array and array.line))

    def _set_element(self, key: Key, name: str, peer: Peer | None) -> None:
        array = self._arrays.setdefault(key, _Array())
        former_state = self._state(*key) if key in self._dependents else None
        array.state = None
        (array.deleting.add if peer and peer.deleting else array.deleting.discard)(name)
        if former := array.elements.get(name):
            array.tally.remove(former)
        if peer:
            array.elements[name] = peer
            array.tally.add(peer)
            array.limits.update(filter(None, [peer.array_limit]))
            self._place(key[0], name)
        else:
            array.elements.pop(name, None)
            array.expected.discard(name)
            self._wake_all(key[0], array.move(name, None))
        if not array.elements:
            del self._arrays[key]
        if former_state and self._state(*key) != former_state:
            self._wake_dependents(key)
            # They may have been kept for the end of the whole array.
            self._wake_all(key[0], array.deleting if former_state.ended else ())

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
        dependents = [
            name for each in self._dependents.get(dependency, {}).values() for name in each
        ]
        for name in dependents:
            self._place(dependency[0], name)
        self._wake_all(dependency[0], dependents)

    def _add_need(self, dependency: Key, need: Need, name: str) -> None:
        if dependency not in self._dependents:
            self._wake_members(dependency)  # Each must get a finalizer.
        self._dependents.setdefault(dependency, {}).setdefault(need, set()).add(name)

    def _drop_need(self, dependency: Key, need: Need, name: str) -> None:
        needs = self._dependents[dependency]
        needs[need].discard(name)
        if needs[need]:
            return
        del needs[need]
        if not needs:
            del self._dependents[dependency]
        for key in [k for k, peer in self._gone.items() if not self._is_needed(k[0], peer)]:
            self._forget_gone(key)
        # Until now, they may have been kept from going, or beyond their time to live.
        last_to_wait = need.waits and not any(other.waits for other in needs)
        self._wake_members(dependency, only_deleting=not last_to_wait)

    def _wake_members(self, dependency: Key, only_deleting: bool = False) -> None:
        array = self._arrays.get(dependency) or _Array()
        elements = array.deleting if only_deleting else array.elements
        self._wake_all(dependency[0], [dependency[1], *elements])

    def _wake_all(self, namespace: str, names: Iterable[str]) -> None:
        for name in names:
            self._wake((namespace, label_value(name)))
