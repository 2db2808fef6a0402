"""The steps that the AppWrapper tests share. Each takes a tenant."""

import itertools

import yaml

from kueue_appwrapper.api.reasons import FINER_THAN_PENDING, MISCONFIGURED
from tests.builders import WRAPPER_LABEL, K, job, ours, pod, resource, wrapper
from tests.e2e.harness import ApiError, condition, wait_for

AT_ONCE = {"retryPausePeriodDuration": "0s", "failureGracePeriodDuration": "0s"}
GROUPS = {
    "coscheduling": "podgroups.scheduling.x-k8s.io",
    "volcano": "podgroups.scheduling.volcano.sh",
    "kubernetes": "podgroups.scheduling.k8s.io",
    "kai": "podgroups.scheduling.run.ai",
}

_BEFORE_KUEUE_0_20 = dict.fromkeys(FINER_THAN_PENDING, "Pending") | {MISCONFIGURED: "Inadmissible"}


def gang_size(group):
    spec = group["spec"]
    return spec.get("minMember") or spec["schedulingPolicy"]["gang"]["minCount"]


def gang_sizes(tenant, scheduler):
    return [gang_size(group) for group in tenant.list(GROUPS[scheduler])]


def phase(wrapper):
    return wrapper.get("status", {}).get("phase")


def until(tenant, name, check, what=""):
    """Wait until `check` holds for the AppWrapper, and return the AppWrapper."""
    __tracebackhide__ = True
    return wait_for(lambda: check(found := tenant.get("aw", name)) and found, f"{name}: {what}")


def in_phase(tenant, name, wanted):
    __tracebackhide__ = True
    return until(tenant, name, lambda wrapper: phase(wrapper) == wanted, wanted)


def ready(tenant, name, attempt=None):
    __tracebackhide__ = True

    def check(wrapper):
        number = wrapper["status"]["attempts"][-1]["number"]
        running = phase(wrapper) == "Running" and attempt in (None, number)
        return running and condition(wrapper, "PodsReady")["status"] == "True"

    return until(tenant, name, check, "ready")


def says(tenant, name, type_, reason, text=""):
    """Wait until the AppWrapper's condition has this reason and text, and return the condition."""
    __tracebackhide__ = True

    def check(wrapper):
        found = condition(wrapper, type_)
        return (
            reason in (found["reason"], _BEFORE_KUEUE_0_20.get(found["reason"]))
            and text in found["message"]
        )

    return condition(until(tenant, name, check, f"{type_} to say {reason} {text}"), type_)


def waits(tenant, name, reason="Pending", text="insufficient"):
    __tracebackhide__ = True
    return says(tenant, name, "QuotaReserved", reason, text)


def warns(tenant, name, text):
    __tracebackhide__ = True
    return until(tenant, name, lambda w: any(text in x for x in w["status"]["warnings"]), text)


def workload(tenant, name):
    __tracebackhide__ = True
    uid = tenant.get("aw", name)["metadata"]["uid"]
    (found,) = wait_for(lambda: tenant.list("workloads", labels=f"{K}job-uid={uid}"), "a Workload")
    return found


def workload_says(tenant, name, type_, status="True"):
    __tracebackhide__ = True

    def check():
        found = condition(workload(tenant, name), type_)
        return found["status"] == status and found

    return wait_for(check, f"the Workload of {name} to have {type_}={status}")


def why_it_failed(tenant, name):
    """The message of its finished Workload. Kueue's own integration gives none but this one."""
    __tracebackhide__ = True
    message = workload_says(tenant, name, "Finished")["message"]
    own = condition(tenant.get("aw", name), "Unhealthy")["message"]
    return own if message == "AppWrapper failed" else message


def pods(tenant, name, *phases):
    found = tenant.list("pods", labels=f"{WRAPPER_LABEL}={name}")
    return [pod for pod in found if not phases or pod["status"]["phase"] in phases]


def running_pods(tenant, name, count):
    __tracebackhide__ = True

    def check():
        found = [
            p for p in pods(tenant, name, "Running") if "deletionTimestamp" not in p["metadata"]
        ]
        return len(found) == count and found

    return wait_for(check, f"{count} running pods of {name}")


def name_of(manifest):
    return manifest["metadata"]["name"]


def uids(manifests):
    return {manifest["metadata"]["uid"] for manifest in manifests}


def end(tenant, pod, code=0, reason="Error", **fields):
    """End a running pod now, as if its container had exited with `code`."""
    (container,) = pod["status"]["containerStatuses"]
    ended = {"exitCode": code, "reason": reason if code else "Completed", **fields}
    ended["finishedAt"] = ended["startedAt"] = container["state"]["running"]["startedAt"]
    status = container | {"ready": False, "started": False, "state": {"terminated": ended}}
    outcome = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [status]}
    tenant.patch_status("pods", name_of(pod), outcome | {"conditions": None})


def annotate(tenant, resource, name, annotations):
    tenant.patch(resource, name, {"metadata": {"annotations": annotations}})


def set_annotations(tenant, name, **values):
    annotate(tenant, "aw", name, ours(**values))


def survives_without_grace(tenant, name, **exceptions):
    """Set the grace periods to zero, and assert that the operator leaves the AppWrapper running."""
    __tracebackhide__ = True
    none = {"admissionGracePeriodDuration": "0s", "warmupGracePeriodDuration": "0s"}
    # The warning about a typo shows that the operator has seen these annotations.
    set_annotations(tenant, name, **none | exceptions, typo="x")
    judged = until(
        tenant, name, lambda w: phase(w) != "Running" or "typo" in str(w["status"]["warnings"])
    )
    assert phase(judged) == "Running", judged["status"]["attempts"]
    return judged


def warning_event(tenant, name, reason):
    __tracebackhide__ = True

    def check(wrapper):
        return reason in (w["reason"] for w in wrapper["status"]["attempts"][-1]["warningEvents"])

    return until(tenant, name, check, f"a Warning {reason}")


def label(tenant, name, labels):
    tenant.patch("aw", name, {"metadata": {"labels": labels}})


def gone(tenant, *resources):
    __tracebackhide__ = True
    wait_for(lambda: not any(map(tenant.list, resources)), f"no {', '.join(resources)}")


def event(tenant, name, reason):
    __tracebackhide__ = True
    fields = f"involvedObject.name={name},reason={reason}"
    return wait_for(lambda: tenant.list("events", fields=fields), f"an Event {reason}")[0]


def most_pods_alive(recorder):
    """The peak number of unfinished pods in a recording of pods."""
    alive, sizes = set(), [0]
    for change in list(recorder.changes):
        ended = change.type == "DELETED" or phase(change.object) in ("Succeeded", "Failed")
        (alive.discard if ended else alive.add)(change.object["metadata"]["uid"])
        sizes.append(len(alive))
    return max(sizes)


_node_numbers = itertools.count()


def own_node(tenant, **capacity):
    """Create a node that only this tenant's pods can use, and return its name."""
    name = f"{tenant.name}-node-{next(_node_numbers)}"
    tenant.create(
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": {"tenant": tenant.name, "kubernetes.io/hostname": name},
            },
            "spec": {"taints": [{"key": "tenant", "value": tenant.name, "effect": "NoSchedule"}]},
            "status": {"capacity": capacity},
        }
    )
    wait_for(lambda: len(tenant.get("nodes", name)["spec"]["taints"]) == 1, "the node to be ready")
    return name


def on_own_nodes(tenant):
    toleration = {"key": "tenant", "value": tenant.name}
    return {"nodeSelector": {"tenant": tenant.name}, "tolerations": [toleration]}


def place_on_own_nodes(tenant):
    """Send all the tenant's pods to its own nodes, through its ResourceFlavor."""
    placement = on_own_nodes(tenant)
    spec = {"nodeLabels": placement["nodeSelector"], "tolerations": placement["tolerations"]}
    tenant.patch("resourceflavors", tenant.name, {"spec": spec})


def default_queue(tenant):
    """Create the LocalQueue `default`, and wait until Kueue assigns it to unlabelled pods."""
    tenant.create(kueue("LocalQueue", "default", spec={"clusterQueue": tenant.name}))
    wait_for(lambda: tenant.create(pod(), dry_run=True)["metadata"]["labels"][K + "queue-name"])


def volcano_queue(tenant, **capability):
    spec = {"weight": 1, "capability": capability}
    tenant.create(resource("scheduling.volcano.sh/v1beta1", "Queue", tenant.name, spec=spec))
    queues = "queues.scheduling.volcano.sh"
    wait_for(lambda: tenant.get(queues, tenant.name)["status"]["state"] == "Open")
    return tenant.name


def kueue(kind, name, **fields):
    return {"apiVersion": f"{K}v1beta2", "kind": kind, "metadata": {"name": name}, **fields}


def as_kueue_copies(pods):
    """Add the defaults with which Kueue's own integration compares a prebuilt Workload's pods."""
    pods["spec"]["containers"][0] |= {
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "Always",
    }
    return pods


def set_condition(tenant, resource, name, type_, **fields):
    stamp = tenant.get(resource, name)["metadata"]["creationTimestamp"]
    entry = {
        "type": type_,
        "status": "True",
        "reason": type_,
        "message": "",
        "lastTransitionTime": stamp,
    }
    tenant.patch_status(resource, name, {"conditions": [entry | fields]})


def owned_by(owner, manifest):
    keys = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    reference = keys | {key: owner["metadata"][key] for key in ("name", "uid")}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [reference]}}


def preempt(tenant, cpu):
    """Submit `urgent`, which needs `cpu` of the quota and has a higher priority than the rest."""
    labels = {K + "priority-class": tenant.priority_class(10)}
    tenant.create(wrapper("urgent", job("urgent", parallelism=cpu), labels=labels))


def refuse(tenant, operation, resources, probe, unless="false"):
    """Make a policy refuse an operation in the tenant's namespace. Returns how to lift that."""
    api, name = "admissionregistration.k8s.io/v1", f"{tenant.name}-{resources.replace('/', '-')}"
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation]}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"resources": [resources]}]},
        "validations": [{"expression": unless, "message": "our policy forbids it"}],
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.name}}}
    binding = {"policyName": name, "validationActions": ["Deny"], "matchResources": here}
    tenant.create(resource(api, "ValidatingAdmissionPolicy", name, spec=spec))
    tenant.create(resource(api, "ValidatingAdmissionPolicyBinding", name, spec=binding))

    def refused():
        try:
            probe()
        except ApiError as error:
            return "our policy" in error.message
        return False

    wait_for(refused, "the policy to apply")
    return lambda: tenant.delete("validatingadmissionpolicybindings", name)


def refuse_deletion(tenant, resources, name):
    def probe():
        tenant.request("DELETE", tenant.path(resources, name), {"dryRun": ["All"]})

    return refuse(tenant, "DELETE", resources, probe)


def variables(pod):
    """The environment of the pod's first container, as its kubelet would resolve it."""
    annotations = pod["metadata"].get("annotations", {})

    def value(entry):
        path = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        return annotations[path.split("'")[1]] if path else entry.get("value", "")

    return {entry["name"]: value(entry) for entry in pod["spec"]["containers"][0].get("env", ())}


def most_in_the_queue(workloads):
    """The peak number of Workloads that are queued or running, in a recording of them."""
    alive, sizes = set(), [0]
    for change in list(workloads.changes):
        finished = condition(change.object, "Finished").get("status") == "True"
        out = change.type == "DELETED" or finished or change.object["spec"].get("active") is False
        (alive.discard if out else alive.add)(change.name)
        sizes.append(len(alive))
    return max(sizes)


def drain(tenant, victim):
    tenant.patch("nodes", victim["spec"]["nodeName"], {"spec": {"unschedulable": True}})
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name_of(victim)},
    }
    tenant.request("POST", tenant.path("pods", name_of(victim)) + "/eviction", eviction)


def only_ended_pods_remain(tenant, *resources):
    """After a failure, the components are gone and their ended pods stay for their logs."""
    __tracebackhide__ = True
    gone(tenant, *resources)
    phases = {phase(each) for each in tenant.list("pods")}
    assert phases <= {"Succeeded", "Failed"}
    return phases


def applies_in_every_phase(tenant, kubectl, manifest, flags):
    """`manifest` is AppWrapper `w`, with two pods."""
    text = yaml.safe_dump(manifest)

    def changes_nothing():
        before = tenant.get("aw", "w")
        kubectl("apply", *flags, "-f-", stdin=text)
        after = tenant.get("aw", "w")
        assert after["spec"] == before["spec"]
        assert after["metadata"]["generation"] == before["metadata"]["generation"]
        wait_for(lambda: kubectl("diff", *flags, "-f-", stdin=text) == "", "no drift")
        return after["spec"]["components"][0].get("podSetInfos")

    tenant.set_quota(cpu=1)
    kubectl("apply", *flags, "-f-", stdin=text)
    waits(tenant, "w")
    assert not changes_nothing()
    tenant.set_quota(cpu=2)
    ready(tenant, "w")
    assert changes_nothing()
    set_annotations(tenant, "w", hold="true")
    waits(tenant, "w", "Held", "")
    until(tenant, "w", lambda w: w["spec"]["suspend"])
    assert not changes_nothing()
    set_annotations(tenant, "w", hold="false")
    for running in running_pods(tenant, "w", 2):
        end(tenant, running)
    assert len(in_phase(tenant, "w", "Succeeded")["status"]["attempts"]) == 2
    assert changes_nothing()
