"""Fills a cluster quickly, with copies of one real AppWrapper and its Workload.

The copies go straight into etcd, because submitting and running 40,000 would take hours.
"""

import base64
import http.client
import uuid

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.workload.compose import compose_pod_sets
from kueue_appwrapper.workload.kueue import KueueSettings
from tests.e2e.harness import condition
from tests.e2e.wrappers import steps

_CONFIG, _KUEUE = AppWrapperConfig(), KueueSettings()
_COPIES_IN_A_TRANSACTION = 50


def original(tenant, name):
    """Read it while the cluster is small: a search by label scans the whole namespace."""
    found = {"appwrappers": tenant.get("aw", name), "workloads": steps.workload(tenant, name)}
    for each in found.values():
        del each["metadata"]["resourceVersion"]
    return found


def multiply(sandbox, originals, numbers):
    """Store a copy for each number. No other text in the objects may contain the original's name.

    Stop the operator first, or it may see an AppWrapper before its Workload.
    """
    namespace, name = (originals["appwrappers"]["metadata"][key] for key in ("namespace", "name"))
    uids = [each["metadata"]["uid"] for each in originals.values()]
    # The operator would update a waiting Workload that was composed for another name.
    waits = not condition(originals["workloads"], "Finished")
    fingerprint = waits and originals["workloads"]["metadata"]["annotations"][keys.COMPOSITION]

    def puts(number):
        changes = {name: f"{name}-{number}"} | {uid: str(uuid.uuid4()) for uid in uids}
        if fingerprint:
            text = _changed(orjson.dumps(originals["appwrappers"]).decode(), changes)
            changes[fingerprint] = _fingerprint(AppWrapper.model_validate_json(text))
        for plural, manifest in originals.items():
            group = manifest["apiVersion"].partition("/")[0]
            key = f"/registry/{group}/{plural}/{namespace}/{manifest['metadata']['name']}"
            entry = {"key": key, "value": orjson.dumps(manifest).decode()}
            yield {"requestPut": {part: _encoded(text, changes) for part, text in entry.items()}}

    etcd = http.client.HTTPConnection(sandbox.address("etcd"))
    for start in range(0, len(numbers), _COPIES_IN_A_TRANSACTION):
        batch = numbers[start : start + _COPIES_IN_A_TRANSACTION]
        body = {"success": [put for number in batch for put in puts(number)]}
        etcd.request("POST", "/v3/kv/txn", orjson.dumps(body))
        answer = orjson.loads(etcd.getresponse().read())
        assert answer.get("succeeded"), answer
    etcd.close()


def _fingerprint(wrapper):
    plan = review(wrapper, _CONFIG, _KUEUE).plan
    return compose_pod_sets(wrapper, plan).annotations[keys.COMPOSITION]


def _changed(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


def _encoded(text, changes):
    return base64.b64encode(_changed(text, changes).encode()).decode()
