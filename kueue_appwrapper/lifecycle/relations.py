"""How an AppWrapper waits for others: for its dependencies, and for a slot in its array."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, Phase
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig, map_at, text_at

_SHOWN = 10
# The reasons of an element that needs only a slot, or that the operator has yet to look at again.
_NEXT_IN_LINE = ("", reasons.ARRAY_LIMIT, reasons.HELD)


@dataclass(frozen=True, slots=True)
class Standing:
    """All that other AppWrappers need to know of one."""

    name: str
    outcome: str = ""
    """Succeeded or Failed, once it has ended."""
    awaits: tuple[str, ...] = ()
    """The dependencies that it has yet to see met."""
    in_a_cycle: bool = False
    array: str = ""
    index: int = 0
    array_size: int = 0
    array_limit: int | None = None
    has_slot: bool = False
    wants_slot: bool = False

    @classmethod
    def of(cls, manifest: Manifest) -> "Standing":
        metadata, status = manifest["metadata"], map_at(manifest, "status")
        annotations, phase = map_at(metadata, "annotations"), text_at(status, "phase")
        reserved = condition_of(manifest, QUOTA_RESERVED)
        rerun = (known.RERUN.read(annotations) or 0) > (status.get("rerun") or 0)
        ended = phase in ENDED_PHASES and reserved.get("status") != "True" and not rerun
        to_start = not (ended or status.get("attempts") or dig(metadata, "deletionTimestamp"))
        met = status.get("dependenciesMet") or ()
        reason = text_at(reserved, "reason")
        return cls(
            name=metadata["name"],
            outcome=phase if ended else "",
            awaits=tuple(name for name in dependencies(annotations) if name not in met) * to_start,
            in_a_cycle=reason == reasons.DEPENDENCY_CYCLE,
            array=text_at(metadata, "labels", keys.ARRAY_LABEL),
            index=known.ARRAY_INDEX.read(annotations) or 0,
            array_size=known.ARRAY_SIZE.read(annotations) or 0,
            array_limit=known.ARRAY_LIMIT.read(annotations),
            has_slot=bool(status.get("hasArraySlot")),
            wants_slot=reason in _NEXT_IN_LINE
            and not known.HOLD.read(annotations)
            and "deletionTimestamp" not in metadata,
        )


class Dependency(NamedTuple):
    """The state of an AppWrapper or an array that another names."""

    exists: bool = False
    ended: bool = False
    failure: str = ""
    """The name of an AppWrapper that has failed: the dependency itself, or one of its elements."""
    incomplete: bool = False
    """It is an array, and some of its elements do not exist."""
    awaits: frozenset[str] = frozenset()

    @classmethod
    def of(cls, members: Collection[Standing], is_array: bool) -> "Dependency":
        incomplete = is_array and len(members) < max((m.array_size for m in members), default=0)
        return cls(
            exists=bool(members),
            ended=bool(members) and not incomplete and all(m.outcome for m in members),
            failure=min((m.name for m in members if m.outcome == Phase.FAILED), default=""),
            incomplete=incomplete,
            awaits=frozenset(name for member in members for name in member.awaits),
        )


def dependencies(annotations: Mapping[str, str]) -> dict[str, bool]:
    """Each name, and whether it must succeed."""
    after, after_any = known.AFTER.read(annotations), known.AFTER_ANY.read(annotations)
    return dict.fromkeys(after_any or (), False) | dict.fromkeys(after or (), True)


def find_cycle(
    own: Collection[str], awaits: Iterable[str], look_up: Callable[[str], Dependency]
) -> list[str]:
    """A chain of dependencies that leads back to one of the `own` names, if there is one."""
    paths = {name: [name] for name in awaits}
    for name in (unvisited := list(paths)):
        if name in own:
            return paths[name]
        for further in sorted(look_up(name).awaits - paths.keys()):
            paths[further] = [*paths[name][-_SHOWN:], further]
            unvisited.append(further)
    return []


def next_for_a_slot(members: Iterable[Standing], granted: Collection[str], limit: int) -> list[str]:
    """Who gets the free slots. Those in `granted` have one, which their status may not show yet."""
    taken, waiting = 0, []
    for member in members:
        if member.has_slot or member.name in granted:
            taken += 1
        elif member.wants_slot:
            waiting.append((member.index, member.name))
    return [name for _, name in sorted(waiting)[: max(limit - taken, 0)]] if taken < limit else []


@dataclass(frozen=True)
class Relations:
    """What one AppWrapper's decision knows of the others."""

    dependencies: Mapping[str, Dependency] = field(default_factory=dict)
    """Those that the status does not record as met."""
    cycle: tuple[str, ...] = ()
    gets_slot: bool = False
    is_awaited: bool = False
    """Another AppWrapper has yet to record how this one, or its array, has ended."""

    def newly_met(self, wanted: Mapping[str, bool]) -> list[str]:
        found = self.dependencies.items()
        return [
            name for name, state in found if state.ended and not (wanted[name] and state.failure)
        ]

    def failure(self, wanted: Mapping[str, bool]) -> Cause | None:
        for name, state in self.dependencies.items():
            if wanted[name] and state.failure:
                what = "that" if state.failure == name else f"its element {state.failure}"
                message = f"it was to run after {name}, and {what} has failed"
                blocker = Blocker(code=reasons.DEPENDENCY_FAILED, kind=keys.KIND, name=name)
                return Cause(reasons.DEPENDENCY_FAILED, message, (blocker,))
        return None

    def reason_to_wait(self, wanted: Mapping[str, bool]) -> Cause | None:
        if self.cycle:
            chain = ", which waits for ".join(self.cycle)
            return Cause(reasons.DEPENDENCY_CYCLE, f"it waits for {chain}, and so for itself")
        waits = [
            f"{name} to {'succeed' if wanted[name] else 'end'}{_trouble(state)}"
            for name, state in self.dependencies.items()
        ]
        return (
            Cause(reasons.AWAITING_DEPENDENCY, f"it waits for {', and '.join(waits)}")
            if waits
            else None
        )


def _trouble(state: Dependency) -> str:
    if not state.exists:
        return " (it does not exist)"
    return " (some of its elements do not exist)" if state.incomplete else ""
