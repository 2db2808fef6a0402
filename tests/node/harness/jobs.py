"""Jobs whose containers run shell scripts on the real node."""

from tests import builders
from tests.node.harness.images import BUSYBOX

CPU = "100m"
AT_ONCE = {"retryPausePeriodDuration": "0s", "failureGracePeriodDuration": "0s"}


def container(script, name="main", **fields):
    """Its `/shared` is the test's folder on the node, and so outlasts the pod."""
    mounts = [{"name": "shared", "mountPath": "/shared"}, *fields.pop("volumeMounts", ())]
    return builders.container(script, CPU, name=name, image=BUSYBOX, volumeMounts=mounts, **fields)


def pods(tenant, main, *, volumes=(), **spec):
    """A pod template. `main` is a script, or what `container` returns."""
    folder = {"path": shared_folder(tenant), "type": "DirectoryOrCreate"}
    return builders.template(
        containers=[container(main) if isinstance(main, str) else main],
        volumes=[{"name": "shared", "hostPath": folder}, *volumes],
        **{"terminationGracePeriodSeconds": 2} | spec,
    )


def job(tenant, name, main, **pod_spec):
    """A Job of one pod, which fails when its pod does."""
    return builders.job(name, pods(tenant, main, **pod_spec), backoffLimit=0)


def shared_folder(tenant):
    return f"/srv/{tenant.name}"


def wait_for_file(name):
    """A script's way to wait for the test, or for another container."""
    return f"until [ -e /shared/{name} ]; do sleep 1; done"
