"""`python front.py PORT` is Google's HTTPS address, and passes each request on to the emulator.

TensorFlow starts an upload with `Transfer-Encoding: identity`, which Go's HTTP server refuses.
The emulator has no permissions, so a bucket named `no-post` or `no-delete` is denied that here.
"""

import contextlib
import http.client
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):  # raises if the client is killed midway
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def do_GET(self):
        body = self._body()
        if f"/b/no-{self.command.lower()}/" in self.path:
            self.send_error(403)
            return
        for name in ("Transfer-Encoding", "Content-Length", "Expect"):
            del self.headers[name]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))) as to:
            to.request(self.command, self.path, body, dict(self.headers))
            answer = to.getresponse()
            content = answer.read()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name == "Location":  # of the upload's next request
                value = f"https://{self.headers['Host']}/{value.split('/', 3)[3]}"
            if name not in ("Transfer-Encoding", "Content-Length"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET


if __name__ == "__main__":
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with ThreadingHTTPServer(("127.0.0.1", 443), _Relay) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.serve_forever()
