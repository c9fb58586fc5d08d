"""Makes an S3 client outlast a restart of its store, and fail in the user's words."""

import logging
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

from fsspec.asyn import sync

from distmarker.errors import ResumableError, UserError

log = logging.getLogger("distmarker")

PATIENCE = 120
"""Seconds for which a request is repeated, once the store has answered this process."""
_FIRST_ATTEMPTS = 3
_PAUSE = 1.0
_guarded: WeakSet = WeakSet()


class StoreUnreachableError(ResumableError):
    """An object store does not answer. It says nothing about the file that was asked for."""


class _Retries:
    """botocore's `needs-retry` hook, which sees every request, listings and ranged reads included."""

    def __init__(self) -> None:
        self._answered = False

    def __call__(self, response: Any, attempts: int, request_dict: dict, **_: Any) -> float | None:
        status = response[0].status_code if response else None
        # The query and the headers may hold signatures, and a refusal's body may quote the key.
        url = urlsplit(request_dict["url"])
        store = url.netloc.rpartition("@")[2]
        if status == 403:
            raise PermissionError(
                f"The object store at {store} refused access to {url.path}. Check the credentials, "
                "and that they may list, read and write the bucket."
            )
        if status == 507:
            raise ResumableError(
                f"The object store at {store} is full. Free some space, and run again to resume."
            )
        self._answered |= status not in (None, 502, 504)  # Those two come from a proxy.
        if status not in (None, 429, 500, 502, 503, 504):
            return None
        if attempts >= (PATIENCE / _PAUSE if self._answered else _FIRST_ATTEMPTS):
            raise StoreUnreachableError(
                f"The object store at {store} does not answer. Check the network and AWS_ENDPOINT_URL, "
                "and run the same command again to resume."
            )
        if attempts == _FIRST_ATTEMPTS:
            log.warning("The object store at %s does not answer; trying for up to %d s.", store, PATIENCE)
        return _PAUSE


def guard(fs: Any) -> None:
    """Prepare an s3fs file system. It costs nothing after the first call."""
    from botocore.exceptions import BotoCoreError

    try:
        client = fs.s3
        if client in _guarded:
            return
        if not (fs.anon or fs.key or "aws_access_key_id" in fs.client_kwargs) and not sync(
            fs.loop, fs.session.get_credentials
        ):
            raise UserError(
                "No S3 credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
                "AWS_PROFILE, or FSSPEC_S3_ANON=true for a public bucket."
            )
    except BotoCoreError as error:
        raise UserError(f"Cannot set up S3: {error}") from None
    client.meta.events.register_first("needs-retry.s3", _Retries(), unique_id="distmarker")
    _guarded.add(client)
