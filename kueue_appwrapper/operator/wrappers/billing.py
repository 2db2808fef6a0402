"""Keeps the ledger in a ConfigMap, and exports it as the usage metric.

Only a stored balance is exported, so the counter never falls, whichever replica leads next.
"""

import asyncio
import base64
import gzip
import logging
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import ValidationError

from kueue_appwrapper.api.status import Usage
from kueue_appwrapper.api.usage import COUNTED_METRIC, USAGE_METRIC, Account
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError, NotLeaderError
from kueue_appwrapper.kube.resources import CONFIG_MAPS
from kueue_appwrapper.lifecycle.ledger import Balance, Ledger
from kueue_appwrapper.operator.metrics import gauge
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.operator.wrappers.stored import StoredWrapper

log = logging.getLogger(__name__)

CONFIG_MAP, _KEY = "appwrapper-usage", "ledger.json.gz"
# With these empty, Prometheus keeps one series for all replicas, as it does for a Pushgateway.
_NO_REPLICA = {"instance": "", "pod": ""}
_SECONDS_BETWEEN_WRITES, _BYTES_A_SECOND = 5, 20_000
# A status has whole seconds. By this much past one, those of the second before have been stored.
_PAST_THE_SECOND = 0.7


class Billing(Collector):
    def __init__(self, client: ApiClient, namespace: str) -> None:
        self._client = client.variant(tries=1, timeout=5, concurrency=1)
        self._namespace = namespace
        self._ledger: Ledger | None = None
        self._stored: Balance | None = None
        self._born: dict[tuple[str, Account], float] = {}
        self._period_ended, self._size, self._problem = False, 0, ""

    @property
    def gpus_per_unit(self) -> dict[str, float]:
        return self._stored.gpus_per_unit if self._stored else {}

    async def open(self, caches: Caches) -> None:
        """Go on from the stored balance. If it cannot be read now, `run` tries again."""
        self._caches = caches
        try:
            found = await self._client.get(CONFIG_MAPS, self._namespace, CONFIG_MAP)
        except ApiError as error:
            self._report(error)
            return
        try:
            if found:
                packed = base64.b64decode(text_at(found, "binaryData", _KEY))
                self._stored = Balance.model_validate_json(gzip.decompress(packed))
        except (ValueError, OSError, EOFError, zlib.error):
            log.error("ConfigMap %s cannot be read, so a new ledger begins", CONFIG_MAP)
        self._ledger = Ledger(self._stored or Balance.begun(time.time()))
        caches.on_wrapper_replaced = self._note
        for wrapper in caches.wrappers:
            self._note(None, wrapper)

    async def run(self) -> None:
        await self._caches.wrappers.synced.wait()
        while self._ledger is None:
            await asyncio.sleep(1)
            await self.open(self._caches)
        REGISTRY.register(self)
        try:
            while True:
                await self._store(self._ledger)
                await asyncio.sleep(self._size // _BYTES_A_SECOND)
                for _ in range(_SECONDS_BETWEEN_WRITES):
                    await asyncio.sleep(1 - (time.time() - _PAST_THE_SECOND) % 1)
                    # A deleted AppWrapper's last seconds are on no other record.
                    if self._period_ended:
                        break
        finally:
            REGISTRY.unregister(self)
            await self._store(self._ledger)

    def collect(self) -> Iterator[Metric]:
        if self._stored is None:
            return
        shared = {"ledger": self._stored.ledger} | _NO_REPLICA
        usage = CounterMetricFamily(
            USAGE_METRIC,
            "The quota that AppWrappers have held in a month, times the seconds that they held it.",
            labels=("month", *Account._fields, *shared),
        )
        for month, account, seconds in self._stored.totals:
            labels = (month, *account, *shared.values())
            usage.add_metric(labels, seconds, self._born.get((month, account)))
        yield usage
        yield gauge(
            COUNTED_METRIC,
            "The time up to which usage is counted.",
            tuple(shared),
            {tuple(shared.values()): self._stored.until},
        )

    def _note(self, old: StoredWrapper | None, new: StoredWrapper | None) -> None:
        assert self._ledger
        same = old and new and old.uid == new.uid
        if old and not (new and same and new.usage):
            self._period_ended |= self._ledger.settle(old.uid, time.time(), gone=not same)
        if new and new.usage and not (old and same and old.usage == new.usage):
            with suppress(ValidationError):  # Its reconcile reports that.
                usage = Usage.model_validate_json(zlib.decompress(new.usage))
                owner = new.uid, new.key[0], new.user, new.queue
                self._period_ended |= self._ledger.note(*owner, usage, time.time())

    async def _store(self, ledger: Ledger) -> None:
        self._period_ended = False
        balance, old = ledger.balance(time.time()), self._stored
        if old is None or balance.totals != old.totals:
            try:
                await self._write(balance)
            except (ApiError, NotLeaderError) as error:
                self._report(error)
                return
            known, now = {each[:2] for each in old.totals} if old else set(), time.time()
            accounts = (each[:2] for each in balance.totals)
            self._born = {key: self._born.get(key, 0) if key in known else now for key in accounts}
        self._stored, self._problem = balance, ""

    async def _write(self, balance: Balance) -> None:
        packed = gzip.compress(balance.model_dump_json().encode(), compresslevel=6)
        self._size = len(packed)
        content = {"binaryData": {_KEY: base64.b64encode(packed).decode()}}
        try:
            await self._client.patch(CONFIG_MAPS, self._namespace, CONFIG_MAP, content)
        except ApiError as error:
            if not error.not_found:
                raise
            metadata = {"namespace": self._namespace, "name": CONFIG_MAP}
            await self._client.create(CONFIG_MAPS, {"metadata": metadata} | content)

    def _report(self, error: Exception) -> None:
        if isinstance(error, ApiError) and not error.transient and error.message != self._problem:
            self._problem = error.message
            log.warning("usage is not counted until ConfigMap %s works: %s", CONFIG_MAP, error)
