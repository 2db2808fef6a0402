"""A sandbox whose only node is the guest, with the operator installed as it is shipped."""

import copy

import yaml

from kueue_appwrapper.install.render import render
from kueue_appwrapper.sandbox import appwrapper, deploy
from kueue_appwrapper.sandbox.appwrapper import NAMESPACE
from kueue_appwrapper.sandbox.errors import SandboxError
from tests.builders import resource, wrapper
from tests.e2e.harness import ApiError, condition
from tests.node.harness.guest import API_SERVER, NODE, WEBHOOK_NODE_PORT
from tests.node.harness.host import run
from tests.node.harness.steps import SLOW_TIMEOUT, wait_for

DEPLOYMENT = "appwrapper-controller-manager"
_WEBHOOK_SERVICE = "appwrapper-webhook-service"


def clear_for_real_node(sandbox):
    """Take away the simulated kubelet and the overlays, and let pods find the API server."""
    sandbox.process("kubelet").kill()
    shipped = {(o["kind"], o["metadata"]["name"]) for o in render()}
    for o in appwrapper.manifests(sandbox):
        if (identity := (o["kind"], o["metadata"]["name"])) not in shipped:
            sandbox.client.delete(*identity, o["metadata"].get("namespace"))
    address, port = API_SERVER
    endpoints = resource("discovery.k8s.io/v1", "EndpointSlice", "kubernetes", addressType="IPv4")
    endpoints["metadata"]["labels"] = {"kubernetes.io/service-name": "kubernetes"}
    endpoints["endpoints"] = [{"addresses": [address]}]
    endpoints["ports"] = [{"name": "https", "port": port}]
    sandbox.client.apply(endpoints)


def wait_for_node(sandbox, guest):
    def ready():
        # The guest's kernel panics if its init fails, and qemu then runs on.
        if not guest.process.pid or "Kernel panic" in guest.process.log.read_text(errors="replace"):
            raise SandboxError(f"the guest did not boot:\n{guest.process.tail(50)}")
        return condition(sandbox.client.get("nodes", NODE), "Ready")["status"] == "True"

    wait_for(ready, "the node to be ready", timeout=SLOW_TIMEOUT)


def install(sandbox, image):
    """Apply the shipped manifests, for an install or an upgrade.

    The API server is outside the guest, and cannot reach a cluster IP. So the webhook Service
    leads to a port on loopback, from there to a NodePort copy of itself, and through kube-proxy
    to whichever replicas are ready.
    """
    objects = render(image)
    [service] = [copy.deepcopy(o) for o in objects if o["metadata"]["name"] == _WEBHOOK_SERVICE]
    service["metadata"]["name"] += "-node-port"
    service["spec"]["type"] = "NodePort"
    service["spec"]["ports"][0]["nodePort"] = WEBHOOK_NODE_PORT
    deploy.point_webhooks_at(objects, sandbox.port("operator-webhook"))
    text = yaml.safe_dump_all([*objects, service])
    kubectl(sandbox, "apply", "--server-side", "--field-manager=sandbox", "-f", "-", input=text)


def wait_for_rollout(sandbox):
    """Returns the operator's pods, once only the current ones are left and the webhooks answer."""
    system = sandbox.client.within(NAMESPACE)

    def rolled_out():
        deployment, pods = system.get("deployments", DEPLOYMENT), system.list("pods")
        status, wanted = deployment["status"], deployment["spec"]["replicas"]
        assert status["observedGeneration"] == deployment["metadata"]["generation"]
        counts = {status.get("updatedReplicas"), status.get("readyReplicas"), len(pods)}
        assert counts == {wanted}, [pod["status"] for pod in pods]
        try:
            system.create(wrapper(), dry_run=True)
        except ApiError as error:
            raise AssertionError(error) from None
        return pods

    return wait_for(rolled_out, "the operator's rollout", timeout=SLOW_TIMEOUT)


def kubectl(sandbox, *arguments, **options):
    cache = f"--cache-dir={sandbox.private / 'kubectl'}"
    return run(sandbox.kubectl, f"--kubeconfig={sandbox.kubeconfig}", cache, *arguments, **options)
