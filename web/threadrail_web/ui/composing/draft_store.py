"""Keeps drafts in the browser: their text in local storage, and their attachments in IndexedDB."""

import base64
import secrets
from contextlib import suppress
from dataclasses import asdict

import js

from threadrail_shared.attachments import Unreadable, sendable_type
from threadrail_web.core.drafts import DRAFT_FORMAT, Attached, Draft
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.core.stores import StorageUnavailable
from threadrail_web.ui.browser import storage

MAX_ATTACHED_BYTES = 35 << 20  # what fits a request of 50 MB once it is encoded


class DraftStore:
    def __init__(self) -> None:
        self._store = storage.IndexedByteStore("threadrail-drafts")
        self._contents: dict[str, bytes] = {}

    def load(self, key: str) -> Draft:
        return Draft.decode(storage.load(f"{DRAFT_FORMAT}:{key}", Json()))

    def save(self, key: str, draft: Draft) -> None:
        if draft == Draft():
            storage.forget(f"{DRAFT_FORMAT}:{key}")
        else:
            storage.save(f"{DRAFT_FORMAT}:{key}", asdict(draft))

    async def keep(self, file: "js.File", beside: Draft) -> Attached:
        if file.size + sum(each.size for each in beside.attached) > MAX_ATTACHED_BYTES:
            raise RequestFailed(
                "too_large",
                f"“{file.name}” does not fit: a prompt carries at most {MAX_ATTACHED_BYTES >> 20} MB of files.",
            )
        content = (await file.arrayBuffer()).to_bytes()
        try:
            return await self.keep_bytes(file.name, sendable_type(file.name, file.type, content), content)
        except Unreadable as error:
            raise RequestFailed("invalid", str(error)) from None

    async def keep_bytes(self, name: str, mime: str, content: bytes) -> Attached:
        attached = Attached(secrets.token_hex(8), name, mime, len(content))
        self._contents[attached.key] = content
        with suppress(StorageUnavailable):
            await self._store.write({attached.key: content}, [])
        return attached

    async def part(self, attached: Attached) -> Json:
        content = self._contents.get(attached.key)
        if content is None:
            with suppress(StorageUnavailable):
                (content,) = await self._store.read([attached.key])
        if content is None:
            raise RequestFailed("invalid", f"The browser has lost “{attached.name}”. Remove it and attach it again.")
        url = f"data:{attached.mime};base64,{base64.b64encode(content).decode()}"
        return {"type": "file", "mime": attached.mime, "filename": attached.name or "attachment", "url": url}

    async def release(self, keys: list[str]) -> None:
        for key in keys:
            self._contents.pop(key, None)
        with suppress(StorageUnavailable):
            if keys:
                await self._store.write({}, keys)
