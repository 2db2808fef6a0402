"""Each field of a kubeconfig means what it does to kubectl, or is refused."""

import asyncio
import json
import os
import sys

import pytest
import yaml

from kueue_appwrapper.kube.errors import LoginError
from kueue_appwrapper.kube.login import log_in

PLUGIN = f"""#!{sys.executable}
import json, os, sys
said = [sys.argv[1:], os.environ["WHO"], json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]]
print(json.dumps({{"status": {{"token": json.dumps(said)}}}}))
"""
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}


def written(folder, user=None, cluster=None, name="c"):
    config = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}"} | (cluster or {})}],
        "users": [{"name": name, "user": user or {}}],
    }
    (folder / name).write_text(yaml.safe_dump(config))
    return str(folder / name)


def logged_in(path, **options):
    return asyncio.run(log_in(path, **options))


def authorization(path):
    return logged_in(path).authorization()


def test_every_impersonation_field_becomes_its_header(tmp_path):
    user = {"as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    assert sorted(logged_in(written(tmp_path, user)).headers) == [
        ("Impersonate-Extra-x%2Fy", "z"),
        ("Impersonate-Group", "a"),
        ("Impersonate-Group", "b"),
        ("Impersonate-Uid", "7"),
        ("Impersonate-User", "ann"),
    ]


def test_flags_override_the_kubeconfig_and_outlast_a_new_login(tmp_path):
    path = written(tmp_path, {"as": "ann", "as-groups": ["a"]}, {"disable-compression": True})
    renewed = asyncio.run(logged_in(path, as_user="bo", as_groups=["b"]).renewed())
    assert dict(renewed.headers) == {
        "Impersonate-User": "bo",
        "Impersonate-Group": "b",
        "Accept-Encoding": "identity",
    }


def test_the_first_files_current_context_wins(tmp_path):
    paths = os.pathsep.join(written(tmp_path, name=name) for name in ("first", "second"))
    assert logged_in(paths).server == "https://first"


def test_a_server_with_no_scheme_is_https(tmp_path):
    assert logged_in(written(tmp_path, cluster={"server": "api:6443"})).server == "https://api:6443"


def test_a_token_file_beside_the_kubeconfig_wins_and_may_end_its_line(tmp_path):
    (tmp_path / "token").write_text("fresh\n")
    assert (
        authorization(written(tmp_path, {"token": "old", "tokenFile": "token"})) == "Bearer fresh"
    )


def test_a_plugin_is_found_beside_the_kubeconfig_and_is_told_the_cluster(tmp_path):
    (tmp_path / "plugin").write_text(PLUGIN)
    (tmp_path / "plugin").chmod(0o755)
    plugin = EXEC | {"command": "./plugin", "args": ["a b"], "provideClusterInfo": True}
    plugin["env"] = [{"name": "WHO", "value": "ann"}]
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"tenant": 1}}]
    token = authorization(written(tmp_path, {"exec": plugin}, {"extensions": extensions}))
    cluster = {"server": "https://c", "config": {"tenant": 1}}
    assert json.loads(token.removeprefix("Bearer ")) == [
        ["a b"],
        "ann",
        {"interactive": False, "cluster": cluster},
    ]


REFUSED = {
    "a group with no user": ({"as-groups": ["a"]}, {}, "needs a user too"),
    "a line break in a name": ({"as": "a\nb"}, {}, "cannot act as"),
    "an unknown proxy": ({}, {"proxy-url": "ftp://127.0.0.1:1"}, "expected a proxy that starts"),
    "a SOCKS proxy, which cannot be given another name to check": (
        {},
        {"proxy-url": "socks5://127.0.0.1:1", "tls-server-name": "other"},
        "needs an HTTP proxy",
    ),
    "an unknown provider": ({"auth-provider": {"name": "azure"}}, {}, "azure is not supported"),
    "a plugin that fails": ({"exec": EXEC | {"command": "false"}}, {}, "exited with code 1"),
    "a plugin that is absent": (
        {"exec": EXEC | {"command": "no-such-plugin", "installHint": "Ask for it."}},
        {},
        "is not installed. Ask for it.",
    ),
    "a plugin that must prompt": (
        {"exec": EXEC | {"command": "true", "interactiveMode": "Always"}},
        {},
        "needs a terminal",
    ),
}


@pytest.mark.parametrize(("user", "cluster", "want"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_honoured_is_refused(tmp_path, user, cluster, want):
    with pytest.raises(LoginError, match=want):
        logged_in(written(tmp_path, user, cluster))


@pytest.mark.parametrize("empty_first", [True, False])
def test_an_empty_file_in_the_list_is_passed_over(tmp_path, monkeypatch, empty_first):
    (empty := tmp_path / "empty").touch()
    files = [str(empty), written(tmp_path)]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files if empty_first else files[::-1]))
    assert logged_in(None).server == "https://c"
