"""Whatever one object holds, the other AppWrappers run, and its own can be stopped."""

from contextlib import closing
from functools import cache
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest

from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.diagnosis import queue
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.tree import tree
from kueue_appwrapper.diagnosis.summary import array_cells, summarize
from kueue_appwrapper.diagnosis.usage import usage_by
from kueue_appwrapper.files.write import as_json
from kueue_appwrapper.k8s.manifest import clone
from kueue_appwrapper.k8s.pods import pod_of
from kueue_appwrapper.k8s.salvage import salvage
from kueue_appwrapper.operator.wrappers import caches, stored
from kueue_appwrapper.podgroup.ordinary import LABEL, member_of
from kueue_appwrapper.workload.kueue import lost_workers
from tests import builders as build
from tests.faults.checker import holds, phase, reserved
from tests.unit import storable
from tests.unit.simulation.world import World
from tests.unit.storable import changed, changes, of_any_type, of_the_same_type, with_rare_fields

ONE_POD = {"parallelism": 1, "completions": 1, "backoffLimit": 0}
OWN_KINDS = ("AppWrapper", "Workload", "Job", "Pod", "Service", "PodGroup")
SHARED_KINDS = ("Node", "Namespace", "ResourceFlavor")
OTHER_KINDS = ("Event", "LocalQueue", "PriorityClass", "WorkloadPriorityClass")
NOW = 2e9


def repeatable(examples):
    return settings(deadline=None, derandomize=True, max_examples=examples)


def submit(world, name, *more, **annotations):
    world.server.create(build.wrapper(name, build.job(name, **ONE_POD), *more, **annotations))
    world.wait(7)


def running_world():
    world = World()
    # The checker trusts what is stored.
    world.server._on_change = lambda change, obj: None
    for kind in OTHER_KINDS:
        place = {"name": "other", "namespace": "" if "Priority" in kind else "team"}
        world.server.create({"kind": kind, "metadata": place})
    submit(world, "a", build.service(), podGroup="coscheduling")
    return world


@cache
def sample(kind):
    with closing(running_world()) as world:
        found = world.server.all(kind)
    return with_rare_fields(found[0] if found else build.resource("v1", kind, "other"))


def show_as(world, target, change):
    """The operator sees this change in every version of the object. The simulation does not."""
    link, uid = world.link, target["metadata"]["uid"]
    watch, request = link.watch, link.request

    def seen(obj):
        return change(obj) if obj.get("metadata", {}).get("uid") == uid else obj

    async def changed_watch(*arguments, **options):
        async for type_, obj in watch(*arguments, **options):
            yield type_, seen(obj)

    async def changed_request(*arguments, **options):
        answer = await request(*arguments, **options)
        return (
            answer | {"items": [*map(seen, answer["items"])]} if "items" in answer else seen(answer)
        )

    link.watch, link.request = changed_watch, changed_request
    link.expire_watches()
    world.wait(1)
    world.server.change(target, metadata={"labels": {"touched": "yes"}})


def is_a_record(path):
    """The operator's own record of what it has made. Whoever rewrites that makes it forget."""
    of_a_component = path[1:2] == ("componentStatus",) and path[3:4] != ("conditions",)
    return of_a_component or path in (("status",), ("status", "phase"))


def pods_of(world, name):
    pods = world.server.all("Pod")
    return [pod for pod in pods if pod["metadata"]["labels"][build.WRAPPER_LABEL] == name]


def workloads_of(world, name):
    workloads = world.server.all("Workload")
    return [each for each in workloads if each["metadata"]["ownerReferences"][0]["name"] == name]


def assert_others_run_and_it_stops(world, hold):
    submit(world, "b")
    assert phase(world.server.get("AppWrapper", "b")) == "Running"
    assert b"appwrapper_wrappers{" in generate_latest()
    if hold and (wrapper := world.server.find("AppWrapper", "a")):
        world.server.change(wrapper, metadata={"annotations": build.ours(hold="true")})
        world.wait(70)
        assert [pod for pod in pods_of(world, "a") if phase(pod) in ("Pending", "Running")] == []
        assert not any(reserved(w) and not holds(w, "Finished") for w in workloads_of(world, "a"))
    if wrapper := world.server.find("AppWrapper", "a"):
        world.server.delete(wrapper)
    world.wait(70)
    assert world.server.find("AppWrapper", "a") is None
    assert pods_of(world, "a") == workloads_of(world, "a") == []


@pytest.mark.parametrize("kind", OWN_KINDS[1:] + SHARED_KINDS + OTHER_KINDS)
@repeatable(12)
@given(st.data(), st.booleans())
def test_no_value_in_a_watched_object_stops_the_operator(kind, data, restart):
    path, value = data.draw(changes(sample(kind), of_the_same_type))
    with closing(running_world()) as world:
        target = world.server.all(kind)[0]
        show_as(world, target, lambda obj: changed(obj, sample(kind), path, value))
        if restart:
            world.kill_operator()
            world.start_operator()
        # A Workload that always shows the same status cannot show that it was released.
        assert_others_run_and_it_stops(world, hold=kind != "Workload")


@repeatable(60)
@given(st.data(), st.booleans())
def test_no_value_in_a_wrapper_keeps_it_from_being_stopped(data, restart):
    path, value = data.draw(changes(sample("AppWrapper"), of_any_type, is_a_record))
    with closing(running_world()) as world:
        if restart:
            world.kill_operator()
        old = world.server.get("AppWrapper", "a")
        world.server._update(old, changed(old, sample("AppWrapper"), path, value))
        world.start_operator()
        assert_others_run_and_it_stops(world, hold=True)


def raising_on(view, section, field):
    def read(manifest, *more):
        mine = manifest["metadata"].get("labels", {}).get("touched")
        if mine and field in manifest.get(section, {}):
            raise ArithmeticError("hunter2")
        return view(manifest, *more)

    return read


BROKEN_VIEWS = {
    "Pod": (caches, "watched_pod", "spec", "containers"),
    "Workload": (caches, "workload_of", "spec", "podSets"),
    "Job": (stored, "component_of", "spec", "template"),
    "AppWrapper": (stored, "dump_json", "spec", "components"),
}


@pytest.mark.parametrize("restart", [False, True], ids=["in a watch", "in the first list"])
@pytest.mark.parametrize("kind", BROKEN_VIEWS)
def test_an_object_that_its_view_raises_on_is_named_and_still_counts(kind, restart, caplog):
    module, name, *field = BROKEN_VIEWS[kind]
    view = raising_on(getattr(module, name), *field)
    with mock.patch.object(module, name, view), closing(running_world()) as world:
        pods, target = pods_of(world, "a"), world.server.all(kind)[0]
        if restart:
            world.kill_operator()
        world.server.change(target, metadata={"labels": {"touched": "yes"}})
        world.start_operator()
        world.wait(2000)

        (warning,) = world.server.get("AppWrapper", "a")["status"]["warnings"]
        assert f"in {kind} {target['metadata']['name']}, " in warning
        assert ".".join(field) in warning
        assert f"{'.'.join(field)} cannot be read (ArithmeticError)" in caplog.text
        assert "hunter2" not in warning + caplog.text
        assert b'appwrapper_unreadable_objects{namespace="team"' in generate_latest()
        assert [p["metadata"]["uid"] for p in pods_of(world, "a")] == [pods[0]["metadata"]["uid"]]
        assert reserved(*workloads_of(world, "a"))
        assert_others_run_and_it_stops(world, hold=True)
        assert b"appwrapper_unreadable_objects{" not in generate_latest()


def test_a_waiting_wrapper_that_does_not_parse_says_so_and_that_it_is_held():
    with closing(World()) as world:
        world.server.create(build.wrapper("a", build.component(build.job(), {"path": 7})))
        for hold, reason in (("false", "ReconcileError"), ("true", "Held")):
            annotations = {"annotations": build.ours(hold=hold)}
            world.server.change(world.server.get("AppWrapper", "a"), metadata=annotations)
            world.wait(2)

            status = read_wrapper(world.server.get("AppWrapper", "a")).status
            assert status.reason("QuotaReserved") == reason
            assert "spec.components.0.podSets.0.path cannot" in status.message("QuotaReserved")
            assert world.server.all("Workload", "Pod") == []


@pytest.mark.parametrize(
    ("owner", "handler"),
    [(caches.Caches, "_pod_changed"), (caches.Caches, "_ticket"), (caches.Peers, "replaced")],
)
def test_a_handler_that_raises_loses_no_change(owner, handler):
    with mock.patch.object(owner, handler, side_effect=KeyError), closing(running_world()) as world:
        assert_others_run_and_it_stops(world, hold=True)
        counted = b'appwrapper_watch_errors_total{error="KeyError"' in generate_latest()
        assert counted == (handler != "_ticket")


def has_its_format(field, value):
    """The API server checks more than the type of these fields."""
    if field == "cpu":
        return value in storable.QUANTITIES
    return field != "exitCode" or abs(value) <= 2**31


def gang_member(manifest):
    manifest["metadata"]["labels"] = {LABEL: "coscheduling"}
    return member_of(manifest)


VIEWS = {
    "pod": ("Pod", pod_of),
    "gang member": ("Pod", gang_member),
    "component": ("Job", stored.StoredComponent.of),
    "wrapper": ("AppWrapper", stored.StoredWrapper.of),
    "workload": ("Workload", caches.workload_of),
    "queue entry": ("Workload", lambda workload: queue.from_workload(workload, NOW)),
    "admission check": ("AdmissionCheck", lost_workers),
}


@pytest.mark.parametrize(("kind", "view"), VIEWS.values(), ids=VIEWS)
@repeatable(150)
@given(st.data())
def test_a_view_reads_whole_what_its_schema_allows_and_names_any_other_field(kind, view, data):
    whole, values = sample(kind), data.draw(st.sampled_from((of_the_same_type, of_any_type)))
    path, value = data.draw(changes(whole, values))

    _, problem = salvage(view, changed(whole, whole, path, value))

    assert not problem or values is of_any_type or not has_its_format(path[-1], value)
    assert not problem or problem.startswith(("spec", "status"))


@repeatable(300)
@given(st.data())
def test_the_commands_show_any_wrapper(data):
    whole = sample("AppWrapper")
    path, value = data.draw(changes(whole, of_any_type))
    manifest = changed(whole, whole, path, value)

    wrapper = read_wrapper(clone(manifest))

    summary = summarize(snapshot := ExplainSnapshot(wrapper, NOW))
    assert summary.cells()[0] == next(tree(snapshot).lines()).split()[1].rstrip(":") == "a"
    assert as_json(summary.data())
    assert array_cells([summary])
    assert all(h.gpu >= 0 <= h.cpu for h in usage_by([wrapper], ["user"], 0, NOW).values())
    entry, _ = salvage(lambda m: queue.from_wrapper(read_wrapper(m), {}, NOW), manifest)
    assert entry is None or queue.with_its_wrapper(entry, wrapper, NOW)


@repeatable(100)
@given(st.data(), storable.anything)
def test_a_bad_field_of_a_component_status_costs_no_other_component(data, value):
    whole = sample("AppWrapper")
    first = ("status", "componentStatus", 0)
    path, _ = data.draw(st.sampled_from(list(storable.places(whole[first[0]][first[1]][0], first))))

    read = read_wrapper(changed(whole, whole, path, value)).status.component_status

    assert read[1:] == read_wrapper(whole).status.component_status[1:]
    assert read[0].name == "a" or path[3:] in ((), ("name",))
