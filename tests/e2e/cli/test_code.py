"""--code, secrets and reruns with a fix, as a member of a team, with pods that really run."""

import asyncio
import hashlib
import random
import signal
import threading

import orjson
import pytest

from kueue_appwrapper.client import Client, attaching
from tests.builders import resource
from tests.e2e.harness import wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.wrappers import steps

ONLY_THE_CLIENT = pytest.mark.only_in("builtin", "Kueue takes no part")


@pytest.fixture
def tenant(running_tenant):
    return running_tenant


@pytest.fixture
def member(tenant, kubeconfig, tmp_path, monkeypatch):
    """The command line of a member, in an empty folder. Each command must succeed."""
    role = {"kind": "ClusterRole", "name": "appwrapper-team-role"}
    binding = {"roleRef": role, "subjects": [{"kind": "User", "name": "ann"}]}
    tenant.create(resource("rbac.authorization.k8s.io/v1", "RoleBinding", "ann", **binding))
    cli = Commands(kubeconfig, tenant.name)
    cli.flags += ["--as", "ann"]
    wait_for(lambda: cli("list").code == 0, "the RoleBinding to apply")
    monkeypatch.chdir(tmp_path)

    def member(verb, *words, code=0):
        flags = ("-q", tenant.queue, "--image", "python", "--cpus", "100m", "--retries", "0")
        ran = cli(verb, *(flags if verb == "submit" else ()), *words)
        assert ran.code == code, ran
        return ran

    return member


def attached(tenant):
    """The names of the ConfigMaps and Secrets of attachments."""
    found = (*tenant.list("configmaps"), *tenant.list("secrets"))
    return {name for name in map(steps.name_of, found) if name.startswith("appwrapper-")}


REPORT = """
import hashlib, os, model
print(os.getpid(), model.NAME, oct(os.stat("-a b\\né").st_mode), os.path.exists(".env"))
digest = hashlib.md5(open("weights", "rb").read() + os.environb[b"TOKEN"])
print(digest.hexdigest(), os.environ["KEY"])
"""


def test_a_folder_and_secrets_reach_the_pod_and_go_with_it(tenant, member, tmp_path, monkeypatch):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    tenant.patch("namespaces", tenant.name, {"metadata": {"labels": level}})
    weights = random.randbytes(8 * 2**20)
    (tmp_path / "weights").write_bytes(weights)
    for name, text in {"a.py": REPORT, "model.py": "NAME = 7", ".env": "", "-a b\né": ""}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "-a b\né").chmod(0o751)
    monkeypatch.setenv("TOKEN", "hunter2 $(X)")
    tenant.as_user("ann").within(tenant.name).create(
        resource("v1", "Secret", "keys", stringData={"KEY": "open"})
    )
    flags = "--name", "w", "--code", ".", "--secret-env", "TOKEN", "--secret", "keys"

    said = member("submit", *flags, "--follow", "a.py").out

    assert "1 7 0o100751 False" in said
    assert f"{hashlib.md5(weights + b'hunter2 $(X)').hexdigest()} open" in said
    public = [tenant.list(each) for each in ("appwrappers", "workloads", "pods", "events")]
    assert b"hunter2" not in orjson.dumps(public)
    member("cancel", "w")
    wait_for(lambda: not attached(tenant), "the code and the Secret to go")
    assert tenant.find("secrets", "keys")


def test_a_fix_reaches_the_failed_trials_and_then_what_depends_on_them(tenant, member, tmp_path):
    (script := tmp_path / "trial.sh").write_text('echo "v1 $1"; exit $APPWRAPPER_ARRAY_INDEX')
    member("submit", "--name", "sweep", "--array", "0-1%1", "--code", ".", "trial.sh", "x")
    member("submit", "--name", "report", "--after", "sweep", "--", "true")
    member("submit", "--name", "last", "--after", "report", "--", "true")
    member("wait", "sweep", "report", "last", code=1)
    first = attached(tenant)

    script.write_text('echo "v2 $1 $LR"')
    fix = "--code", ".", "--env", "LR=3"
    assert "3 AppWrappers" in member("rerun", "sweep", "--failed", "--downstream", *fix).out

    member("wait", "sweep", "report", "last")
    assert "v1 x" in member("logs", "sweep-0").out
    assert "v2 x 3" in member("logs", "sweep-1").out
    both = attached(tenant)
    assert (len(first), len(both)) == (2, 4)
    member("cancel", "sweep-0")
    wait_for(lambda: attached(tenant) == both - first, "the old code to go with its last user")


def test_waiting_ones_take_a_new_script_and_new_code(tenant, member, tmp_path):
    (script := tmp_path / "a.sh").write_text("echo v1 $1")
    member("submit", "--name", "a", "--cpus", "9999", "a.sh", "x")
    member("submit", "--name", "b", "--cpus", "9999", "--code", ".", "a.sh", "y")
    for name in "ab":
        steps.waits(tenant, name)
    assert "--code" in member("rerun", "a", "b", "--script", "a.sh", code=2).err
    first = attached(tenant)

    script.write_text("echo v2 $1")
    member("rerun", "a", "b", "--script", "a.sh", "--code", ".", "--cpus", "100m")

    member("wait", "a", "b")
    assert [member("logs", name).out.split()[-2:] for name in "ab"] == [["v2", "x"], ["v2", "y"]]
    wait_for(lambda: first.isdisjoint(attached(tenant)), "the old code to go")
    assert "the code that was sent before" in member("rerun", "a").err


@ONLY_THE_CLIENT
def test_a_large_array_keeps_its_code_for_its_last_element(tenant, member, tmp_path, monkeypatch):
    monkeypatch.setattr(attaching, "_MOST_OWNERS", 2)
    monkeypatch.setattr(attaching, "_FIRST_OWNERS", 1)
    (tmp_path / "a.py").touch()
    words = "--name", "s", "--array", "0-5%1", "--cpus", "9999", "--code", ".", "a.py"
    member("submit", *words)
    stored = [each for each in tenant.list("configmaps") if steps.name_of(each) in attached(tenant)]
    owners = [owner["name"] for each in stored for owner in each["metadata"]["ownerReferences"]]
    assert sorted(name for name in owners if name.startswith("s-")) == [f"s-{i}" for i in range(6)]
    assert sum("binaryData" in each for each in stored) == 1

    member("cancel", "s-0")
    member("submit", *words)
    member("cancel", "s")
    wait_for(lambda: not attached(tenant), "the code to go")


@ONLY_THE_CLIENT
def test_a_refused_upload_leaves_nothing(tenant, member, tmp_path, monkeypatch):
    hard = {"hard": {"secrets": "0"}}
    tenant.create(resource("v1", "ResourceQuota", "none", spec=hard))
    wait_for(lambda: tenant.get("resourcequotas", "none")["status"].get("used"))
    monkeypatch.setenv("TOKEN", "hunter2")

    refused = member("submit", "--secret-env", "TOKEN", "--", "true", code=1)

    assert "--secret-env was not stored" in refused.err
    wait_for(lambda: not (attached(tenant) or tenant.list("appwrappers")), "all to go")


@ONLY_THE_CLIENT
def test_an_interrupted_upload_leaves_nothing(tenant, kubeconfig, tmp_path, monkeypatch):
    store, main = attaching.Attacher.store, threading.main_thread().ident
    if threading.get_ident() != main:
        pytest.skip("only the main thread gets signals")

    async def interrupted(self, first_user):
        await store(self, first_user)
        await asyncio.to_thread(steps.waits, tenant, "w", "Held", "")
        signal.pthread_kill(main, signal.SIGINT)
        await asyncio.Event().wait()

    monkeypatch.setattr(attaching.Attacher, "store", interrupted)
    (tmp_path / "a.py").touch()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), Client(tenant.name, kubeconfig=kubeconfig) as client:
        client.submit(["true"], name="w", image="i", queue=tenant.queue, code=tmp_path)
    signal.signal(signal.SIGINT, before)

    wait_for(lambda: not (attached(tenant) or tenant.list("appwrappers")), "all to go")


@ONLY_THE_CLIENT
def test_a_member_may_delete_all_that_they_create_and_may_not_read_secrets(tenant, member):
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
    asked = tenant.as_user("ann").create(review | {"spec": {"namespace": tenant.name}})
    verbs = {}
    for rule in asked["status"]["resourceRules"]:
        for name in (each for each in rule["resources"] if not each.startswith("selfsubject")):
            verbs.setdefault(name, set()).update(rule["verbs"])

    lasting = {name for name, may in verbs.items() if "create" in may and "delete" not in may}
    assert lasting == {"pods/exec", "pods/attach", "pods/portforward"}
    assert verbs["secrets"] == {"create", "delete"}
