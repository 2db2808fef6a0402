"""Manifests with working defaults, so that a test states only what is special about it."""

A = "workload.codeflare.dev.appwrapper/"
K = "kueue.x-k8s.io/"
WRAPPER_LABEL = "workload.codeflare.dev/appwrapper"
FOREVER = "serve"


def ours(**values):
    """Annotations under our prefix."""
    return {A + name: str(value) for name, value in values.items()}


def container(command=FOREVER, cpu="1", gpus=0, name="main", **fields):
    resources = {"requests": {"cpu": cpu}}
    if gpus:
        resources["limits"] = {"nvidia.com/gpu": str(gpus)}
    base = {"name": name, "image": "busybox", "command": ["sh", "-c", command]}
    return base | {"resources": resources} | fields


def template(command=FOREVER, cpu="1", gpus=0, *, labels=None, annotations=None, **spec):
    metadata = {"labels": labels, "annotations": annotations}
    return {
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": {"restartPolicy": "Never", "containers": [container(command, cpu, gpus)]} | spec,
    }


def resource(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | fields


def pod(name="pod", pods=None):
    pods = pods or template()
    return resource("v1", "Pod", name, spec=pods["spec"]) | {
        "metadata": {"name": name, **pods["metadata"]}
    }


def job(name="job", pods=None, **spec):
    return resource("batch/v1", "Job", name, spec={"template": pods or template(), **spec})


def deployment(name="server", pods=None, kind="Deployment", **spec):
    pods = pods or template()
    labels = pods["metadata"].get("labels", {}) | {"app": name}
    pods = {
        "metadata": pods["metadata"] | {"labels": labels},
        "spec": pods["spec"] | {"restartPolicy": "Always"},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pods, **spec}
    return resource("apps/v1", kind, name, spec=spec)


def stateful_set(name="members", pods=None, **spec):
    return deployment(name, pods, "StatefulSet", serviceName=name, **spec)


def stage(name, pods=None, *, replicas=1, size=1, after=None):
    """One replicated Job of a JobSet. `after` is (stage, status)."""
    spec = {"parallelism": size, "completions": size, "backoffLimit": 0}
    entry = {"name": name, "replicas": replicas}
    entry["template"] = {"spec": spec | {"template": pods or template()}}
    return entry | ({"dependsOn": [{"name": after[0], "status": after[1]}]} if after else {})


def job_set(name="set", *stages, **spec):
    spec = {"replicatedJobs": list(stages), **spec}
    return resource("jobset.x-k8s.io/v1alpha2", "JobSet", name, spec=spec)


def service(name="service"):
    return resource("v1", "Service", name, spec={"clusterIP": "None", "selector": {"app": name}})


def claim(name="checkpoints"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return resource("v1", "PersistentVolumeClaim", name, spec=spec)


def pod_template(name="shape", pods=None):
    return resource("v1", "PodTemplate", name, template=pods or template())


def component(manifest, *pod_sets, **annotations):
    entry = {"template": manifest}
    entry |= {"podSets": list(pod_sets)} if pod_sets else {}
    return entry | ({"annotations": ours(**annotations)} if annotations else {})


def pod_set(path="template.spec.template", replicas=None, **annotations):
    entry = {"path": path} | ({} if replicas is None else {"replicas": replicas})
    return entry | ({"annotations": ours(**annotations)} if annotations else {})


def indexed_pods(name="group", size=3, pods=None):
    return component(pod_template(name, pods), pod_set("template.template", size))


def wrapper(name="wrapper", *components, queue="user-queue", labels=None, **annotations):
    """Each component is a manifest, or what `component` returns. Keywords are our annotations."""
    metadata = {
        "name": name,
        "labels": ({K + "queue-name": queue} if queue else {}) | (labels or {}),
    }
    metadata["annotations"] = ours(**annotations)
    entries = [component(c) if "kind" in c else c for c in components or [job()]]
    return {
        "apiVersion": "workload.codeflare.dev/v1beta2",
        "kind": "AppWrapper",
        "metadata": metadata,
        "spec": {"components": entries},
    }


STAGER_API = "sim.example.com/v1"


def stager(name, size, stages, pods=None):
    """A component of a custom kind, whose controller runs `size` pods in each of its stages."""
    spec = {"size": size, "stages": stages, "worker": pods or template()}
    manifest = resource(STAGER_API, "Stager", name, spec=spec)
    return component(manifest, pod_set("template.spec.worker", size))


def prebuilt_workload(name, appwrapper):
    """A Workload with one PodSet for each Job, Pod, PodTemplate and Stager in the AppWrapper."""
    pod_sets = []
    for entry in appwrapper["spec"]["components"]:
        manifest, declared = entry["template"], entry.get("podSets", [{}])[0].get("replicas")
        spec = manifest.get("spec", {})
        at_once = min(spec.get("parallelism", 1), spec.get("completions", 1_000))
        shapes = {"Job": spec.get("template"), "Pod": {"spec": spec}, "Stager": spec.get("worker")}
        if pods := shapes.get(manifest["kind"], manifest.get("template")):
            count = declared or at_once
            pod_sets.append({"name": f"set-{len(pod_sets)}", "count": count, "template": pods})
    spec = {"queueName": "user-queue", "podSets": pod_sets}
    return resource(K + "v1beta2", "Workload", name, spec=spec)
