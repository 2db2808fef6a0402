"""A charge keeps a cohort's totals as they would be if they were added up again."""

from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from kueue_appwrapper.diagnosis.explain.cohorts import share_of

SLOT = "flavor", "cpu"


def holder(kind, name, cohort, **limits):
    flavor = {"name": "flavor", "resources": [{"name": "cpu", "nominalQuota": 4, **limits}]}
    spec = {"cohortName": cohort, "resourceGroups": [{"flavors": [flavor]}]}
    return {"kind": kind, "metadata": {"name": name}, "spec": spec}


HOLDERS = [
    holder("ClusterQueue", "a", "inner", lendingLimit=1),
    holder("ClusterQueue", "b", "inner", borrowingLimit=2),
    holder("ClusterQueue", "c", "outer"),
    holder("Cohort", "inner", "outer", lendingLimit=3),
]


def queues():
    tree = share_of(HOLDERS[0], HOLDERS, SLOT).relatives()
    return [share for share in tree if share.holder.get("kind") == "ClusterQueue"]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9))))
def test_what_is_free_after_any_charges(changes):
    charged, fresh = queues(), queues()
    for index, used in changes:
        charged[index].charge(used - charged[index].used)
        fresh[index].used = Decimal(used)

    assert [each.free for each in charged] == [each.free for each in fresh]
