"""A folder served on loopback as the bucket `photos`, with a delay on each request.

It speaks only as much of S3 as listing and reading need.
"""

import contextlib
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.sax.saxutils import escape

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Bucket(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: Path, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.folder = folder
        self.fetched: list[str] = []  # a key for each request that named one
        self.environment = CREDENTIALS | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}"
        }
        self.before_answer: Callable[[str], object] = lambda key: time.sleep(delay)


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Bucket

    def do_GET(self) -> None:
        address = urllib.parse.urlsplit(self.path)
        key = urllib.parse.unquote(address.path).removeprefix("/photos").lstrip("/")
        self.server.fetched += [key] if key else []
        self.server.before_answer(key)
        if not key:
            self._answer(200, self._listing(urllib.parse.parse_qs(address.query)["prefix"][0]))
        elif (path := self.server.folder / key).is_file():
            self._answer(200, path.read_bytes())
        else:
            self._answer(404, b"<Error><Code>NoSuchKey</Code></Error>")

    do_HEAD = do_GET

    def _listing(self, prefix: str) -> bytes:
        files = (path for path in sorted(self.server.folder.rglob("*")) if path.is_file())
        rows = [
            f'<Contents><Key>{escape(key)}</Key><Size>{path.stat().st_size}</Size><ETag>""</ETag>'
            "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
            for path in files
            if (key := str(path.relative_to(self.server.folder))).startswith(prefix)
        ]
        count = f"<KeyCount>{len(rows)}</KeyCount>"
        return f"<ListBucketResult>{count}{''.join(rows)}</ListBucketResult>".encode()

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT")
        self.send_header("ETag", '""')
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def serving(folder: Path, delay: float) -> Iterator[Bucket]:
    with Bucket(folder, delay) as bucket:
        threading.Thread(target=bucket.serve_forever).start()
        try:
            yield bucket
        finally:
            bucket.shutdown()
