"""For tests whose expectations differ between releases of Kueue."""

from kueue_appwrapper.workload.capabilities import capabilities_of
from kueue_appwrapper.workload.kueue import WORKLOAD_CRD


def capabilities(cluster):
    return capabilities_of(cluster.get("customresourcedefinitions", WORKLOAD_CRD))
