"""The Go modules that the sandbox runs, and their versions."""

from dataclasses import replace
from functools import partial

from kueue_appwrapper.sandbox.gomodules import GoModule
from kueue_appwrapper.sandbox.options import KUEUE_VERSION


def kueue(version: str) -> GoModule:
    tag = f"v{version.removeprefix('v')}"
    return GoModule("sigs.k8s.io/kueue", tag, {"kueue": "cmd/kueue"}, ("config/default",))


def kubernetes(minor: int, patch: int) -> GoModule:
    version = {"gitVersion": f"v1.{minor}.{patch}", "gitMajor": "1", "gitMinor": str(minor)}
    return GoModule(
        "k8s.io/kubernetes",
        version["gitVersion"],
        {f"kube-{n}": f"cmd/kube-{n}" for n in ("apiserver", "scheduler", "controller-manager")},
        (),
        staged_version=f"v0.{minor}.{patch}",
        variables=tuple(f"k8s.io/component-base/version.{k}={v}" for k, v in version.items()),
    )


CONTROL_PLANES = {"1.37": kubernetes(37, 3)}
"""The releases that conda-forge does not have."""

KUEUE = kueue(KUEUE_VERSION)

# Requiring Kueue selects its versions of the Kubernetes libraries, which are compiled already:
# a build then takes seconds instead of minutes.
_with_kueues_libraries = partial(GoModule, requires={KUEUE.path: KUEUE.version})
# Kueue's controller-runtime has dropped a webhook API that some of the others use.
_OLDER_RUNTIME = {
    "sigs.k8s.io/controller-runtime": "v0.22.4",
    "github.com/open-policy-agent/cert-controller": "v0.15.0",
}

# The line that Kubernetes 1.34 ships with. With conda-forge's 3.4, the API server answers no
# consistent list from its cache, and so behaves unlike a real one.
ETCD = _with_kueues_libraries("go.etcd.io/etcd/server/v3", "v3.6.17", {"etcd": ""}, ())

JOBSET = _with_kueues_libraries(
    "sigs.k8s.io/jobset",
    "v0.11.1",
    {"jobset": ""},
    ("config/default",),
    pins=_OLDER_RUNTIME,
)

LWS = _with_kueues_libraries(
    "sigs.k8s.io/lws",
    "v0.8.0",
    {"lws": "cmd"},
    ("config/default",),
    pins=_OLDER_RUNTIME,
)

MPI = _with_kueues_libraries(
    "github.com/kubeflow/mpi-operator",
    "v0.8.0",
    {"mpi": "mpi.go"},
    ("manifests/base/kubeflow.org_mpijobs.yaml",),
)

SCHEDULER_PLUGINS = GoModule(
    "sigs.k8s.io/scheduler-plugins",
    "v0.34.7",
    {"scheduler": "coscheduler.go", "controller": "cmd/controller"},
    tuple(f"config/crd/bases/scheduling.x-k8s.io_{n}.yaml" for n in ("podgroups", "elasticquotas")),
    # Not every module proxy has its 0.34 releases. It serves only volumes, which we do not have.
    pins={"k8s.io/csi-translation-lib": "v0.37.2"},
)

TRAINING_OPERATOR = _with_kueues_libraries(
    "github.com/kubeflow/training-operator",
    "v1.9.3",
    {"training-operator": "training_operator.go"},
    ("manifests/overlays/standalone",),
    pins=_OLDER_RUNTIME,
)

TRAINER = _with_kueues_libraries(
    "github.com/kubeflow/trainer/v2",
    "v2.2.0",
    {"trainer": "cmd/trainer-controller-manager"},
    ("manifests/base/crds", "manifests/base/webhook"),
)
TRAINER_2_3 = replace(TRAINER, version="v2.3.0", requires={KUEUE.path: "v0.19.2"})
TRAINER_2_4 = replace(TRAINER, version="v2.4.0", requires={}, toolchain="go1.27.3")

SPARK = _with_kueues_libraries(
    "github.com/kubeflow/spark-operator/v2",
    "v2.6.1",
    {"spark-operator": "cmd/operator", "spark-webhook": "spark_webhook.go"},
    (
        *(
            f"config/crd/bases/sparkoperator.k8s.io_{plural}.yaml"
            for plural in ("sparkapplications", "scheduledsparkapplications", "sparkconnects")
        ),
        "config/webhook/manifests.yaml",
    ),
)

KUBERAY = _with_kueues_libraries(
    "github.com/ray-project/kuberay/ray-operator",
    "v1.6.2",
    {"kuberay": "kuberay.go"},
    tuple(f"config/crd/bases/ray.io_ray{kind}.yaml" for kind in ("clusters", "jobs", "services")),
)

KAI = GoModule(
    "github.com/kai-scheduler/KAI-scheduler",
    "v0.19.0",
    {name: f"cmd/{name}" for name in ("scheduler", "binder", "podgrouper")},
    tuple(
        f"deployments/kai-scheduler/crds/{name}.yaml"
        for name in (
            *(f"scheduling.run.ai_{plural}" for plural in ("bindrequests", "podgroups", "queues")),
            "kai.scheduler_topologies",
        )
    ),
)

VOLCANO = _with_kueues_libraries(
    "volcano.sh/volcano",
    "v1.15.1",
    {name: f"cmd/{name}" for name in ("scheduler", "controller-manager", "webhook-manager")},
    ("installer/volcano-development.yaml",),
    # Volcano takes this module from a folder that its published module leaves out.
    pins={"volcano.sh/apis": "v1.15.2"},
)
