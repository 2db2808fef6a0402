"""Creates and checks keys and certificates. No I/O."""

import ipaddress
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kueue_appwrapper.k8s.names import is_dns_label

AUTHORITY_LIFE = timedelta(days=3650)
SERVING_LIFE = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion)

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


class Pair(NamedTuple):
    """A certificate and its private key, both in PEM form."""

    certificate: bytes
    key: bytes


def certificates_in(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except _UNREADABLE:
        return []


def as_pem(*certificates: x509.Certificate) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def opened(pair: Pair) -> tuple[x509.Certificate, Key] | None:
    """Parse the certificate and the key. None if either is unreadable or they do not match."""
    try:
        certificate = x509.load_pem_x509_certificate(pair.certificate)
        key = serialization.load_pem_private_key(pair.key, None)
        matches = key.public_key() == certificate.public_key()
    except _UNREADABLE:
        return None
    return (certificate, key) if matches and isinstance(key, Key) else None


def is_trusted(certificate: x509.Certificate, bundle: bytes) -> bool:
    for authority in certificates_in(bundle):
        try:
            certificate.verify_directly_issued_by(authority)
        except (InvalidSignature, *_UNREADABLE):
            continue
        return True
    return False


def names_of(certificate: x509.Certificate) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return []
    return names.value.get_values_for_type(x509.DNSName)


def new_authority(name: str, organization: str, now: datetime) -> Pair:
    key = _new_key()
    parts = ((NameOID.ORGANIZATION_NAME, organization), (NameOID.COMMON_NAME, name))
    subject = x509.Name([x509.NameAttribute(oid, text[:64]) for oid, text in parts if text])
    draft = _draft(subject, key, now, AUTHORITY_LIFE, is_authority=True).issuer_name(subject)
    if is_dns_label(name):
        # The rotator in Kueue and upstream replaces a CA that is not valid for its own name.
        draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    return _pair(draft.sign(key, hashes.SHA256()), key)


def issue(
    host: str, authority: Pair, now: datetime, addresses: Sequence[str] = (), client: bool = False
) -> Pair:
    """Issue a serving certificate. With `client`, it is valid for client authentication too."""
    if not (found := opened(authority)):
        raise ValueError("the CA's certificate and key do not belong together")
    (issuer, signer), key = found, _new_key()
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host[:64])])
    ips = [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, *([ExtendedKeyUsageOID.CLIENT_AUTH] if client else [])]
    draft = (
        _draft(subject, key, now, SERVING_LIFE, is_authority=False)
        .issuer_name(issuer.subject)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host), *ips]), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .add_extension(_identifier_of(issuer, signer), critical=False)
    )
    return _pair(draft.sign(signer, hashes.SHA256()), key)


def self_signed(host: str, now: datetime) -> Pair:
    return issue(host, new_authority(f"{host}-ca", "", now), now)


def _identifier_of(issuer: x509.Certificate, signer: Key) -> x509.AuthorityKeyIdentifier:
    """Copy the CA's own key identifier, because Go derives one with a different hash than ours."""
    try:
        own = issuer.extensions.get_extension_for_class(x509.SubjectKeyIdentifier)
    except x509.ExtensionNotFound:
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own.value)


def _draft(
    subject: x509.Name, key: Key, now: datetime, life: timedelta, *, is_authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=is_authority,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _new_key() -> Key:
    # Upstream's rotator writes RSA in PKCS #1, so the Secret still works after a switch back.
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _pair(certificate: x509.Certificate, key: Key) -> Pair:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    return Pair(as_pem(certificate), pem)
