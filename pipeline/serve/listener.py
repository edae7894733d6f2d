"""Takes the ports before TensorFlow loads, so that a busy one is reported at once."""

import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from pipeline.serve.protocol import MOST_BYTES
from trainer.common.errors import InputError

_GRPC_THREADS = 16


class GrpcListener(NamedTuple):
    """Holds a gRPC server that has its port, but has not been started."""

    server: Any  # not started
    address: str


def listen(host: str, port: int) -> socket.socket:
    """Returns a listening TCP socket, or raises InputError if the address cannot be used."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_for_grpc(beside: socket.socket, port: int) -> GrpcListener:
    """Binds a gRPC server to `port`, on the same host as the socket `beside`."""
    import grpc

    # By default gRPC would share a busy port, and two servers would each get some requests.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MOST_BYTES)]
    server, host = grpc.server(ThreadPoolExecutor(_GRPC_THREADS), options=options), _host(beside)
    try:
        return GrpcListener(server, f"{host}:{server.add_insecure_port(f'{host}:{port}')}")
    except RuntimeError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}. Choose another --grpc-port."
        ) from error


def url(listener: socket.socket) -> str:
    return f"http://{_host(listener)}:{listener.getsockname()[1]}"


def _host(listener: socket.socket) -> str:
    host = listener.getsockname()[0]
    return f"[{host}]" if ":" in host else str(host)
