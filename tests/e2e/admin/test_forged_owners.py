"""Kueue does not queue what an AppWrapper controls, so only the operator may say that it does."""

import pytest

from tests.builders import deployment, job, pod, wrapper
from tests.e2e.admin.test_members_writes import ann  # noqa: F401
from tests.e2e.harness import ApiError
from tests.e2e.wrappers import steps

REFUSED = "only the operator may make an AppWrapper the controller"


def test_a_member_can_neither_create_nor_adopt_in_its_name(tenant, ann):  # noqa: F811
    owner = ann.create(wrapper("w"))
    steps.ready(tenant, "w")
    other = ann.create(wrapper("other", hold="true"))

    for manifest in (job("free"), pod("free"), deployment("free"), wrapper("free")):
        with pytest.raises(ApiError, match=REFUSED):
            ann.create(steps.owned_by(owner, manifest))
    references = steps.owned_by(owner, other)["metadata"]["ownerReferences"]
    with pytest.raises(ApiError, match=REFUSED):
        ann.patch("aw", "other", {"metadata": {"ownerReferences": references}})


def test_a_plain_owner_a_components_edit_and_a_restore_are_allowed(tenant, ann):  # noqa: F811
    editor = {"roleRef": {"kind": "ClusterRole", "name": "edit"}}
    editor |= {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding"}
    subjects = [{"kind": "User", "name": "ann"}]
    tenant.create(editor | {"metadata": {"name": "editor"}, "subjects": subjects})
    owner = ann.create(wrapper("w"))
    steps.ready(tenant, "w")
    cleaned_up_with_it = steps.owned_by(owner, job("report"))
    cleaned_up_with_it["metadata"]["ownerReferences"][0]["controller"] = False

    ann.create(cleaned_up_with_it, dry_run=True)
    ann.patch("jobs", "job", {"metadata": {"labels": {"a": "b"}}})
    tenant.create(steps.owned_by(owner, job("restored")), dry_run=True)
    with pytest.raises(ApiError, match=REFUSED):
        ann.create(steps.owned_by(owner, job("free")))
