"""The config that `submit` assumes, because a team member may not read the admin's."""

from collections.abc import Sequence
from contextlib import suppress

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import AppWrapperConfig, DescribedKind, DescribedPodSet, Gangs
from kueue_appwrapper.k8s.manifest import Manifest, ref_of, text_at
from kueue_appwrapper.k8s.paths import PathError, pod_template_at
from kueue_appwrapper.kinds import MalformedError, kind_of, likely_pod_templates
from kueue_appwrapper.podgroup import SCHEDULERS


def permissive_config(manifests: Sequence[Manifest]) -> AppWrapperConfig:
    """Return a config that allows all that an admin could allow of these objects.

    An error under it is one under any config. The cluster judges the rest.
    """
    paths: dict[tuple[str, str], list[DescribedPodSet]] = {}
    schedulers = []
    for manifest in manifests:
        for path in likely_pod_templates(manifest):
            try:
                template = pod_template_at(manifest, path)
            except PathError:
                continue
            schedulers.append(text_at(template, "spec", "schedulerName"))
            if _needs_description(manifest):
                paths.setdefault(ref_of(manifest)[:2], []).append(DescribedPodSet(path=path))
    named = [name for name in schedulers if name not in keys.UNSET_SCHEDULERS]
    return AppWrapperConfig(
        allowed_role_kinds=["Role", "RoleBinding"],
        kinds=[DescribedKind(api_version=v, kind=k, pod_sets=p) for (v, k), p in paths.items()],
        pod_group=Gangs(scheduler_names=dict.fromkeys(SCHEDULERS, named[0]) if named else {}),
    )


def _needs_description(manifest: Manifest) -> bool:
    kind = kind_of(*ref_of(manifest)[:2])
    with suppress(MalformedError):  # Validation reports it.
        return not kind.traits.recognized or bool(kind.uncountable(manifest))
    return False
