"""Deployments that stand for Kueue, the operator and gang schedulers, which are local processes.

No scheduler binds their pods, so they take no room on a node. The simulated kubelet restarts the
process whenever its pod is replaced.
"""

from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.kube.resources import DEPLOYMENTS
from kueue_appwrapper.sandbox.folder import Folder

PROGRAM_LABEL = "sandbox.workload.codeflare.dev/program"


def create_scheduler(folder: Folder, program: str, image: str) -> None:
    """Create the Deployment by which `podGroup: auto` finds a gang scheduler."""
    place, labels = {"name": program, "namespace": "kube-system"}, {"app": program}
    account, rbac = {"kind": "ServiceAccount"}, "rbac.authorization.k8s.io"
    folder.apply(account | {"apiVersion": "v1", "metadata": place})
    folder.apply(
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": f"sandbox-{program}"},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [account | place],
        }
    )
    pod = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": program, "volumes": []}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": place, "spec": spec}
    create(folder, program, [deployment], image)


def create(folder: Folder, program: str, shipped: list[Manifest], image: str = "") -> None:
    """Create the stand-in for the Deployment among the `shipped` manifests, and wait for it."""
    [deployment] = [o for o in shipped if o["kind"] == "Deployment"]
    metadata, template = deployment["metadata"], deployment["spec"]["template"]
    process = folder.process(program)
    executable, *arguments = process.command
    container = {
        "name": "manager",
        "image": image or program,
        "command": [executable],
        "args": arguments,
    }
    pod = {
        "schedulerName": "none",
        "serviceAccountName": template["spec"]["serviceAccountName"],
        "containers": [container],
        "volumes": [volume for volume in template["spec"]["volumes"] if "configMap" in volume],
    }
    labels = template["metadata"]["labels"] | {PROGRAM_LABEL: program}
    spec = {
        "selector": deployment["spec"]["selector"],
        "strategy": {"type": "Recreate"},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    folder.apply(deployment | {"spec": spec})

    def available() -> object:
        found = folder.get(DEPLOYMENTS, metadata["namespace"], metadata["name"])
        return dig(found, "status", "availableReplicas")

    process.wait_until(available, "get a pod that stands for it")
