import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.validation.defaults import NamespaceFacts, defaults
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings, Mode
from tests.builders import K, wrapper
from tests.patches import patched

USER_LABEL = "workload.codeflare.dev/user"
ALICE = User("alice", "1")
ELSEWHERE = KueueSettings(config=KueueConfig(namespace_selector={"matchLabels": {"kueue": "yes"}}))
EVERYTHING = KueueSettings(config=KueueConfig(manage_without_queue=True))
ADMINS = AppWrapperConfig(default_queue_name="admins")


def defaulted(manifest, user=ALICE, config=None, kueue=None, has_default_queue=False):
    around = NamespaceFacts({}, has_default_queue)
    answer = defaults(
        manifest, user, config or AppWrapperConfig(), kueue or KueueSettings(), around
    )
    return patched(manifest, answer.patch)


def with_spec(manifest, **fields):
    return manifest | {"spec": manifest["spec"] | fields}


UNQUEUED = wrapper(queue=None)
QUEUES = {
    "a queued AppWrapper is suspended": (wrapper(), {}, "user-queue", True),
    "suspend: false is overridden": (with_spec(wrapper(), suspend=False), {}, "user-queue", True),
    "an AppWrapper with no queue is not suspended": (UNQUEUED, {}, None, None),
    "the default LocalQueue is used": (UNQUEUED, {"has_default_queue": True}, "default", True),
    "the admin's queue wins over the namespace's": (
        UNQUEUED,
        {"has_default_queue": True, "config": ADMINS},
        "admins",
        True,
    ),
    "the author's queue comes first": (wrapper(), {"config": ADMINS}, "user-queue", True),
    "an empty queue label still gets the default": (
        wrapper(labels={K + "queue-name": ""}),
        {"config": ADMINS},
        "admins",
        True,
    ),
    "manageJobsWithoutQueueName suspends it": (UNQUEUED, {"kueue": EVERYTHING}, None, True),
    "an ignored namespace is not suspended": (wrapper(), {"kueue": ELSEWHERE}, "user-queue", None),
    "builtin mode leaves suspending to Kueue": (
        wrapper(),
        {"kueue": KueueSettings(mode=Mode.BUILTIN)},
        "user-queue",
        None,
    ),
    "managedBy skips suspend": (with_spec(wrapper(), managedBy="other"), {}, "user-queue", None),
}


@pytest.mark.parametrize(("manifest", "given", "queue", "suspend"), QUEUES.values(), ids=QUEUES)
def test_defaulting_sets_the_queue_and_suspends_what_kueue_admits(manifest, given, queue, suspend):
    result = defaulted(manifest, **given)
    assert result["metadata"]["labels"].get(K + "queue-name") == queue
    assert result["spec"].get("suspend") == suspend


USERS = {
    "system:serviceaccount:a:b": "system_serviceaccount_a_b",
    "_josé@example.com.": "jos__example.com",
    "a" * 62 + "é": "a" * 62,
    "": "",
}


@pytest.mark.parametrize(("name", "label"), USERS.items())
def test_the_user_label_is_overwritten_with_a_valid_value(name, label):
    result = defaulted(wrapper(labels={USER_LABEL: "admin"}), User(name))
    assert result["metadata"]["labels"][USER_LABEL] == label


@pytest.mark.parametrize(("queue", "kept"), [("user-queue", False), (None, True)])
def test_pod_set_infos_stay_only_on_an_unqueued_appwrapper(queue, kept):
    manifest = wrapper(queue=queue)
    manifest["spec"]["components"][0]["podSetInfos"] = [{"labels": {"a": "b"}}]
    assert ("podSetInfos" in defaulted(manifest)["spec"]["components"][0]) == kept


@pytest.mark.parametrize(("own", "want"), [({}, "default"), ({K + "priority-class": "low"}, "low")])
def test_kueues_default_priority_class_goes_to_a_wrapper_with_none(own, want):
    manifest, around = wrapper(labels=own), NamespaceFacts({}, False, has_default_priority=True)

    answer = defaults(manifest, ALICE, AppWrapperConfig(), KueueSettings(), around)

    assert patched(manifest, answer.patch)["metadata"]["labels"][K + "priority-class"] == want
