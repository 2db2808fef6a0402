"""A tenant whose queue places pods by topology, on nodes of its own."""

from tests.builders import K
from tests.e2e.wrappers import steps

HOST = "kubernetes.io/hostname"


def asking(**requests):
    """`asking(required_topology="rack")` gives the annotations of that request."""
    return {f"{K}podset-{name.replace('_', '-')}": str(value) for name, value in requests.items()}


def build_racks(tenant, layout, **capacity):
    """Each letter of `layout` is a node in the rack of that name. Returns each node's rack."""
    nodes = {steps.own_node(tenant, **{"cpu": "1"} | capacity): rack for rack in layout}
    for node, rack in nodes.items():
        tenant.patch("nodes", node, {"metadata": {"labels": {"rack": rack}}})
    levels = [{"nodeLabel": "rack"}, {"nodeLabel": HOST}]
    tenant.create(steps.kueue("Topology", tenant.name, spec={"levels": levels}))
    placement, name = steps.on_own_nodes(tenant), f"{tenant.name}-racks"
    spec = {
        "topologyName": tenant.name,
        "nodeLabels": placement["nodeSelector"],
        "tolerations": placement["tolerations"],
    }
    tenant.create(steps.kueue("ResourceFlavor", name, spec=spec))
    change = {"op": "replace", "path": "/spec/resourceGroups/0/flavors/0/name", "value": name}
    tenant.patch("clusterqueues", tenant.name, [change])
    return nodes
