"""Our webhooks on Workloads, called where their match conditions would have them called."""

import jsonpatch

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.access import User
from kueue_appwrapper.validation import workloads
from kueue_appwrapper.validation.exchange import AdmissionRequest
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.workload.amend import PodDefaults
from tests.faults.checker import controller
from tests.unit.simulation.apiserver import NAMESPACE


class Webhook:
    def __init__(self, server, config, kueue):
        self.is_up = False
        """While it is down, new PodSets are refused, and a release goes through unchanged."""
        self._server, self._config, self._kueue = server, config, kueue

    def mutate(self, old, new):
        """Return what is stored, for a write that is not the operator's. `old` may be empty."""
        if new["kind"] != "Workload" or not controller(new):
            return new
        request = AdmissionRequest("UPDATE" if old else "CREATE", NAMESPACE, User.of({}), new, old)
        if not old or old["spec"]["podSets"] != new["spec"]["podSets"]:
            assert self.is_up, "the API server would have refused this write"
            wrapper = AppWrapper.model_validate(
                self._server.get("AppWrapper", controller(new)["name"])
            )
            reviewed = review(wrapper, self._config, self._kueue)
            answer = workloads.amend_workload(request, wrapper, reviewed, PodDefaults())
        elif self.is_up and old.get("status") != new.get("status"):
            answer = workloads.clear_reclaimed(request)
        else:
            return new
        return jsonpatch.apply_patch(new, list(answer.patch))
