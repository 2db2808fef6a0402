"""`wrap` leaves no kind suspended."""

import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.manifest import clone, ensure_map
from kueue_appwrapper.workload.kueue import OFFLINE
from kueue_appwrapper.wrap.build import PodSetOption, WrapOptions, wrap
from tests.builders import deployment, resource, template
from tests.e2e.kinds.manifests import FINISHING, ray_cluster, ray_job, ray_service

WIDGET = resource("example.com/v1", "Widget", "x", spec={"worker": template()})
SUSPENDED = [
    (deployment(), "spec.paused"),
    (FINISHING["JobSet"]("run"), "spec.suspend"),
    (FINISHING["PyTorchJob"]("run"), "spec.runPolicy.suspend"),
    (FINISHING["MPIJob"]("run"), "spec.runPolicy.suspend"),
    (ray_cluster(), "spec.suspend"),
    (ray_job(), "spec.suspend"),
    (ray_job(), "spec.rayClusterSpec.suspend"),
    (ray_service(), "spec.rayClusterConfig.suspend"),
    *(
        (WIDGET, f"spec.{field}")
        for field in ("suspend", "suspended", "paused", "runPolicy.suspend")
    ),
]


@pytest.mark.parametrize(
    ("manifest", "field"), SUSPENDED, ids=[f"{m['kind']} {field}" for m, field in SUSPENDED]
)
def test_the_field_is_removed_with_a_warning(manifest, field):
    *parents, last = field.split(".")
    ensure_map(running := clone(manifest), *parents)
    ensure_map(suspended := clone(manifest), *parents)[last] = True
    pod_sets = [PodSetOption("template.spec.worker", 1)] * (manifest is WIDGET)
    options = WrapOptions(queue="q", pod_sets=pod_sets)

    wrapped = wrap([suspended], options, AppWrapperConfig(), OFFLINE)

    assert wrapped.manifest == wrap([running], options, AppWrapperConfig(), OFFLINE).manifest
    assert f"spec.components[0].template.{field}" in [each.field for each in wrapped.findings]
