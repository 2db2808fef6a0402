"""With --run-commands, a pod's commands run as they would on a node."""

import base64
import http.client
import ssl
import subprocess
from pathlib import Path

import pytest

from kueue_appwrapper.kube.blocking import result_of
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from tests.e2e.harness import wait_for
from tests.e2e.sandbox.objects import custom, own_node, phase, pod

pytestmark = pytest.mark.only_in("external", "no Kueue is involved")

UNTIL_STOPPED = "echo up; while :; do sleep 0.1; done"


@pytest.fixture
def tenant(running_tenant):
    return running_tenant


@pytest.fixture
def kubectl(sandbox, tenant):
    return [sandbox.kubectl, "--kubeconfig", sandbox.kubeconfig, "-n", tenant.name]


@pytest.fixture
def logs(tenant):
    async def read(name, query):
        lines = tenant.api.lines(f"{tenant.path('pods', name)}/log", query)
        return b"".join([line async for line in lines]).decode()

    def logs(name, **query):
        wait_for(lambda: phase(tenant, name) != "Pending", f"{name} to start")
        return result_of(read(name, query))

    return logs


def container(name, command, **fields):
    return {"name": name, "image": "busybox", "command": ["sh", "-c", command], **fields}


def stored(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def ending(tenant, name):
    wait_for(lambda: phase(tenant, name) in ("Succeeded", "Failed"), f"{name} to end")
    status = tenant.get("pods", name)["status"]
    ended = status["containerStatuses"][0]["state"].get("terminated", {})
    return status["phase"], ended.get("exitCode"), ended.get("reason"), ended.get("message", "")


def test_a_command_gets_its_variables_and_volumes(sandbox, tenant, logs):
    tenant.create(stored("ConfigMap", "plain", data={"colour": "red"}))
    tenant.create(stored("Secret", "hidden", data={"word": base64.b64encode(b"psst").decode()}))
    size = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    tenant.create(stored("PersistentVolumeClaim", "kept", spec=size))
    own_name = {"fieldRef": {"fieldPath": "metadata.name"}}
    parts = [
        {"secret": {"name": "hidden"}},
        {"downwardAPI": {"items": [{"path": "me", **own_name}]}},
    ]
    volumes = [
        {"name": "plain", "configMap": {"name": "plain"}},
        {"name": "both", "projected": {"sources": parts}},
        {"name": "scratch", "emptyDir": {}},
        {"name": "memory", "emptyDir": {"medium": "Memory", "sizeLimit": "128Mi"}},
        {"name": "kept", "persistentVolumeClaim": {"claimName": "kept"}},
    ]
    scratch = {"name": "scratch", "mountPath": "/var/lib/scratch"}
    mounts = [
        scratch,
        {"name": "plain", "mountPath": "/etc/colour", "subPath": "colour"},
        {"name": "both", "mountPath": "/var/run/both"},
        {"name": "memory", "mountPath": "/dev/shm"},
        {"name": "kept", "mountPath": "/kept", "subPath": "part"},
        {"name": "kept", "mountPath": "/look", "readOnly": True},
    ]
    script = """echo $$$$ $(ME) $my_colour $word $PWD
        for f in note /etc/colour /var/run/both/word /var/run/both/me; do cat $f; echo; done
        df --output=size -m /dev/shm | tail -1 | tr -d ' '
        echo result >/kept/file; cat /look/part/file
        for f in /look/f /usr/f /var/run/both/f /tmp/f; do touch $f 2>/dev/null && echo $f; done"""
    main = container(
        "main",
        script,
        env=[{"name": "ME", "valueFrom": own_name}],
        envFrom=[
            {"configMapRef": {"name": "plain"}, "prefix": "my_"},
            {"secretRef": {"name": "hidden"}},
        ],
        volumeMounts=mounts,
        workingDir="/var/lib/scratch",
    )
    first = container("first", "printf early >/var/lib/scratch/note", volumeMounts=[scratch])
    tenant.create(pod("p", containers=[main], initContainers=[first], volumes=volumes))

    assert ending(tenant, "p") == ("Succeeded", 0, "Completed", "")
    variables, files = "1 p red psst /var/lib/scratch", ["early", "red", "psst", "p"]
    assert logs("p").splitlines() == [variables, *files, "128", "result", "/tmp/f"]
    assert (sandbox.claims / tenant.name / "kept/part/file").read_text() == "result\n"


def test_a_pod_ends_as_its_processes_do(tenant, logs):
    falls_back = container(
        "main", "echo oh; exit 3", terminationMessagePolicy="FallbackToLogsOnError"
    )
    helper = container("helper", f"trap 'exit 0' TERM; {UNTIL_STOPPED}", restartPolicy="Always")
    scratch = {"volumeMounts": [{"name": "s", "mountPath": "/s"}]}
    twice = container(
        "main", "test -e /s/f || { touch /s/f; echo once; exit 1; }; echo twice", **scratch
    )
    volumes = [{"name": "s", "emptyDir": {}}]
    for each in (
        pod("fails", containers=[falls_back]),
        pod("tells", "printf why >/dev/termination-log; exit 4", initContainers=[helper]),
        pod("unknown", containers=[{"name": "main", "image": "i", "command": ["no-such-program"]}]),
        pod("never-starts", initContainers=[container("first", "exit 1")]),
        pod("again", containers=[twice], restartPolicy="OnFailure", volumes=volumes),
        pod("late", activeDeadlineSeconds=1),
    ):
        each["spec"]["terminationGracePeriodSeconds"] = 1
        tenant.create(each)

    assert ending(tenant, "fails") == ("Failed", 3, "Error", "oh\n")
    assert ending(tenant, "tells") == ("Failed", 4, "Error", "why")
    *unknown, message = ending(tenant, "unknown")
    assert (unknown, "no-such-program" in message) == (["Failed", 128, "StartError"], True)
    assert ending(tenant, "never-starts") == ("Failed", None, None, "")
    assert ending(tenant, "again") == ("Succeeded", 0, "Completed", "")
    assert (logs("again", previous="true"), logs("again")) == ("once\n", "twice\n")
    assert ending(tenant, "late")[0] == "Failed"
    assert tenant.get("pods", "late")["status"]["reason"] == "DeadlineExceeded"


def test_a_deleted_pod_gets_sigterm_and_then_sigkill(tenant, logs, kubectl):
    saves = pod("saves", f"trap 'echo saved; exit 7' TERM; {UNTIL_STOPPED}")
    deaf = pod("deaf", UNTIL_STOPPED, terminationGracePeriodSeconds=1)
    for each in (saves, deaf):
        each["metadata"]["finalizers"] = ["example.com/keep"]
        tenant.create(each)
    wait_for(lambda: logs("saves") == logs("deaf") == "up\n")
    with subprocess.Popen([*kubectl, "logs", "-f", "saves"], stdout=subprocess.PIPE) as following:
        assert following.stdout.readline() == b"up\n"
        tenant.delete("pods", "saves")
        tenant.delete("pods", "deaf")
        assert following.stdout.read() == b"saved\n"

    assert [ending(tenant, name)[1] for name in ("saves", "deaf")] == [7, 137]
    assert logs("saves", tailLines="1", limitBytes="3") == "sav"
    assert logs("saves", sinceTime="2999-01-01T00:00:00Z") == ""
    stamp, text = logs("deaf", timestamps="true").split()
    assert (logs("deaf", sinceTime=f"{stamp[:19]}Z"), text) == ("up\n", "up")
    for name in ("saves", "deaf"):
        tenant.patch("pods", name, {"metadata": {"finalizers": None}})


def test_a_reboot_ends_the_processes(tenant, logs):
    tenant.create(pod("p", UNTIL_STOPPED, **own_node(tenant)))
    wait_for(lambda: logs("p"))
    tenant.patch(
        "nodes", tenant.name, {"status": {"nodeInfo": {"bootID": "2"}}}, subresource="status"
    )
    assert ending(tenant, "p") == ("Failed", 255, "Unknown", "")


def test_two_jobs_listen_on_one_port_out_of_the_machines_reach(sandbox, tenant, logs):
    port = sandbox.port("apiserver")  # On the machine, it is taken.
    serve = f"""exec python -c 'import socket
server = socket.create_server(("", {port}))
while True: server.accept()[0].sendall(socket.getfqdn().encode())'"""
    ask = f"""until python -c 'import socket, sys
print(socket.create_connection((sys.argv[1], {port})).recv(99).decode())' %s 2>&-
do sleep .1; done"""
    tenant.create(custom("v1", "Service", "front", {"clusterIP": "None", "selector": {"a": "b"}}))
    for job, target in (("a", "first.a"), ("b", f"front.{tenant.name}.svc")):
        tenant.create(pod(f"{job}-0", serve, hostname="first", subdomain=job, labels={"a": job}))
        tenant.create(pod(f"{job}-1", ask % target, subdomain=job))

    for job in "ab":
        assert ending(tenant, f"{job}-1")[0] == "Succeeded"
        assert logs(f"{job}-1") == f"first.{job}.{tenant.name}.svc.cluster.local\n"


def test_only_the_api_server_may_read_logs(sandbox, tenant, tmp_path):
    def status_for(folder: Path | None):
        tls = ssl.create_default_context(cafile=sandbox.private / "ca.crt")
        if folder:
            tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        link = http.client.HTTPSConnection("127.0.0.1", sandbox.port("kubelet"), context=tls)
        try:
            link.request("GET", f"/containerLogs/{tenant.name}/p/main")
            return link.getresponse().status
        except OSError:
            return None
        finally:
            link.close()

    tenant.create(pod("p", "true"))
    ending(tenant, "p")
    issue_into(tmp_path, "localhost", new_authority("sandbox-ca"))
    clients = None, tmp_path, sandbox.private / "service-accounts", sandbox.private / "apiserver"
    assert list(map(status_for, clients)) == [None, None, 403, 200]
