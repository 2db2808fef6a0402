from dataclasses import replace

import pytest
import yaml

from kueue_appwrapper.diagnosis.mode import Install, switch_to
from kueue_appwrapper.k8s.managers import manager_of
from kueue_appwrapper.k8s.rollouts import RESTARTED_AT, Rollout
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.kueue import BUILTIN_FRAMEWORK as BUILTIN
from kueue_appwrapper.workload.kueue import CONFIG_KEY, Mode
from kueue_appwrapper.workload.kueue import EXTERNAL_FRAMEWORK as EXTERNAL
from kueue_appwrapper.workload.switching import config_for
from tests.commands import run

NOW = 10_000.0
DISPATCHED = {"externalFrameworks": [{"name": EXTERNAL}]}


def integrations(frameworks=None, external=None, **others):
    lists = {"frameworks": frameworks, "externalFrameworks": external}
    return {"integrations": {key: items for key, items in lists.items() if items}} | others


THEIRS = integrations(["pod", BUILTIN], ["A.v1.b"], multiKueue={"origin": "x"}, fairSharing={})
SWITCHED = integrations(
    ["pod"], ["A.v1.b", EXTERNAL], multiKueue={"origin": "x"} | DISPATCHED, fairSharing={}
)
BARE = integrations(["pod"], [EXTERNAL])
CONFIGS = {
    "external mode keeps the admin's settings": ("external", THEIRS, False, SWITCHED),
    "builtin mode undoes that": ("builtin", SWITCHED, False, THEIRS),
    "what was only ours goes altogether": (
        "builtin",
        BARE | {"multiKueue": DISPATCHED},
        True,
        integrations(["pod", BUILTIN]),
    ),
    "Kueue's default framework is not lost": (
        "builtin",
        {},
        False,
        integrations(["batch/job", BUILTIN]),
    ),
    "a config that lists both is mended": (
        "external",
        integrations(["pod", BUILTIN], [EXTERNAL]),
        False,
        BARE | {"multiKueue": DISPATCHED},
    ),
    "a lone cluster in external mode needs nothing": ("external", BARE, False, BARE),
    "a manager must dispatch": ("external", BARE, True, BARE | {"multiKueue": DISPATCHED}),
}


@pytest.mark.parametrize(("mode", "config", "is_manager", "want"), CONFIGS.values(), ids=CONFIGS)
def test_kueues_config_gets_only_what_the_mode_needs(mode, config, is_manager, want):
    assert config_for(Mode(mode), config, is_manager) == want


def test_the_command_offers_every_mode():
    refused = run("mode", "other").err

    assert all(f"'{mode}'" in refused for mode in Mode)


def config_map(config, written=100, key=CONFIG_KEY, **metadata):
    fields = [
        {"time": format_time(written), "fieldsV1": {"f:data": {}}},
        {"time": format_time(NOW), "fieldsV1": {"f:metadata": {}}},
    ]
    metadata = {"namespace": "n", "name": key, "managedFields": fields} | metadata
    return {"metadata": metadata, "data": {key: yaml.safe_dump(config)}}


def pod(name, created=200, crashes=0, **metadata):
    owner = {"kind": "ReplicaSet", "name": f"{name}-abc", "controller": True}
    metadata |= {"name": "p", "creationTimestamp": format_time(created), "ownerReferences": [owner]}
    container = {"restartCount": crashes, "ready": not crashes}
    return {"metadata": metadata, "status": {"containerStatuses": [container]}}


def rollout(name, *pods, stamp=None, **status):
    counts = dict.fromkeys(("observedGeneration", "replicas", "updatedReplicas"), 1)
    template = {"metadata": {"annotations": {RESTARTED_AT: stamp}}}
    deployment = {
        "metadata": {"namespace": "n", "name": name, "generation": 1},
        "spec": {"replicas": 1, "template": template},
        "status": counts | {"availableReplicas": 1} | status,
    }
    return Rollout(deployment, pods or [pod(name)], NOW)


def stopping(due):
    return pod("kueue", 50, deletionTimestamp=format_time(due))


def pinned(mode, written=100, **metadata):
    return config_map({"kueue": {"mode": mode}}, written, "ours", **metadata)


SETTLED = Install(config_map(SWITCHED), rollout("kueue"), rollout("operator"))
OLD_OPERATOR = rollout("operator", pod("operator", 50))
EXPIRED = [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]
STEPS = {
    "nothing is left when all is so": ({}, []),
    "a new config restarts both": (
        {"kueue_config_map": config_map(THEIRS)},
        [CONFIG_KEY, "kueue", "operator"],
    ),
    "a config that neither has read restarts both": (
        {"kueue_config_map": config_map(SWITCHED, 300)},
        ["kueue", "operator"],
    ),
    "an operator that is older than the config restarts": (
        {"operator": OLD_OPERATOR},
        ["operator"],
    ),
    "unless its Lease shows the mode": (
        {"operator": OLD_OPERATOR, "running_mode": Mode.EXTERNAL},
        [],
    ),
    "a leader in the other mode restarts": ({"running_mode": Mode.BUILTIN}, ["operator"]),
    "a pin follows": ({"pinning_config_map": pinned("builtin")}, ["ours", "operator"]),
    "a pin that was not read yet": ({"pinning_config_map": pinned("external", 300)}, ["operator"]),
    "a rollout under way is waited for": (
        {"kueue": rollout("kueue", availableReplicas=0)},
        ["wait"],
    ),
    "so is one that is not observed": ({"kueue": rollout("kueue", observedGeneration=0)}, ["wait"]),
    "and an old pod that is stopping": (
        {"kueue": rollout("kueue", pod("kueue"), stopping(NOW))},
        ["wait"],
    ),
    "but not one on a lost node": ({"kueue": rollout("kueue", pod("kueue"), stopping(60))}, []),
    "another Deployment's pod does not count": (
        {"kueue": rollout("kueue", pod("kueue"), pod("kueue-ui", 50))},
        [],
    ),
    "a crashing Kueue restarts": ({"kueue": rollout("kueue", pod("kueue", crashes=3))}, ["kueue"]),
    "an earlier rollout's crashes do not count": (
        {"kueue": rollout("kueue", pod("kueue", crashes=3), stamp="later", replicas=2)},
        ["wait"],
    ),
    "a rollout past its deadline restarts": (
        {"kueue": rollout("kueue", conditions=EXPIRED)},
        ["kueue"],
    ),
}


@pytest.mark.parametrize(("state", "want"), STEPS.values(), ids=STEPS)
def test_a_switch_does_what_is_left(state, want):
    switch = switch_to(Mode.EXTERNAL, replace(SETTLED, **state))
    steps = [change.key for change in switch.changes] + [each.name for each in switch.restarts]
    assert (steps or ([] if switch.done else ["wait"])) == want


HELM = {"annotations": {"meta.helm.sh/release-name": "batch"}}
OWNER = {"apiVersion": "example.com/v1", "kind": "Kueue", "name": "cluster"}
MANAGERS = [
    ({}, None),
    ({"labels": {"app.kubernetes.io/managed-by": "kustomize"}}, None),
    ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
    ({"labels": {"app.kubernetes.io/managed-by": "terraform"}}, "terraform"),
    (HELM, "Helm release batch"),
    (HELM | {"labels": {"helm.toolkit.fluxcd.io/name": "x"}}, "Helm release batch, through Flux"),
    ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
    ({"ownerReferences": [OWNER]}, "the operator of Kueue cluster"),
]


@pytest.mark.parametrize(("metadata", "want"), MANAGERS)
def test_a_tool_that_would_undo_an_edit_is_named(metadata, want):
    manager = manager_of({"metadata": metadata})
    assert (manager and manager.description) == want


def test_each_chart_gets_its_own_values():
    managed = replace(
        SETTLED,
        kueue_config_map=config_map(THEIRS, **HELM),
        pinning_config_map=pinned("builtin", **HELM),
    )
    kueue, ours = (change.values() for change in switch_to(Mode.EXTERNAL, managed).changes)
    assert yaml.safe_load(kueue["managerConfig"]["controllerManagerConfigYaml"]) == SWITCHED
    assert ours == {"config": {"kueue": {"mode": "external"}}}
