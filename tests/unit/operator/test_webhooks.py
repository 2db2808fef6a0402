"""The webhooks as a whole, with a stand-in for the API server."""

import asyncio
import base64
import json

import orjson
import pytest
from aiohttp import ClientSession
from aiohttp.test_utils import unused_port
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.addresses import Address
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.operator.servers import serving
from kueue_appwrapper.operator.webhooks import server
from kueue_appwrapper.operator.webhooks.pods import pod_webhook
from kueue_appwrapper.operator.webhooks.server import Webhook, respond
from kueue_appwrapper.operator.webhooks.wrappers import WrapperWebhooks
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings
from tests.builders import A, component, indexed_pods, job, pod, pod_set, service, template, wrapper
from tests.patches import patched

FAULT = "by a fault that the operator has logged"


class Cluster:
    """Has every kind and object, and allows everything. Requests named in `down` fail."""

    def __init__(self, *down):
        self.down, self.asked = down, []

    def variant(self, **rules):
        return self

    def _ask(self, what):
        self.asked.append(what)
        if what in self.down:
            raise ApiError(0, "no answer")

    async def discover(self, api_version, kind):
        return Resource(api_version, kind, f"{kind.lower()}s")

    async def get(self, resource, namespace, name):
        self._ask(resource.plural)
        return {"metadata": {"labels": {"team": name}}}

    async def create(self, resource, manifest, *, dry_run, strict):
        assert dry_run
        self._ask("dry run")

    async def request(self, method, url, body):
        self._ask(url.rpartition("/")[2])
        return {"status": {"allowed": True}}


async def never(request):
    await asyncio.Event().wait()


def webhooks(cluster=None, config=None, kueue=None):
    wrappers = WrapperWebhooks(
        cluster or Cluster(), lambda: config or AppWrapperConfig(), lambda: kueue or KueueSettings()
    )
    return {each.name: each for each in (*wrappers.webhooks(), pod_webhook(None, AppWrapperConfig))}


def ask(webhook, new, old=None):
    request = {"uid": "1", "namespace": "team", "userInfo": {"username": "alice"}, "object": new}
    request |= {"operation": "CREATE" if old is None else "UPDATE", "oldObject": old}
    return asyncio.run(respond(webhook, orjson.dumps({"request": request})))["response"]


@pytest.mark.parametrize("down", ["dry run", "selfsubjectaccessreviews", "localqueues"])
def test_an_advisory_check_that_gets_no_response_allows_the_request(down):
    assert ask(webhooks(Cluster(down))["validate"], wrapper()) == {"uid": "1", "allowed": True}


def test_a_check_of_the_users_permissions_that_gets_no_response_denies_the_request():
    response = ask(webhooks(Cluster("subjectaccessreviews"))["validate"], wrapper())
    assert (response["allowed"], response["status"]["code"]) == (False, 503)


def test_a_second_submission_gets_every_check_again():
    cluster = Cluster()
    validate = webhooks(cluster)["validate"]
    ask(validate, wrapper())
    cluster.asked.clear()
    ask(validate, wrapper())
    assert set(cluster.asked) == {"dry run", "localqueues", "subjectaccessreviews"}


class RefusingHostNetworks(Cluster):
    async def create(self, resource, manifest, *, dry_run, strict):
        self._ask(resource.kind)
        await asyncio.sleep(0)
        if manifest["spec"].get("hostNetwork"):
            raise ApiError(403, 'it violates PodSecurity "baseline:latest": host namespaces')


def test_pods_that_differ_only_in_their_commands_share_a_probe_of_pod_security():
    cluster = RefusingHostNetworks()
    jobs = [job(f"j{n}", template(f"echo {n}", hostNetwork=n > 1)) for n in range(4)]

    said = ask(webhooks(cluster)["validate"], wrapper("w", *jobs))["warnings"]

    assert cluster.asked.count("Pod") == 2
    refused = [text.partition("]")[0] for text in said if "PodSecurity" in text]
    assert refused == ["spec.components[2", "spec.components[3"]


class SlowAndOnlyForAlice(Cluster):
    async def request(self, method, url, body):
        await super().request(method, url, body)
        await asyncio.sleep(0.01)
        return {"status": {"allowed": body["spec"].get("user") != "bob"}}


def test_concurrent_submissions_share_a_review_only_with_the_same_users():
    cluster = SlowAndOnlyForAlice()
    validate = webhooks(cluster)["validate"]

    async def allowed(user):
        request = {"uid": "1", "namespace": "team", "operation": "CREATE", "object": wrapper()}
        body = orjson.dumps({"request": request | {"userInfo": {"username": user}}})
        return (await respond(validate, body))["response"]["allowed"]

    async def together():
        return await asyncio.gather(*map(allowed, ("alice", "bob", "alice", "bob")))

    assert asyncio.run(together()) == [True, False, True, False]
    assert (cluster.asked.count("subjectaccessreviews"), cluster.asked.count("localqueues")) == (
        2,
        1,
    )


def test_the_admin_can_switch_the_check_of_users_off():
    cluster = Cluster("subjectaccessreviews")
    config = AppWrapperConfig(user_rbac_admission_check=False)
    assert ask(webhooks(cluster, config)["validate"], wrapper())["allowed"]


def test_an_update_makes_no_api_request():
    cluster = Cluster()
    assert ask(webhooks(cluster)["validate"], wrapper(hold="true"), wrapper())["allowed"]
    assert cluster.asked == []


@pytest.mark.parametrize(("team", "suspended"), [("team", True), ("other", False)])
def test_the_namespace_is_read_where_kueue_selects_by_its_labels(team, suspended):
    kueue = KueueSettings(config=KueueConfig(namespace_selector={"matchLabels": {"team": team}}))
    patch = json.loads(base64.b64decode(ask(webhooks(kueue=kueue)["default"], wrapper())["patch"]))
    assert patched(wrapper(), patch)["spec"].get("suspend", False) == suspended


def test_an_exception_in_a_webhook_denies_the_request():
    async def broken(request):
        raise KeyError

    assert FAULT in ask(Webhook("broken", "/", broken), wrapper())["status"]["message"]


def test_checks_that_would_outlast_the_webhook_timeout_tell_the_user_to_try_again(monkeypatch):
    monkeypatch.setattr(server, "_ANSWER_SECONDS", 0)

    status = ask(Webhook("stuck", "/", never), wrapper())["status"]

    assert (status["code"], "try again" in status["message"]) == (503, True)


def test_a_call_that_its_caller_gives_up_is_stopped_and_counted():
    async def give_up(port):
        begun, stopped = asyncio.Event(), asyncio.Event()

        async def stuck(request):
            begun.set()
            try:
                await never(request)
            finally:
                stopped.set()

        app = server.webhooks_app([Webhook("given-up", "/", stuck)])
        async with serving("webhooks", app, Address("127.0.0.1", port)), ClientSession() as session:
            review = {"request": {"uid": "1"}}
            call = asyncio.ensure_future(session.post(f"http://127.0.0.1:{port}", json=review))
            await begun.wait()
            call.cancel()
            await stopped.wait()

    asyncio.run(give_up(unused_port()))

    labels = {"webhook": "given-up", "result": "abandoned"}
    assert REGISTRY.get_sample_value("appwrapper_webhook_duration_seconds_count", labels) == 1


def test_a_body_too_deep_to_parse_is_refused_and_one_with_no_request_is_not_answered():
    validate = webhooks()["validate"]
    deep = b'{"request":{"uid":"1","object":' + b"[" * 5000 + b"]" * 5000 + b"}}"
    assert "nested too deeply" in str(asyncio.run(respond(validate, deep))["response"]["status"])
    assert [asyncio.run(respond(validate, body)) for body in (b"", b"[]", b"{}")] == [None] * 3


def test_a_warning_contains_none_of_the_users_control_characters():
    [warning] = ask(webhooks()["validate"], wrapper(retryLimit="\x1b[2J\n"))["warnings"]
    assert warning.isprintable()


TEXT = st.text(st.characters(codec="utf-8"), max_size=12)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e9, 1e9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
VALID = (
    wrapper("w", job(), service(), indexed_pods(), podGroup="volcano", retryLimit=1),
    wrapper("w", component(job(), pod_set(replicas=1, replicasPath="template.spec.parallelism"))),
    pod("p", template(labels={A + "podGroup": "volcano"}, schedulingGates=[{"name": "a"}])),
)


def places(value):
    children = value if isinstance(value, dict) else range(len(value))
    for key in children:
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


@st.composite
def damaged(draw):
    """A valid object with a few random values, which reaches deeper checks than random JSON."""
    manifest = json.loads(json.dumps(draw(st.sampled_from(VALID))))
    for _ in range(draw(st.integers(1, 3))):
        found = list(places(manifest))
        parent, key = found[draw(st.integers(0, len(found) - 1))]
        parent[key] = draw(JSON)
    return manifest


@settings(deadline=None, max_examples=300)
@given(damaged() | JSON)
def test_any_json_gets_a_clear_refusal_or_a_patch_that_applies(new):
    for webhook in webhooks().values():
        for response in (ask(webhook, new), ask(webhook, new, VALID[0])):
            if not response["allowed"]:
                assert response["status"]["code"] == 403
                assert FAULT not in response["status"]["message"]
            elif "patch" in response and isinstance(new, dict):
                assert patched(new, json.loads(base64.b64decode(response["patch"]))) != new
