"""Kinds that exist for one tenant only. They have no controller, so each test plays that part."""

from tests.builders import component, pod, pod_set, resource, template
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.wrappers.steps import owned_by

OPERATOR = "system:serviceaccount:appwrapper-system:appwrapper-controller-manager"
ALL_VERBS = ["get", "list", "watch", "create", "delete", "patch"]
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


class CustomKind:
    def __init__(self, tenant, kind="Widget", verbs=ALL_VERBS):
        """It is stored as v1, and served as v1 and v2. The operator has `verbs` on it."""
        self._tenant, self.kind, self._plural = tenant, kind, f"{kind.lower()}s"
        self._group = f"{tenant.name}.example.com"
        self.resource = f"{self._plural}.{self._group}"
        names = {"kind": kind, "plural": self._plural}
        spec = {"group": self._group, "scope": "Namespaced", "names": names}
        crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", self.resource)
        tenant.create(resource(*crd, spec=spec | {"versions": _versions("v1", "v2")}))
        role = resource("rbac.authorization.k8s.io/v1", "ClusterRole", self.resource)
        role["metadata"]["labels"] = {"workload.codeflare.dev/aggregate-to-operator": "true"}
        tenant.create(role)
        wait_for(lambda: tenant.serves(self.resource) and tenant.list(self.resource) == [])
        self.allow(verbs)

    def allow(self, verbs):
        rule = {"apiGroups": [self._group], "resources": [self._plural], "verbs": verbs}
        self._tenant.patch("clusterroles", self.resource, {"rules": [rule] if verbs else []})
        wait_for(lambda: self._operator_may_list() == ("list" in verbs), "the rights to change")

    def serve(self, *versions):
        spec = {"versions": _versions(*versions)}
        self._tenant.patch("customresourcedefinitions", self.resource, {"spec": spec})

    def manifest(self, name, **fields):
        return resource(f"{self._group}/v1", self.kind, name, **fields)

    def component(self, name="x", size=2, **annotations):
        manifest = self.manifest(name, spec={"worker": template()})
        return component(manifest, pod_set("template.spec.worker", size), **annotations)

    def live(self, name="x"):
        return wait_for(lambda: self._tenant.get(self.resource, name))

    def start_pods(self, *names, of="x", owner=None):
        live = self.live(of)
        for name in names:
            self._tenant.create(owned_by(owner or live, pod(name, live["spec"]["worker"])))

    def _operator_may_list(self):
        try:
            self._tenant.as_user(OPERATOR).list(self.resource)
        except ApiError:
            return False
        return True


def _versions(*served):
    return [
        {"name": name, "served": name in served, "storage": name == "v1", "schema": _ANYTHING}
        for name in ("v1", "v2")
    ]
