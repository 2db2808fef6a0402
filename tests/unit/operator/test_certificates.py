import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from kueue_appwrapper.api.config import CertManagement
from kueue_appwrapper.k8s import pki
from kueue_appwrapper.k8s.pki import Pair
from kueue_appwrapper.operator.certificates.mounted import Mounted
from kueue_appwrapper.operator.certificates.rotation import Material, bundle_with, renewed
from kueue_appwrapper.operator.options import StartError
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority

HOST = "webhook.system.svc"
NOW = datetime.now(UTC)


def renew(material, host=HOST, days=0):
    return renewed(material, host, CertManagement(), NOW + timedelta(days=days))


@pytest.fixture(scope="module")
def first():
    return renew(Material.of({}))


@pytest.fixture(scope="module")
def second():
    return renew(Material.of({}))


# What happened, and whether the CA and the serving certificate are kept.
RENEWALS = {
    "valid certificates are kept": (lambda m, other: renew(m, days=200), (True, True)),
    "an expiring certificate is replaced": (lambda m, other: renew(m, days=300), (True, False)),
    "an expiring CA is replaced with its certificate": (
        lambda m, other: renew(m, days=3600),
        (False, False),
    ),
    "a renamed Service gets a new certificate": (
        lambda m, other: renew(m, "other.system.svc"),
        (True, False),
    ),
    "another CA's certificate is replaced": (
        lambda m, other: renew(m._replace(serving=other.serving)),
        (True, False),
    ),
    "a CA whose key does not match is replaced": (
        lambda m, other: renew(m._replace(authority=m.authority._replace(key=other.authority.key))),
        (False, False),
    ),
    "an unreadable certificate is replaced": (
        lambda m, other: renew(m._replace(serving=Pair(b"a", b"b"))),
        (True, False),
    ),
}


@pytest.mark.parametrize(("happen", "kept"), RENEWALS.values(), ids=RENEWALS)
def test_only_what_is_wrong_is_replaced(first, second, happen, kept):
    after = happen(first, second)
    assert (after.authority == first.authority, after.serving == first.serving) == kept
    [serving] = pki.certificates_in(after.serving.certificate)
    assert pki.is_trusted(serving, after.authority.certificate)


def test_a_secret_in_upstreams_form_is_kept_and_ours_has_that_form(first, tmp_path):
    authority = new_authority("appwrapper-ca")
    serving = issue_into(tmp_path, HOST, authority)
    files = {"ca.crt": authority.certificate, "ca.key": authority.key}
    files |= {"tls.crt": serving.certificate, "tls.key": serving.key}

    assert renew(Material.of(files), days=1).files() == files
    assert pki.names_of(*pki.certificates_in(authority.certificate)) == ["appwrapper-ca"]
    assert first.authority.key.startswith(b"-----BEGIN RSA PRIVATE KEY-----")


def test_a_new_ca_joins_the_old_one_and_later_replaces_it(first, second):
    old, new = first.authority.certificate, second.authority.certificate
    assert bundle_with(new, b"garbage", keep_others=True) == new
    assert bundle_with(new, old, keep_others=True) == new + old
    # A replica that lags behind finds its CA there, and changes nothing.
    assert bundle_with(old, new + old, keep_others=True) == new + old
    assert bundle_with(new, new + old, keep_others=False) == new


def mount(folder, pair):
    (folder / "tls.crt").write_bytes(pair.certificate)
    (folder / "tls.key").write_bytes(pair.key)


def handshake(certificate, material):
    """Raises unless the presented certificate was signed by this material's CA."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    trust = ssl.create_default_context(cadata=material.authority.certificate.decode())
    client = trust.wrap_bio(down, up, server_hostname=HOST)
    server = certificate.tls.wrap_bio(up, down, server_side=True)
    for side in (client, server, client):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert()["subjectAltName"] == (("DNS", HOST),)


def test_a_mounted_certificate_is_reloaded_once_its_key_matches(tmp_path, first, second):
    mount(tmp_path, first.serving)
    mounted = Mounted(tmp_path)
    assert handshake(mounted, first)

    mount(tmp_path, Pair(second.serving.certificate, first.serving.key))
    assert handshake(mounted, first)

    mount(tmp_path, second.serving)
    assert handshake(mounted, second)


def test_an_empty_certificate_folder_fails_start_up(tmp_path):
    with pytest.raises(StartError, match=r"cannot use tls\.crt and tls\.key"):
        Mounted(tmp_path)
