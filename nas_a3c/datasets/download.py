"""Fetching a published file whole and verified, or failing soon."""

import hashlib
import http.client
import threading
import urllib.request
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from nas_a3c import files
from nas_a3c.datasets.listing import Progress

CONNECT_SECONDS = 6.0
STALL_SECONDS = 20.0


class DownloadError(Exception):
    """The message is the bare cause. The caller knows what the file was for."""


@dataclass(frozen=True)
class Remote:
    url: str
    sha256: str

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


def download(remote: Remote, folder: Path, progress: Progress) -> None:
    """Put the file in `folder`, unless another search has just done so. Progress is in bytes."""
    target = folder / remote.file_name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            for killed in folder.glob(f"{files.PARTIAL_PREFIX}*"):
                killed.unlink()
            if not target.exists():
                with files.atomic(target) as partial:
                    _receive(remote, partial, progress)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(str(error)) from error


def _receive(remote: Remote, path: Path, progress: Progress) -> None:
    digest = hashlib.sha256()
    with _connect(remote.url) as response, path.open("wb") as file:
        total = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(2**18):
            file.write(chunk)
            digest.update(chunk)
            progress(file.tell(), max(total, file.tell()))
        if file.tell() < total:
            raise DownloadError(f"the connection broke after {file.tell():,} of {total:,} bytes")
    if digest.hexdigest() != remote.sha256:
        raise DownloadError("the file does not have the published checksum")


def _connect(url: str) -> http.client.HTTPResponse:
    """A socket's timeout bounds neither the name look-up nor trying every address. This does."""
    response: Future[http.client.HTTPResponse] = Future()

    def request() -> None:
        try:
            response.set_result(urllib.request.urlopen(url, timeout=STALL_SECONDS))
        except Exception as error:
            response.set_exception(error)

    threading.Thread(target=request, daemon=True).start()
    try:
        return response.result(CONNECT_SECONDS)
    except TimeoutError:
        raise DownloadError(f"no answer within {CONNECT_SECONDS:g} seconds") from None
