"""Wrapped ResourceClaimTemplates, which must exist as the spec has them before Kueue reads them."""

from collections.abc import Iterator

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.manifest import ensure_map
from kueue_appwrapper.k8s.writes import Create, Delete, Write
from kueue_appwrapper.plan.claims import wrapped_claim_templates
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.workload.claims import Claims, digest_of


def template_writes(
    wrapper: AppWrapper, claims: Claims, config: AppWrapperConfig
) -> Iterator[Write]:
    """Create those that are absent, and delete those that a rerun has changed."""
    for name, component in wrapped_claim_templates(claims.plan).items():
        found, digest = claims.templates.get(name), digest_of(component.manifest)
        owner = found and found.controller
        if wrapper.is_copy:
            # It has been admitted by a stand-in, and creates its own with its other components.
            if found and owner and owner.kind == "Workload":
                yield Delete(found.ref)
        elif not (found and owner and owner.uid == wrapper.metadata.uid):
            manifest = render_component(wrapper, component, config, Additions())
            ensure_map(manifest, "metadata", "annotations")[keys.COMPOSITION] = digest
            yield Create(manifest)
        elif found.digest != digest:
            yield Delete(found.ref)
