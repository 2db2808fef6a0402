"""One chaos run: users submit and change AppWrappers under faults, and the history is checked.

The seed fixes the AppWrappers and the order of the faults. Their timing depends on the machine.
"""

import random
import re
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from kueue_appwrapper.kube.errors import UNREACHABLE
from kueue_appwrapper.sandbox import kueue
from tests import builders as build
from tests.builders import WRAPPER_LABEL, A, K
from tests.e2e.harness import ApiError, Tenant, wait_for
from tests.e2e.harness.endpoints import scrape
from tests.faults import mix, proxy
from tests.faults.bystanders import Bystanders, require_admission_check
from tests.faults.checker import ENDED, holds, name_of, phase, reserved
from tests.faults.checker.objects import status_of, uid_of
from tests.faults.witness import Witness

KILLS = ("operator killed", "Kueue restarted", "API server restarted")
MISMATCH = "mode mismatch"
FAULTS = (*KILLS, MISMATCH, *proxy.REQUEST_FAULTS, proxy.SILENCE, proxy.EXPIRY, proxy.ROTATION)

PRIORITIES = (10, 20)

# With no progress for this long, a run is stuck. Controllers back off far after an outage.
_STUCK_AFTER = 300
_WATCHED = ("appwrappers", "workloads", "pods")


class Chaos:
    def __init__(self, sandbox, endpoint, seed, *, quota, in_flight, mode="external", replicas=1):
        """At most `in_flight` AppWrappers exist at once, on a quota of `quota` pods."""
        self.tenant = Tenant(sandbox.client)
        mix.prepare(self.tenant, quota)
        require_admission_check(self.tenant)
        self.witness = Witness(endpoint, self.tenant.name)
        self._witnesses, self._bystanders = [self.witness], [Bystanders(self.witness)]
        self.proxy = proxy.Proxy(sandbox, seed)
        self.struck, self.meddled = Counter(), Counter()
        self.wrong_verdicts, self.server_kills = [], []
        self.leaders_memory = []
        """The resident MB of the process that leads at the end, as each submission ended."""
        self._memory = defaultdict(list)
        self._sandbox, self._rng, self._in_flight = sandbox, random.Random(seed), in_flight
        self._priorities = [self.tenant.priority_class(value) for value in PRIORITIES]
        self._latest, self._read, self._lock = {}, 0, threading.Lock()
        self._lives, self._started, self._ended = [], 0, 0
        self._given_up = threading.Event()
        # Dozens of users who all retry at once keep a small machine's webhooks timing out.
        self._requests = threading.Semaphore(4)
        self._mode = mode
        flags = ["--leader-elect"] if replicas > 1 else []
        self.operators = [
            sandbox.start_operator(*flags, name=name, kubeconfig=self.proxy.kubeconfig)
            for name in ("operator", "second")[:replicas]
        ]

    @property
    def submissions(self):
        return len(self._lives)

    def close(self):
        for operator in self.operators:
            operator.kill()
        for each in (*self._bystanders, *self._witnesses, self.proxy):
            each.close()

    def run(self, wrappers, faults):
        """Each AppWrapper is deleted once it has its verdict, so that nothing should be left."""
        entries = self._entries(wrappers)
        total = len(entries)
        with ThreadPoolExecutor(self._in_flight) as users:
            self._lives = [users.submit(self._live, entry) for entry in entries]
            try:
                for number, fault in enumerate(faults):
                    # Faults are spaced by progress, not time, so a slow machine gets the same load.
                    due = (total - self._in_flight) * number // len(faults)
                    self._await(lambda due=due: self._ended >= due, f"{due} wrappers to end")
                    self._strike(fault)
                self._await(lambda: self._ended == total, "every wrapper to end")
            finally:
                self._given_up.set()
                users.shutdown(cancel_futures=True)
        self._await(lambda: not self._remaining(), "everything to be removed")
        self.leaders_memory = self._memory[self._leaders()[0].pid]

    def _entries(self, wrappers):
        """The elements of an array and second runs count too."""
        entries, source = [], self._mix()
        while wrappers > 0:
            entries.append(source.entry(f"w{len(entries)}"))
            wrappers -= entries[-1].runs
        return entries

    def _mix(self):
        return mix.Mix(self._rng, self._priorities, own_workloads=self._mode == "external")

    def _remaining(self):
        return [name for witness in self._witnesses for name in witness.remaining()]

    def _victim(self, kill):
        """The cluster that this kill hits."""
        return self._sandbox

    def _strike(self, fault):
        sandbox = self._victim(fault)
        if fault == KILLS[0]:
            # With two replicas, only the one that leads is killed, so that the other takes over.
            for operator in self._leaders() if len(self.operators) > 1 else [sandbox.operator]:
                operator.restart(signal.SIGKILL)
        elif fault == MISMATCH:
            self._mismatch()
        elif fault == KILLS[1]:
            sandbox.process("kueue").restart(signal.SIGKILL)
            kueue.wait_ready(sandbox)
        elif fault == KILLS[2]:
            self.server_kills.append(time.time())
            sandbox.restart_apiserver()
        elif fault == proxy.ROTATION:
            # An operator that has just started has read the newest token.
            self._repeat_until_hit(fault, self.proxy.rotate_token)
        if fault in proxy.REQUEST_FAULTS:
            self.proxy.spoil_requests(fault, 25)
        if fault in (proxy.SILENCE, proxy.EXPIRY, proxy.DELAY):
            # The watch may be between two connections, or the last AppWrapper may have ended.
            spoil = partial(self.proxy.spoil_watches, fault, self._rng.choice(_WATCHED))
            self._repeat_until_hit(fault, spoil, unless=lambda: self._ended == self._started)
        self.struck[fault] += 1

    def _repeat_until_hit(self, fault, inject, unless=lambda: False):
        hits = self.proxy.hits[fault]

        def has_struck():
            if self.proxy.hits[fault] == hits:
                inject()
            return self.proxy.hits[fault] > hits or unless()

        self._await(has_struck, f"a {fault}")

    def _leaders(self):
        return wait_for(
            lambda: [o for o in self._revived() if self._gauge(o, "leader")], "a leader"
        )

    def _mismatch(self):
        """Change Kueue's ConfigMap, but do not restart Kueue, until the operator has noticed."""

        def noticed():
            return any(self._gauge(each, "kueue_mode_mismatch") for each in self._revived())

        kueue.configure(self._sandbox, "builtin" if self._mode == "external" else "external")
        self._await(noticed, "the mismatch to be noticed")
        kueue.configure(self._sandbox, self._mode)

    def _gauge(self, operator, name):
        with suppress(OSError):
            return f"\nappwrapper_{name} 1.0" in scrape(self._sandbox, operator.name)
        return False

    def _revived(self):
        """A leader that cannot renew its Lease exits, and a kubelet would start another."""
        for operator in self.operators if len(self.operators) > 1 else ():
            if not operator.pid:
                operator.restart()
        return self.operators

    def _live(self, entry):
        name, client = name_of(entry.manifest), self.witness.client
        with self._lock:
            self._started += 1
        for each in (entry, *entry.array):
            self._submit(each)
        for element in entry.array:
            self._judge(element)
        for size in entry.sizes[:1]:
            self._scale(name, size)
        if entry.meddling:
            self._until(name, lambda wrapper: phase(wrapper) not in ("", "Suspended"))
            self._meddle(name, entry.meddling)
        if entry.meddling not in mix.DELETIONS:
            for size in entry.sizes[1:]:
                self._scale(name, size)
            self._judge(entry)
        if entry.again == "rerun":
            rerun = {"metadata": {"annotations": build.ours(rerun=1)}}
            self._insist(partial(client.patch, "appwrappers", name, rerun))
            self._until(name, lambda wrapper: status_of(wrapper, "rerun"))
        elif entry.again:
            self._remove(entry)
            self._submit(entry := entry._replace(meddling=None))
        if entry.again:
            self._judge(entry._replace(meddling=None))
        for each in (entry, *entry.array):
            self._remove(each)
        with self._lock:
            self._ended += 1
            for pid in (operator.pid for operator in self.operators):
                if resident := _resident_megabytes(pid):
                    self._memory[pid].append(resident)

    def _submit(self, entry):
        """Return once the record has it, and no longer an earlier one of its name."""
        name = name_of(entry.manifest)
        for manifest in filter(None, (entry.manifest, entry.workload)):
            self._insist(partial(self.witness.client.create, manifest))
        self._until(name, lambda wrapper: not wrapper["gone"])

    def _judge(self, entry):
        name = name_of(entry.manifest)
        wrapper = self._until(name, lambda wrapper: phase(wrapper) in ENDED)
        if not entry.has_ended_rightly(wrapper, self.proxy.refused_patches):
            self.wrong_verdicts.append(f"{name} should be {entry.verdict}: {wrapper}")

    def _remove(self, entry):
        name = name_of(entry.manifest)
        if entry.meddling not in mix.DELETIONS:
            self._until(name, lambda wrapper: not holds(wrapper, "QuotaReserved"))
            self._insist(partial(self.witness.client.delete, "appwrappers", name))
        self._until(name, lambda wrapper: wrapper["gone"])

    def _scale(self, name, size):
        """Resize its elastic Job, and wait until it has grown or can no longer grow."""

        def is_over(wrapper):
            return phase(wrapper) in ENDED or wrapper["gone"]

        def has_grown(wrapper):
            return status_of(wrapper, "pods", {}).get("running", 0) >= size

        self._until(name, lambda wrapper: holds(wrapper, "PodsReady") or is_over(wrapper))
        with suppress(ApiError):
            self.witness.client.patch("jobs", f"{name}-elastic", {"spec": {"parallelism": size}})
        self._until(name, lambda wrapper: has_grown(wrapper) or is_over(wrapper))

    def _meddle(self, name, how):
        client = self.witness.client
        uid = uid_of(self._wrapper(name))

        def patch(resource, target, change):
            self._insist(lambda: client.patch(resource, target, change))

        def until_stopped():
            self._until(name, lambda wrapper: phase(wrapper) in ("Suspended", *ENDED))

        if how in mix.DELETIONS:
            self._insist(lambda: client.delete("appwrappers", name, propagation=how))
        elif how in ("drain", "unlabel", "resize", "orphan pods"):
            self._tamper(name, how, client)
        elif how == "hold":
            patch("appwrappers", name, {"metadata": {"annotations": {A + "hold": "true"}}})
            until_stopped()
            patch("appwrappers", name, {"metadata": {"annotations": {A + "hold": None}}})
        else:
            # An elastic one has a second while it grows.
            own = client.list("workloads", labels=f"{K}job-uid={uid}")
            target = name_of(max(own, key=reserved))
            if how == "deactivate":
                patch("workloads", target, {"spec": {"active": False}})
                until_stopped()
                patch("workloads", target, {"spec": {"active": True}})
            else:
                self._insist(lambda: client.delete("workloads", target))
        with self._lock:
            self.meddled[how] += 1

    def _tamper(self, name, how, client):
        """Edit what the AppWrapper has created, if it still has anything of that kind."""
        resource = "pods" if how in ("drain", "unlabel") else "jobs"
        self._until(name, lambda wrapper: holds(wrapper, "PodsReady") or phase(wrapper) in ENDED)
        found = client.list(resource, labels=f"{WRAPPER_LABEL}={name}")
        for target in sorted(found, key=lambda each: phase(each) in ENDED)[:1]:
            edits = {
                "unlabel": {"metadata": {"labels": {WRAPPER_LABEL: None}}},
                "resize": {"spec": {"parallelism": 3}},
            }
            if how in edits:
                request = partial(client.patch, resource, name_of(target), edits[how])
            elif how == "drain":
                eviction = build.resource("policy/v1", "Eviction", name_of(target))
                path = f"{client.path(resource, name_of(target))}/eviction"
                request = partial(client.request, "POST", path, eviction)
            else:
                request = partial(client.delete, resource, name_of(target), propagation="Orphan")
            with suppress(ApiError):
                request()

    def _insist(self, request):
        """Retry as a user would, because webhooks fail closed while the operator is down."""
        while not self._given_up.is_set():
            try:
                with self._requests:
                    return request()
            except ApiError as error:
                # A Workload of an elastic Job may have been replaced since it was read.
                if error.reason == "AlreadyExists" or error.not_found:
                    return None
                if UNREACHABLE < error.status < 500 and error.status != 429:
                    raise
            self._given_up.wait(0.5)
        raise _GivenUpError

    def _until(self, name, test):
        while not ((wrapper := self._wrapper(name)) and test(wrapper)):
            if self._given_up.wait(0.25):
                raise _GivenUpError
        return wrapper

    def _wrapper(self, name):
        with self._lock:
            news = self.witness.changes("appwrappers")[self._read :]
            self._read += len(news)
            self._latest |= {c.name: c.object | {"gone": c.type == "DELETED"} for c in news}
            return self._latest.get(name)

    def _await(self, test, what):
        """Wait for `test`. The time-out starts again whenever an AppWrapper ends."""
        __tracebackhide__ = True

        def moved_on(ended):
            self._revived()
            return test() or self._ended > ended

        while not test():
            for life in filter(Future.done, self._lives):
                life.result()
            try:
                wait_for(partial(moved_on, self._ended), what, timeout=_STUCK_AFTER)
            except AssertionError:
                stuck = {n: w.get("status") for n, w in self._latest.items() if not w["gone"]}
                raise AssertionError(
                    f"waited {_STUCK_AFTER} s for {what}, with these left: "
                    f"{self._remaining()[:30]}\n{dict(list(stuck.items())[:5])}"
                ) from None


class _GivenUpError(Exception):
    """The run has ended, and this user stops waiting."""


def _resident_megabytes(pid):
    """Anonymous memory only, since the kernel may drop file-backed pages and so hide a leak."""
    try:
        found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return None
    return found and int(found[1]) * 1024 / 1e6
