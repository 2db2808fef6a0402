"""A mounted certificate. Its issuer, such as cert-manager, also maintains the CA bundles."""

import logging
from pathlib import Path

from kueue_appwrapper.k8s.pki import Pair
from kueue_appwrapper.operator.certificates.base import Certificate
from kueue_appwrapper.operator.options import StartError

log = logging.getLogger(__name__)


class Mounted(Certificate):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._problem = self._load()
        if self._problem:
            raise StartError(self._problem)

    def _before_handshake(self) -> None:
        # Reading two small files costs far less than the handshake, and makes polling unnecessary.
        problem = self._load()
        if problem and problem != self._problem:
            log.warning("keeping the previous certificate: %s", problem)
        self._problem = problem

    def _load(self) -> str:
        certificate, key = self._folder / "tls.crt", self._folder / "tls.key"
        try:
            self._present(Pair(certificate.read_bytes(), key.read_bytes()))
        except (OSError, ValueError) as problem:
            return f"cannot use tls.crt and tls.key in {self._folder}: {problem}"
        return ""
