"""Which AppWrappers the work queue serves first."""

from unittest.mock import Mock

import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.kube.workqueue import Urgency
from kueue_appwrapper.operator.wrappers.caches import Caches
from tests.builders import resource, wrapper

CASES = {
    "waiting": ("Suspended", (), Urgency.NORMAL),
    "admitted": ("Suspended", ("QuotaReserved",), Urgency.FREES_QUOTA),
    "ended, and Kueue does not know yet": ("Succeeded", ("QuotaReserved",), Urgency.FREES_QUOTA),
    "succeeded": ("Succeeded", ("QuotaReserved", "Finished"), Urgency.COSMETIC),
    "failed": ("Failed", ("QuotaReserved", "Finished"), Urgency.COSMETIC),
}


@pytest.mark.parametrize(("phase", "true", "urgency"), CASES.values(), ids=CASES)
def test_only_a_workload_that_is_charged_makes_its_wrapper_urgent(phase, true, urgency):
    stored = {"namespace": "team", "uid": "1", "resourceVersion": "1"}
    owner = wrapper("w") | {"status": {"phase": phase}}
    owner["metadata"] |= stored
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": "w", "uid": "1", "controller": True}
    status = {"conditions": [{"type": kind, "status": "True"} for kind in true]}
    workload = resource("kueue.x-k8s.io/v1beta2", "Workload", "w", status=status)
    workload["metadata"] |= stored | {"ownerReferences": [reference]}
    no_watches = Mock(create_task=lambda watch: watch.close())

    caches = Caches(Mock(), Mock(), no_watches, AppWrapperConfig(), False)
    caches.wrappers.remember(owner)
    caches.workloads.remember(workload)

    assert caches.ticket(("team", "w")).urgency == urgency
