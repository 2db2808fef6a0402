"""What the Secret and the CA bundles should hold. No I/O."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509

from kueue_appwrapper.api.config import CertManagement
from kueue_appwrapper.k8s import pki
from kueue_appwrapper.k8s.pki import Pair

RENEW_BEFORE = timedelta(days=90)


class Material(NamedTuple):
    """The Secret's content, under upstream's keys."""

    authority: Pair
    serving: Pair

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "Material":
        def pair(stem: str) -> Pair:
            return Pair(files.get(f"{stem}.crt", b""), files.get(f"{stem}.key", b""))

        return cls(pair("ca"), pair("tls"))

    def files(self) -> dict[str, bytes]:
        names = ("ca.crt", "ca.key", "tls.crt", "tls.key")
        return dict(zip(names, (*self.authority, *self.serving), strict=True))


def renewed(stored: Material, host: str, settings: CertManagement, now: datetime) -> Material:
    """Return `stored`, with each part replaced that is absent, invalid or about to expire."""
    authority = stored.authority
    if _lasting(authority, now) is None:
        authority = pki.new_authority(settings.certificate_name, settings.certificate_org, now)
    serving = _lasting(stored.serving, now)
    if serving and host in pki.names_of(serving) and pki.is_trusted(serving, authority.certificate):
        return Material(authority, stored.serving)
    return Material(authority, pki.issue(host, authority, now))


def bundle_with(authority: bytes, bundle: bytes, *, keep_others: bool) -> bytes:
    """Add our CA. Other CAs stay while a replica may still present a certificate from them."""
    own, present = pki.certificates_in(authority), pki.certificates_in(bundle)
    others = [each for each in present if each not in own]
    if set(own) <= set(present) and (keep_others or not others):
        return bundle
    return pki.as_pem(*own, *(others if keep_others else ()))


def _lasting(pair: Pair, now: datetime) -> x509.Certificate | None:
    if not (found := pki.opened(pair)):
        return None
    start, end = found[0].not_valid_before_utc, found[0].not_valid_after_utc
    return found[0] if start <= now < end - RENEW_BEFORE else None
