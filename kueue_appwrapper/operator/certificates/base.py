"""A serving certificate that can be exchanged while connections stay open."""

import asyncio
import logging
import ssl
import tempfile

from kueue_appwrapper.k8s.pki import Pair, certificates_in
from kueue_appwrapper.operator import metrics

log = logging.getLogger(__name__)


class Certificate:
    def __init__(self, pair: Pair | None = None) -> None:
        self.loaded = asyncio.Event()
        self.tls = _server_context()
        self.tls.sni_callback = self._on_handshake
        self._pair: Pair | None = None
        self._context = self.tls
        if pair:
            self._present(pair)

    async def run(self) -> None:
        """Keep the certificate up to date, until cancelled."""
        await asyncio.Event().wait()

    def _before_handshake(self) -> None:
        """Let a subclass `_present` a newer certificate."""

    def _present(self, pair: Pair) -> None:
        """Serve `pair`. If it is unusable, keep the old one and raise ValueError or SSLError."""
        if pair == self._pair:
            return
        if not (chain := certificates_in(pair.certificate)):
            raise ValueError("there is no certificate in PEM form")
        context = _server_context()
        # The ssl module reads only files.
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"\n".join(pair))
            file.flush()
            context.load_cert_chain(file.name, password="")
        self._pair, self._context = pair, context
        self.loaded.set()
        expiry = chain[0].not_valid_after_utc
        metrics.CERTIFICATE_EXPIRY.set(expiry.timestamp())
        log.info("presenting a certificate that expires on %s", expiry.date())

    def _on_handshake(
        self, connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object
    ) -> None:
        self._before_handshake()
        connection.context = self._context


def _server_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context
