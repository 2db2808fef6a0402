"""What an apply keeps of an admission."""

from copy import deepcopy

import pytest

from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.validation.exchange import AdmissionRequest
from kueue_appwrapper.validation.reapplying import keep_admission_apart
from tests.builders import K, job, wrapper


@pytest.mark.parametrize("part", ["labels", "annotations"])
def test_an_apply_keeps_the_admission_of_a_prebuilt_workload_however_it_is_named(part):
    applied = wrapper("w", job())
    applied["metadata"] |= {"labels": {}} | {part: {K + "prebuilt-workload-name": "mine"}}
    stored, infos = deepcopy(applied), [{"nodeSelector": {"zone": "a"}}]
    stored["spec"]["components"][0]["podSetInfos"] = infos
    request = AdmissionRequest(
        "UPDATE", "team", User.of({}), applied, stored, "kubectl-client-side-apply"
    )

    assert keep_admission_apart(request) == [put("/spec/components/0/podSetInfos", infos)]
