"""Who may write the metadata that the operator takes for a fact, as both webhooks decide it."""

import asyncio
import base64
import json
from pathlib import Path

import pytest
import yaml

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.manifest import clone
from kueue_appwrapper.operator.webhooks.server import respond
from tests.builders import A, K, job, template, wrapper
from tests.patches import patched
from tests.unit.operator.test_webhooks import Cluster, webhooks

ORIGIN, PREBUILT = ("labels", keys.ORIGIN_LABEL), ("labels", keys.PREBUILT_LABEL)
USER, USER_ID = ("labels", keys.USER_LABEL), ("labels", keys.USER_ID_LABEL)
CARRIED, CLUSTER = ("annotations", A + "carried"), ("annotations", A + "cluster")
FINALIZER, QUEUE = ("finalizers", keys.WRAPPER_FINALIZER), ("labels", keys.QUEUE_LABEL)
RERUN = ("annotations", A + "rerun")
STATUSES = {"admin": {"appwrappers", "workloads"}, "manager": {"workloads"}}


class Rbac(Cluster):
    """Everyone may create everything, and only those in STATUSES may write a status."""

    async def list(self, resource, namespace, labels=""):
        return []

    async def request(self, method, url, body):
        await super().request(method, url, body)
        right, user = body["spec"]["resourceAttributes"], body["spec"].get("user")
        allowed = not right["subresource"] or right["resource"] in STATUSES.get(user, ())
        return {"status": {"allowed": allowed}}


def having(manifest, entries):
    """A value of None removes the entry."""
    manifest = clone(manifest)
    for (part, key), value in entries.items():
        if part == "finalizers":
            others = [name for name in manifest["metadata"].get(part, ()) if name != key]
            manifest["metadata"][part] = others + [key] * bool(value)
        elif value is None:
            manifest["metadata"][part].pop(key, None)
        else:
            manifest["metadata"][part][key] = value
    return manifest


def admit(user, new, old=None, manager="kubectl-patch", cluster=None, config=None):
    """The metadata that is stored, or else the refusal."""
    served = webhooks(cluster or Rbac(), config)
    request = {"uid": "1", "namespace": "team", "userInfo": {"username": user, "uid": "7"}}
    request |= {"operation": "UPDATE" if old else "CREATE", "oldObject": old}
    request["options"] = {"fieldManager": manager}
    for name in ("default", "validate"):
        body = json.dumps({"request": request | {"object": new}}).encode()
        response = asyncio.run(respond(served[name], body))["response"]
        if not response["allowed"]:
            return response["status"]["message"]
        new = patched(new, json.loads(base64.b64decode(response.get("patch", "W10="))))
    return {part: value for part, value in new["metadata"].items() if value}


def metadata_of(manifest):
    return {part: value for part, value in manifest["metadata"].items() if value}


PLAIN = wrapper("w")
OF_A_COPY = {ORIGIN: "hub", PREBUILT: "theirs", CARRIED: '{"secondsRun":5}'}
EVERYTHING = OF_A_COPY | {CLUSTER: "east", FINALIZER: True, USER: "bob", USER_ID: "8"}
OTHERS = {("finalizers", "example.com/keep"): True, ("annotations", "note"): "mine"}
CREATIONS = {
    "an export inherits nothing": ("ann", EVERYTHING | OTHERS, OTHERS),
    "an empty origin makes no copy": ("ann", {ORIGIN: ""}, {}),
    "an author's own prebuilt Workload stays": ("ann", {PREBUILT: "a"}, {PREBUILT: "a"}),
    "an admin's export from a manager inherits nothing": (
        "admin",
        {CARRIED: '{"secondsRun":5}', CLUSTER: "east"},
        {},
    ),
    "a manager's copy keeps its past": ("manager", EVERYTHING, OF_A_COPY),
}


@pytest.mark.parametrize(("user", "given", "kept"), CREATIONS.values(), ids=CREATIONS)
@pytest.mark.parametrize("checks_authors", [True, False])
def test_what_a_new_appwrapper_keeps(user, given, kept, checks_authors):
    config = AppWrapperConfig(user_rbac_admission_check=checks_authors)

    stored = admit(user, having(PLAIN, given), config=config)

    assert stored == metadata_of(having(PLAIN, kept | {USER: user, USER_ID: "7"}))


def test_a_copy_is_refused_and_not_stripped_while_its_creator_cannot_be_checked():
    config = AppWrapperConfig(user_rbac_admission_check=False)
    down = Rbac("subjectaccessreviews")

    assert "try again" in admit("manager", having(PLAIN, OF_A_COPY), cluster=down, config=config)


FRESH = having(PLAIN, {USER: "ann", USER_ID: "7"})
MARKED = having(PLAIN, EVERYTHING | {USER: "ann", USER_ID: "7"})
EDITS = {
    "adding": (FRESH, "1", [ORIGIN, CARRIED, CLUSTER, FINALIZER]),
    "changing": (MARKED, "1", [ORIGIN, CARRIED, CLUSTER, USER, USER_ID]),
    "removing": (MARKED, None, [ORIGIN, CARRIED, CLUSTER, FINALIZER, USER, USER_ID]),
}
EACH_EDIT = [
    pytest.param(old, entry, value, id=f"{verb} {entry[1]}")
    for verb, (old, value, entries) in EDITS.items()
    for entry in entries
]


@pytest.mark.parametrize(("old", "entry", "value"), EACH_EDIT)
@pytest.mark.parametrize("user", ["ann", "manager", "admin"])
def test_only_one_who_writes_the_status_edits_the_operators_own(user, old, entry, value):
    new = having(old, {entry: value})

    result = admit(user, new, old)

    if user == "admin" and entry in (CARRIED, CLUSTER, FINALIZER):
        assert result == metadata_of(new)
    else:
        assert result.startswith("metadata.{}[{}]: ".format(*entry))


MANIFESTS = {
    "an export is applied to what it created": (FRESH, having(PLAIN, EVERYTHING)),
    "the original replaces a running one": (having(FRESH, {FINALIZER: True}), PLAIN),
    "a manifest rewrites a copy's past": (MARKED, having(MARKED, {ORIGIN: None, CARRIED: "{}"})),
}


@pytest.mark.parametrize(("old", "new"), MANIFESTS.values(), ids=MANIFESTS)
@pytest.mark.parametrize("manager", ["kubectl-client-side-apply", "kubectl-replace"])
@pytest.mark.parametrize("user", ["ann", "admin"])
def test_a_manifest_changes_all_but_the_reserved_entries(user, manager, old, new):
    note = {("annotations", "note"): "new"}

    assert admit(user, having(new, note), old, manager) == metadata_of(having(old, note))


RERUNS = {
    "its author changes the image": ("ann", "other", True),
    "a teammate runs it as it is": ("bob", "busybox", True),
    "a teammate changes the image": ("bob", "other", False),
    "an admin changes the image": ("admin", "other", True),
}


@pytest.mark.parametrize(("user", "image", "allowed"), RERUNS.values(), ids=RERUNS)
@pytest.mark.parametrize("phase", ["Failed", "Suspended"])
def test_nobody_runs_their_own_work_on_a_teammates_bill(phase, user, image, allowed):
    old = having(wrapper("w", job(pods=template())), {USER: "ann"}) | {"status": {"phase": phase}}
    old["spec"]["suspend"] = True
    new = having(old, {RERUN: "1"})
    new["spec"]["components"][0]["template"]["spec"]["template"]["spec"]["containers"][0] |= {
        "image": image
    }

    result = admit(user, new, old)

    assert result == metadata_of(new) if allowed else "counts as ann's" in result


@pytest.mark.parametrize(
    ("phase", "reserved", "allowed"),
    [("Running", "True", False), ("Suspending", "True", True), ("Suspended", "False", True)],
)
@pytest.mark.parametrize("entry", [QUEUE, ("labels", K + "max-exec-time-seconds")], ids=str)
@pytest.mark.parametrize("managed_by", [None, keys.MULTIKUEUE])
def test_setting_suspend_does_not_move_a_running_one(managed_by, entry, phase, reserved, allowed):
    conditions = [{"type": "QuotaReserved", "status": reserved}]
    old = FRESH | {"status": {"phase": phase, "conditions": conditions}}
    old["spec"] = old["spec"] | {"suspend": True, "managedBy": managed_by}
    new = having(old, {entry: "5"})

    result = admit("ann", new, old)

    assert result == metadata_of(new) if allowed else "stop it first" in result


def test_no_role_for_people_writes_a_status_a_workload_or_what_runs_pods():
    folder = Path(__file__).parents[3] / "config" / "rbac"
    texts = [(folder / name).read_text() for name in ("team.yaml", "people.yaml")]
    rules = [rule for text in texts for role in yaml.safe_load_all(text) for rule in role["rules"]]

    def resources(*verbs):
        return {name for rule in rules if {*verbs} & {*rule["verbs"]} for name in rule["resources"]}

    assert resources("update", "patch", "*") == {"appwrappers", "configmaps"}
    assert not {"workloads", "*"} & resources("create", "delete")
