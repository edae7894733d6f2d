"""ML Metadata's real store behind its gRPC service, for which its wheel has no program."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from ml_metadata.metadata_store import metadata_store
from ml_metadata.proto import metadata_store_pb2

PORT = 8080
STATUSES = {status.value[0]: status for status in grpc.StatusCode}


class Front(grpc.GenericRpcHandler):
    def __init__(self, path):
        self.store = metadata_store.MetadataStore(
            metadata_store_pb2.ConnectionConfig(sqlite={"filename_uri": path})
        )

    def service(self, details):
        method = getattr(metadata_store.metadata_store_serialized, details.method.split("/")[-1])

        def answer(request, context):
            response, message, status = method(self.store._metadata_store, request)
            if status:
                context.abort(STATUSES[status], message.decode())
            return response

        return grpc.unary_unary_rpc_method_handler(answer)


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(1), [Front("metadata.sqlite")])
    server.add_insecure_port(f"127.0.0.1:{PORT}")
    server.start()
    server.wait_for_termination()
