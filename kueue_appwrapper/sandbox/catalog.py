"""The Go modules that the sandbox runs, and their versions."""

from kueue_appwrapper.sandbox.gomodules import GoModule

KUEUE = GoModule("sigs.k8s.io/kueue", "v0.17.0", {"kueue": "cmd/kueue"}, ("config/default",))

# Requiring Kueue selects its versions of the Kubernetes libraries, which are compiled already:
# a build then takes seconds instead of minutes.
_KUEUE_LIBRARIES = {KUEUE.path: KUEUE.version}
# Kueue's controller-runtime has dropped a webhook API that JobSet and LeaderWorkerSet use.
_OLDER_RUNTIME = {
    "sigs.k8s.io/controller-runtime": "v0.22.4",
    "github.com/open-policy-agent/cert-controller": "v0.15.0",
}

JOBSET = GoModule(
    "sigs.k8s.io/jobset",
    "v0.11.1",
    {"jobset": ""},
    ("config/default",),
    requires=_KUEUE_LIBRARIES,
    pins=_OLDER_RUNTIME,
)

LWS = GoModule(
    "sigs.k8s.io/lws",
    "v0.8.0",
    {"lws": "cmd"},
    ("config/default",),
    requires=_KUEUE_LIBRARIES,
    pins=_OLDER_RUNTIME,
)

MPI = GoModule(
    "github.com/kubeflow/mpi-operator",
    "v0.8.0",
    {"mpi": "mpi_launcher.go"},
    ("manifests/base/kubeflow.org_mpijobs.yaml",),
    requires=_KUEUE_LIBRARIES,
)

SCHEDULER_PLUGINS = GoModule(
    "sigs.k8s.io/scheduler-plugins",
    "v0.34.7",
    {"scheduler": "coscheduler_launcher.go", "controller": "cmd/controller"},
    tuple(f"config/crd/bases/scheduling.x-k8s.io_{n}.yaml" for n in ("podgroups", "elasticquotas")),
    # Not every module proxy has its 0.34 releases. It serves only volumes, which we do not have.
    pins={"k8s.io/csi-translation-lib": "v0.37.2"},
)
