"""A kubeconfig for a server that a test has started."""

import yaml


def write_kubeconfig(path, server, *, token="token", authority=None):
    cluster = {"server": server}
    if authority:
        cluster["certificate-authority"] = str(authority)
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"token": token}}],
    }
    path.write_text(yaml.safe_dump(config))
