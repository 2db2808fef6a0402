"""Renders the manifests of components for the current attempt."""

from collections.abc import Iterable

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.plan.model import PlannedComponent
from kueue_appwrapper.plan.render import Additions, render_component


def rendered(seen: Observed, components: Iterable[PlannedComponent]) -> list[Manifest]:
    """Uses only the spec and the admission, which no user can change. Raises ConflictError."""
    additions = Additions(seen.queueing.granted_infos())
    if seen.gang:
        additions = seen.gang.added_to(additions)
    return [render_component(seen.wrapper, c, seen.config, additions) for c in components]
