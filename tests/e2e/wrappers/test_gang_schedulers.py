"""What all four gang schedulers must do, what is special to two of them, and `auto`."""

import pytest

from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.podgroup.base import GangSettings
from tests.builders import A, job, pod, resource, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.harness.commands import run
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import GROUPS, end, in_phase, name_of, ready, running_pods

GATE = {"name": "example.com/hold"}


@pytest.fixture(params=GROUPS)
def scheduler(request, needs):
    needs(GROUPS[request.param])
    return request.param


def only(*names):
    return pytest.mark.parametrize("scheduler", names, indirect=True)


def priority_class(tenant, value):
    name = f"{tenant.name}-pods-{value}"
    tenant.create(resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value))
    return name


def bound(tenant):
    return [sum("nodeName" in pod["spec"] for pod in steps.pods(tenant, name)) for name in "ab"]


@pytest.mark.only_in("external", "the mode plays no part")
@pytest.mark.parametrize("ganged", [True, False], ids=["as gangs", "without gangs"])
def test_two_jobs_that_each_need_most_nodes_bind_in_part_only_without_gangs(
    tenant, scheduler, ganged
):
    """Kueue admits both jobs. Their pods then reach the scheduler in turns."""
    steps.place_on_own_nodes(tenant)
    for _ in range(4):
        steps.own_node(tenant, cpu="1")
    own = {} if ganged else {"schedulerName": SCHEDULERS[scheduler].usual_scheduler_name}
    for name in "ab":
        three = job(name, template(schedulingGates=[GATE], **own), parallelism=3, completions=3)
        tenant.create(wrapper(name, three, podGroup=scheduler if ganged else "none"))
    wait_for(lambda: len(tenant.list("pods")) == 6)
    record = tenant.record("pods")

    turns = zip(steps.pods(tenant, "a"), steps.pods(tenant, "b"), strict=True)
    for count, member in enumerate((member for turn in turns for member in turn), 1):
        tenant.patch("pods", name_of(member), {"spec": {"schedulingGates": None}})
        wait_for(lambda: ganged or sum(bound(tenant)) == min(count, 4))  # noqa: B023

    if not ganged:
        for name in "ab":
            steps.says(tenant, name, "PodsReady", "InsufficientPodsReady", "Unschedulable")
        assert bound(tenant) == [2, 2]
        return
    first, second = wait_for(lambda: {(3, 0): "ab", (0, 3): "ba"}.get(tuple(bound(tenant))))
    steps.says(tenant, second, "PodsReady", "InsufficientPodsReady", "has 0 of 3 pods bound")
    steps.says(tenant, second, "PodsReady", "InsufficientPodsReady", "Unschedulable")
    placed = record.matching(where=lambda p: p["spec"]["nodeName"])
    assert {change.name[0] for change in placed} == {first}
    for member in running_pods(tenant, first, 3):
        end(tenant, member)
    ready(tenant, second, attempt=1)


@only("kubernetes", "kai")
def test_explain_says_that_a_gang_lacks_room(tenant, cli, scheduler):
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, cpu="2")
    tenant.create(wrapper("w", job(parallelism=3), podGroup=scheduler))

    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "has 0 of 3 pods bound")

    cli.explained("w", "GangUnschedulable", "3 pods must fit at once")
    wait_for(lambda: "lack room" in cli("explain", "w").out)
    assert "cpu" in condition(tenant.get("aw", "w"), "PodsReady")["message"].lower()


@only("kubernetes", "kai")
def test_a_gang_that_its_scheduler_preempts_goes_whole_and_uses_no_retry(tenant, scheduler):
    steps.own_node(tenant, cpu="2")
    here = steps.on_own_nodes(tenant)
    low, high = (template(priorityClassName=priority_class(tenant, n), **here) for n in (1, 2))
    two = job("two", low, parallelism=2, completions=2, backoffLimit=0)
    tenant.create(wrapper("w", two, podGroup=scheduler, retryLimit=0, **steps.AT_ONCE))
    ready(tenant, "w")
    first = steps.uids(running_pods(tenant, "w", 2))

    tenant.create(wrapper("urgent", job("urgent", high), podGroup=scheduler))

    [urgent] = running_pods(tenant, "urgent", 1)
    wait_for(lambda: not steps.pods(tenant, "w", "Running"))
    end(tenant, urgent)
    assert not first & steps.uids(running_pods(tenant, "w", 2))
    status = ready(tenant, "w")["status"]
    assert not status.get("resettingCount")
    assert status["attempts"][0]["reason"] == "PodDisrupted"


@only("kubernetes")
def test_members_share_the_priority_of_the_gang(tenant, scheduler):
    named = priority_class(tenant, 5)
    members = job("a", template(priorityClassName=named)), job("b")
    tenant.create(wrapper("w", *members, podGroup=scheduler))

    assert {each["spec"]["priority"] for each in running_pods(tenant, "w", 2)} == {5}
    assert tenant.list(GROUPS[scheduler])[0]["spec"]["priority"] == 5


@only("kubernetes")
def test_a_gang_that_was_deleted_by_hand_still_binds_its_last_wave(tenant, scheduler):
    tenant.create(wrapper("w", job(parallelism=3, completions=4), podGroup=scheduler))
    wave = running_pods(tenant, "w", 3)
    tenant.delete(GROUPS[scheduler], ready(tenant, "w")["status"]["podGroup"]["name"])

    for member in wave:
        end(tenant, member)
    [last] = running_pods(tenant, "w", 1)
    end(tenant, last)

    in_phase(tenant, "w", "Succeeded")
    steps.gone(tenant, GROUPS[scheduler])


@only("kubernetes", "kai")
def test_a_gang_keeps_its_progress_and_goes_after_its_pods(tenant, scheduler):
    groups, pods = tenant.record(GROUPS[scheduler]), tenant.record("pods")
    three = job(parallelism=3, completions=3, completionMode="Indexed")
    tenant.create(wrapper("w", three, podGroup=scheduler, keepProgress="true"))
    end(tenant, running_pods(tenant, "w", 3)[0])
    wait_for(lambda: tenant.get("jobs", "job")["status"]["succeeded"])
    uid = tenant.get("jobs", "job")["metadata"]["uid"]
    steps.set_annotations(tenant, "w", hold="true")
    in_phase(tenant, "w", "Suspended")
    ended = pods.wait(where=lambda p: p["status"]["phase"] == "Failed", count=2)
    assert ended.version < groups.wait("DELETED").version

    steps.set_annotations(tenant, "w", hold="false")

    left = running_pods(tenant, "w", 2)
    assert tenant.get("jobs", "job")["metadata"]["uid"] == uid
    assert steps.gang_sizes(tenant, scheduler) == [2]
    for member in left:
        end(tenant, member)
    in_phase(tenant, "w", "Succeeded")


@only("kai")
@pytest.mark.only_in("external", "the mode plays no part")
def test_kai_evicts_a_gang_that_is_short_of_members_unless_it_is_ours(tenant, scheduler):
    """Both lose a member. The other differs only in that it has KAI's usual grace period."""
    kai = SCHEDULERS[scheduler]
    for name in ("ours", "other"):
        [group] = kai.objects(name, 2, GangSettings())
        if name == "other":
            del group["spec"]["stalenessGracePeriod"]
        tenant.create(group)
        kai.join(member := template(schedulerName=kai.usual_scheduler_name), name, GangSettings())
        for index in "01":
            tenant.create(pod(name + index, member))
    wait_for(lambda: [p["status"]["phase"] for p in tenant.list("pods")] == ["Running"] * 4)

    for name in ("ours0", "other0"):
        tenant.delete("pods", name, grace=0)

    wait_for(lambda: not tenant.find("pods", "other1"), timeout=180)
    assert "deletionTimestamp" not in tenant.get("pods", "ours1")["metadata"]


@only("kai")
def test_kais_grouper_leaves_our_gang_alone_and_groups_other_pods(tenant, scheduler):
    tenant.create(wrapper("w", job(parallelism=2), podGroup=scheduler))
    running_pods(tenant, "w", 2)
    tenant.create(job("bare", template(schedulerName="kai-scheduler")))

    wait_for(lambda: sorted(steps.gang_sizes(tenant, scheduler)) == [1, 2])

    name = ready(tenant, "w")["status"]["podGroup"]["name"]
    assert {p["metadata"]["annotations"]["pod-group-name"] for p in steps.pods(tenant, "w")} == {
        name
    }


@only("kai")
def test_a_missing_kai_queue_is_reported_and_no_pod_runs(tenant, scheduler):
    pods = template(labels={"kai.scheduler/queue": "nowhere"})
    tenant.create(wrapper("w", job(pods=pods), podGroup=scheduler))

    steps.says(tenant, "w", "Unhealthy", "CreateFailed", "KAI queue nowhere does not exist")

    assert not tenant.list("pods")


def test_auto_takes_the_scheduler_that_the_pods_name(tenant, scheduler):
    pods = template(
        schedulerName=SCHEDULERS[scheduler].usual_scheduler_name,
        priorityClassName=priority_class(tenant, 1000),
    )
    tenant.create(wrapper("w", job(pods=pods, parallelism=2), podGroup="auto"))

    assert ready(tenant, "w")["status"]["podGroup"]["scheduler"] == scheduler


def test_submit_with_nodes_is_a_gang_on_the_scheduler_that_doctor_names(tenant, cli, kubeconfig):
    cli("submit", "--name", "w", "-q", tenant.queue, "--image", "i", "--nodes", "2", "--", "serve")

    gang = ready(tenant, "w")["status"]["podGroup"]

    assert gang["minMember"] == 2
    assert (
        f"podGroup auto takes {gang['scheduler']}"
        in run("doctor", "--kubeconfig", str(kubeconfig)).out
    )


def test_auto_says_why_it_makes_no_gang(tenant, cli):
    pods = template(schedulerName="other")
    tenant.create(wrapper("w", job(pods=pods), podGroup="auto"))

    steps.warns(tenant, "w", "adds no gang")

    assert "other would ignore the gang" in cli("explain", "w").err


@pytest.mark.only_in("builtin", "the mode plays no part")
def test_ordinary_pods_that_ask_for_auto_are_one_gang(request, tenant):
    if request.config.getoption("--no-webhooks"):
        pytest.skip("needs the pod webhook")
    tenant.create(job(pods=template(labels={A + "podGroup": "auto"}), parallelism=2))

    wait_for(lambda: [p["status"]["phase"] for p in tenant.list("pods")] == ["Running"] * 2)

    [chosen] = {p["metadata"]["annotations"][A + "podGroup"] for p in tenant.list("pods")}
    assert steps.gang_sizes(tenant, chosen) == [2]
