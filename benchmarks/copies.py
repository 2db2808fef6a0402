"""Fills a cluster quickly, with copies of one real AppWrapper and its Workload.

The copies go straight into etcd, because submitting and running 40,000 would take hours.
"""

import base64
import http.client
import uuid

import orjson

from tests.e2e.wrappers import steps

_COPIES_IN_A_TRANSACTION = 50


def multiply(sandbox, tenant, name, numbers):
    """Store a copy for each number. No other text in the objects may contain `name`."""
    originals = {"appwrappers": tenant.get("aw", name), "workloads": steps.workload(tenant, name)}
    uids = [each["metadata"]["uid"] for each in originals.values()]
    for each in originals.values():
        del each["metadata"]["resourceVersion"]

    def puts(number):
        changes = {name: f"{name}-{number}"} | {uid: str(uuid.uuid4()) for uid in uids}
        for plural, original in originals.items():
            group = original["apiVersion"].partition("/")[0]
            key = f"/registry/{group}/{plural}/{tenant.name}/{original['metadata']['name']}"
            entry = {"key": key, "value": orjson.dumps(original).decode()}
            yield {"requestPut": {part: _encoded(text, changes) for part, text in entry.items()}}

    etcd = http.client.HTTPConnection(sandbox.address("etcd"))
    for start in range(0, len(numbers), _COPIES_IN_A_TRANSACTION):
        batch = numbers[start : start + _COPIES_IN_A_TRANSACTION]
        body = {"success": [put for number in batch for put in puts(number)]}
        etcd.request("POST", "/v3/kv/txn", orjson.dumps(body))
        answer = orjson.loads(etcd.getresponse().read())
        assert answer.get("succeeded"), answer
    etcd.close()


def _encoded(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return base64.b64encode(text.encode()).decode()
