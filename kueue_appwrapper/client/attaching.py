"""Stores attachments, so that Kubernetes deletes each with the last AppWrapper that uses it.

An empty ConfigMap with the attachment's name owns its objects, and its users own that ConfigMap.
Nothing is ever stored without an owner, so even a client that is killed leaks nothing. No Secret is
read or changed.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from secrets import token_hex

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import HOLD, UPLOADING
from kueue_appwrapper.api.reasons import UPLOAD_ABANDONED
from kueue_appwrapper.client.errors import ClientError, in_plain_words
from kueue_appwrapper.client.uploading import renewing, term_after
from kueue_appwrapper.k8s.manifest import Manifest, clone, ensure_map, maps_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import APPWRAPPERS, CONFIG_MAPS, SECRETS
from kueue_appwrapper.wrap.supplies import Attachment, attachments_of

# On each ConfigMap that lists users of an attachment: the attachment's name.
USERS_LABEL = f"{keys.PREFIX}users-of"
# The garbage collector rewrites a list of owners whenever one of them goes, so it must be short.
_MOST_OWNERS, _FIRST_OWNERS = 256, 16
_UPLOAD_SECONDS, _TRIES = 300, 10


def refuse_dispatch(attachments: Sequence[Attachment], wrapper: Manifest) -> None:
    if attachments and text_at(wrapper, "spec", "managedBy") == keys.MULTIKUEUE:
        flags = " or ".join(f"--{each.option}" for each in attachments)
        raise ClientError(
            f"its queue uses MultiKueue, which cannot take {flags} to a worker: use a script, an "
            "image or a volume for code, and --secret with a Secret that the workers have"
        )


class Attacher:
    """Creates the AppWrappers of one submission, with their attachments if they have any."""

    def __init__(
        self, client: ApiClient, namespace: str, attachments: Sequence[Attachment]
    ) -> None:
        self._client, self._namespace, self._attachments = client, namespace, attachments
        self._owners: set[str] = set()
        self._unrecorded: list[Manifest] = []

    async def create_first(self, listener: ApiClient, wrapper: Manifest) -> Manifest:
        """Create it on hold, so that it takes no quota until its attachments are stored."""
        if not self._attachments:
            return await listener.create(APPWRAPPERS, wrapper, strict=True)
        held = clone(wrapper)
        annotations = ensure_map(held, "metadata", "annotations")
        as_given, annotations[HOLD.key] = annotations.get(HOLD.key), "true"
        annotations[UPLOADING.key] = term_after(0)
        # Only the webhook knows whether the queue dispatches.
        tried = await self._client.create(APPWRAPPERS, held, dry_run=True, strict=True)
        refuse_dispatch(self._attachments, tried)
        name = held["metadata"]["name"] = tried["metadata"]["name"]
        try:
            made = await listener.create(APPWRAPPERS, held, strict=True)
            async with renewing(self._client, made):
                await self.store(made)
            lifted = {HOLD.key: as_given, UPLOADING.key: None}
            own = {"uid": made["metadata"]["uid"], "annotations": lifted}
            made = await self._client.patch(APPWRAPPERS, self._namespace, name, {"metadata": own})
            if any(c["reason"] == UPLOAD_ABANDONED for c in maps_at(made, "status", "conditions")):
                raise ClientError("the upload stalled, and the operator gave up: submit it again")
            return made
        except BaseException:
            with suppress(ApiError):
                found = await self._client.get(APPWRAPPERS, self._namespace, name)
                if found and self._is_user(found):
                    uid = found["metadata"]["uid"]
                    await self._client.delete(APPWRAPPERS, self._namespace, name, uid=uid)
            raise

    async def create_next(self, wrapper: Manifest) -> Manifest:
        made = await self._client.create(APPWRAPPERS, wrapper, strict=True)
        if self._attachments:
            self._unrecorded.append(_reference(made))
            enough = _FIRST_OWNERS if len(self._owners) < _MOST_OWNERS else _MOST_OWNERS
            if len(self._unrecorded) >= enough:
                await self._flush()
        return made

    @asynccontextmanager
    async def recording(self, selector: str) -> AsyncIterator[None]:
        """Make owners of all that `create_next` has made, even if its answer never came."""
        try:
            yield
        except BaseException:
            with suppress(ApiError):
                if self._attachments:
                    stored = await self._client.list(APPWRAPPERS, self._namespace, labels=selector)
                    await self.add_users(filter(self._is_user, stored))
            raise
        await self._flush()

    async def store(self, first_user: Manifest) -> None:
        for attachment in self._attachments:
            try:
                root = await self._create(_users(attachment.name, attachment.name), first_user)
                for each in attachment.objects:
                    await self._create(each, root)
            except ApiError as refusal:
                cause = in_plain_words(refusal)
                raise ClientError(f"--{attachment.option} was not stored: {cause}") from None
        self._owners.add(first_user["metadata"]["uid"])

    async def add_users(self, wrappers: Iterable[Manifest]) -> None:
        self._unrecorded = [r for r in map(_reference, wrappers) if r["uid"] not in self._owners]
        await self._flush()

    async def _flush(self) -> None:
        pending, self._unrecorded = self._unrecorded, []
        for start in range(0, len(pending), _MOST_OWNERS):
            users = pending[start : start + _MOST_OWNERS]
            for name in (attachment.name for attachment in self._attachments):
                owners = users
                if len(self._owners) >= _MOST_OWNERS:
                    more = _users(name, f"{name}-users-{token_hex(4)}")
                    owners = [_reference(await self._create(more, *users))]
                path = "/metadata/ownerReferences/-"
                added = [{"op": "add", "path": path, "value": owner} for owner in owners]
                await self._client.patch(CONFIG_MAPS, self._namespace, name, added)
            self._owners.update(user["uid"] for user in users)

    async def _create(self, manifest: Manifest, *owners: Manifest) -> Manifest:
        own = {"namespace": self._namespace, "ownerReferences": [*map(_reference, owners)]}
        manifest = manifest | {"metadata": manifest["metadata"] | own}
        resource = SECRETS if manifest["kind"] == "Secret" else CONFIG_MAPS
        try:
            return await self._client.variant(timeout=_UPLOAD_SECONDS).create(resource, manifest)
        except ApiError as refusal:
            if refusal.reason != "AlreadyExists":
                raise
        # The name is new, so it was our own request whose answer was lost.
        name = manifest["metadata"]["name"]
        stored = resource is CONFIG_MAPS and await self._client.get(resource, self._namespace, name)
        return stored or manifest

    def _is_user(self, wrapper: Manifest) -> bool:
        return self._attachments[0].name in attachments_of(wrapper)


async def release(client: ApiClient, namespace: str, name: str, uids: Collection[str]) -> None:
    """Take AppWrappers off an attachment's users. It goes if they were the last."""
    for tries_left in reversed(range(_TRIES)):
        try:
            for each in await client.list(CONFIG_MAPS, namespace, labels=f"{USERS_LABEL}={name}"):
                own, owners = each["metadata"], maps_at(each, "metadata", "ownerReferences")
                if not (others := [owner for owner in owners if owner["uid"] not in uids]):
                    await client.delete(CONFIG_MAPS, namespace, own["name"], uid=own["uid"])
                elif others != owners:
                    fewer = {"resourceVersion": own["resourceVersion"], "ownerReferences": others}
                    await client.patch(CONFIG_MAPS, namespace, own["name"], {"metadata": fewer})
            return
        except ApiError as refusal:
            if not (tries_left and (refusal.conflict or refusal.not_found)):
                raise


def _users(attachment: str, name: str) -> Manifest:
    metadata = {"name": name, "labels": {USERS_LABEL: attachment}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def _reference(owner: Manifest) -> Manifest:
    """Return an owner reference to an object. One that is a reference already stays as it is."""
    own = owner.get("metadata", owner)
    return {key: owner[key] for key in ("apiVersion", "kind")} | {
        k: own[k] for k in ("name", "uid")
    }
