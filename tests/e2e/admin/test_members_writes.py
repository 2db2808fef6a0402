"""What a member of a team writes is a request, and never a fact."""

import json

import pytest
import yaml

from kueue_appwrapper.api import keys
from tests.builders import A, K, job, ours, resource, template, wrapper
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import steps

THEN = "2026-01-01T10:00:00Z"
USAGE = {"began": THEN, "since": THEN, "resourceSeconds": {"nvidia.com/gpu": "-3600000"}}
FORGED = json.dumps({"secondsRun": -1000000, "resettingCount": 2, "usage": USAGE})


@pytest.fixture
def ann(tenant, pytestconfig):
    """A client for one of the two members, ann and bob."""
    if pytestconfig.getoption("--no-webhooks"):
        pytest.skip("tests the webhooks")
    role = {"kind": "ClusterRole", "name": "appwrapper-team-role"}
    binding = {"roleRef": role, "subjects": [{"kind": "User", "name": n} for n in ("ann", "bob")]}
    tenant.create(resource("rbac.authorization.k8s.io/v1", "RoleBinding", "members", **binding))
    member = tenant.as_user("ann")
    asked = {"verb": "create", "resource": "pods", "namespace": tenant.name}
    review = resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "")
    review |= {"spec": {"resourceAttributes": asked}}
    wait_for(lambda: member.create(review)["status"]["allowed"])
    return member


def test_a_forged_past_sets_neither_the_usage_nor_the_clock(tenant, ann):
    forged = wrapper("w", labels={keys.ORIGIN_LABEL: "x"}, timeLimit="1s", carried=FORGED)

    ann.create(forged)

    assert [text for text in ann.warnings if "carried" in text and "ignored" in text]
    steps.says(tenant, "w", "Unhealthy", "TimeLimit")
    failed = steps.in_phase(tenant, "w", "Failed")
    assert keys.ORIGIN_LABEL not in failed["metadata"]["labels"]
    assert (failed["status"]["resettingCount"], failed["status"]["secondsRun"] > 0) == (0, True)
    assert "nvidia.com/gpu" not in failed["status"]["usage"]["resourceSeconds"]


def test_no_edit_of_a_running_one_changes_a_fact(tenant, ann):
    ann.create(wrapper("w"))
    steps.ready(tenant, "w")
    edits = {
        "carried": {"annotations": ours(carried=FORGED)},
        "cluster": {"annotations": ours(cluster="east")},
        "multikueue-origin": {"labels": {keys.ORIGIN_LABEL: "x"}},
        "who created": {"labels": {keys.USER_LABEL: "bob"}},
        "finalizer": {"finalizers": None},
        "stop it first": {"labels": {K + "queue-name": "other"}},
    }

    for words, metadata in edits.items():
        with pytest.raises(ApiError, match=words):
            ann.patch("appwrappers", "w", {"metadata": metadata, "spec": {"suspend": True}})
    with pytest.raises(ApiError, match="forbidden"):
        ann.patch_status("appwrappers", "w", {"secondsRun": 0})


@pytest.mark.parametrize("verb", ["apply", "apply --server-side --force-conflicts", "replace"])
def test_an_exported_manifest_runs_as_a_new_one_and_is_written_again(tenant, ann, sandbox, verb):
    def as_bob(words, manifest):
        flags = ("--kubeconfig", sandbox.kubeconfig, "--namespace", tenant.name, "--as", "bob")
        output_of(sandbox.kubectl, *flags, *words.split(), "-f-", stdin=yaml.safe_dump(manifest))
        return steps.ready(tenant, "w", attempt=1)["metadata"]

    of_a_copy = {keys.ORIGIN_LABEL: "hub", keys.PREBUILT_LABEL: "gone", keys.USER_LABEL: "ann"}
    exported = wrapper("w", labels=of_a_copy, carried='{"resettingCount":2}', cluster="east")
    exported["metadata"]["finalizers"] = [keys.WRAPPER_FINALIZER]
    first = as_bob(verb.replace("replace", "create"), exported)

    for manifest in (exported, wrapper("w")):
        again = as_bob(verb, manifest)
        assert (again["labels"], again["finalizers"]) == (first["labels"], [keys.WRAPPER_FINALIZER])
        assert not {A + "carried", A + "cluster"} & {*again.get("annotations", ())}
    assert first["labels"] == {
        K + "queue-name": tenant.queue,
        keys.USER_LABEL: "bob",
        keys.USER_ID_LABEL: "",
    }


def test_a_teammate_reruns_it_only_as_it_is(tenant, ann, kubeconfig):
    ann.create(wrapper("w", job(pods=template("exit 0"))))
    steps.in_phase(tenant, "w", "Succeeded")
    bob = Commands(kubeconfig, tenant.name)
    bob.flags += ["--as", "bob"]

    assert "counts as ann's" in bob("rerun", "w", "--gpus", "8").err
    assert bob("rerun", "w").code == 0
