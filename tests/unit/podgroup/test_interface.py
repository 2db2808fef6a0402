"""The lifecycle serves a scheduler that has no minMember, as Kubernetes' own gangs have none."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

import kueue_appwrapper
from kueue_appwrapper.diagnosis.preview import _objects
from kueue_appwrapper.k8s.manifest import Live, dig
from kueue_appwrapper.k8s.writes import Create
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.podgroup.base import GangScheduler
from tests.builders import job, resource, wrapper
from tests.unit.situations import parsed, reviewed, settings, started, succeeded


class Immutable(GangScheduler):
    name, api_version, kind, plural = "immutable", "example.com/v1", "Crew", "crews"
    usual_scheduler_name, join_key = "default-scheduler", "spec.crew"

    def objects(self, gang, size, settings):
        return [
            resource(self.api_version, "Roster", f"{gang}-roster"),
            resource(self.api_version, self.kind, gang, spec={"least": size}),
        ]

    def join(self, template, gang, settings):
        template["spec"]["crew"] = gang

    def joining_field(self, template):
        return self.join_key if dig(template, "spec", "crew") else ""

    def group_of(self, pod):
        return pod.labels.get("crew")

    def size(self, live):
        return dig(live, "spec", "least")


@pytest.fixture
def manifest(monkeypatch):
    monkeypatch.setitem(SCHEDULERS, Immutable.name, Immutable())
    return wrapper("w", job(parallelism=4, completions=4), podGroup=Immutable.name)


def test_a_scheduler_gives_several_objects_and_joins_by_a_field(manifest):
    _, roster, crew, component = _objects(parsed(manifest), reviewed(manifest), settings())

    assert (roster["kind"], crew["kind"], crew["spec"]) == ("Roster", "Crew", {"least": 4})
    assert component["spec"]["template"]["spec"]["crew"] == crew["metadata"]["name"]


def test_a_lost_gang_is_created_again_and_an_immutable_one_is_never_patched(manifest):
    observed = started(manifest, succeeded(), status={"succeeded": 1})
    crew = Live.of(observed.gang.objects(observed.wrapper, 4)[-1])

    def writes(live):
        found = decide(replace(observed, pod_group=live)).writes
        return [(type(w), w.ref.kind) for w in found if w.ref.api_version == Immutable.api_version]

    assert (writes(None), writes(crew)) == ([(Create, "Roster"), (Create, "Crew")], [])


def test_only_podgroup_knows_the_kind_and_its_size_field():
    root = Path(kueue_appwrapper.__file__).parent
    knowing = {
        path.relative_to(root).as_posix()
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in ("PodGroup", "minMember")
    }

    # A PodGroup that is written by hand is a component, of a kind that starts no pods.
    assert knowing == {"podgroup/min_member.py", "podgroup/kubernetes.py", "kinds/podless.py"}
