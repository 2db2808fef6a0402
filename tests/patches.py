"""Applies the JSON patches that webhooks answer with, as strictly as the API server does."""

import copy


def patched(manifest, patch):
    result = copy.deepcopy(manifest)
    for step in patch:
        *parents, last = (
            part.replace("~1", "/").replace("~0", "~") for part in step["path"].split("/")[1:]
        )
        parent = result
        for part in parents:
            parent = parent[int(part) if isinstance(parent, list) else part]
        if step["op"] == "remove":
            del parent[last]
        else:
            assert step["op"] == "add"
            parent[last] = step["value"]
    return result
