"""A KFP API server on loopback that answers with `kfp_server_api`'s own models."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api as api

PAGE = 2


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.experiments, self.pipelines, self.versions, self.recurring = [], [], [], []
        self.runs, self.states = [], ["RUNNING", "SUCCEEDED"]
        self.token, self.calls, self.most_enabled = None, 0, 0
        self.fail_at, self.fail_after_doing, self.upload_error = None, False, None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def enabled(self, name="wgan-shoes"):
        return [
            one for one in self.recurring if (one.display_name, one.status) == (name, "ENABLED")
        ]

    def answer(self, method, path, query, body):
        new_id = f"id-{self.calls}"
        assert query.get("namespace", "kubeflow") == "kubeflow"
        match method, path.split("/"):
            case "GET", ["healthz"]:
                return api.V2beta1GetHealthzResponse(multi_user=False)
            case "GET", ["experiments"]:
                return api.V2beta1ListExperimentsResponse(self.experiments or None)
            case "POST", ["experiments"]:
                return add(self.experiments, api.V2beta1Experiment(new_id, **json.loads(body)))
            case "GET", ["pipelines"]:
                return api.V2beta1ListPipelinesResponse(**page("pipelines", self.pipelines, query))
            case "POST", ["pipelines", "upload"]:
                return add(self.pipelines, api.V2beta1Pipeline(new_id, query["name"]))
            case "GET", ["pipelines", _, "versions"]:
                listed = page("pipeline_versions", self.versions, query)
                return api.V2beta1ListPipelineVersionsResponse(**listed)
            case "POST", ["pipelines", "upload_version"]:
                version = api.V2beta1PipelineVersion(query["pipelineid"], new_id, query["name"])
                return add(self.versions, version)
            case "POST", ["runs"]:
                return add(self.runs, api.V2beta1Run(run_id="run-1", **json.loads(body)))
            case "GET", ["runs", run_id]:
                return api.V2beta1Run(run_id=run_id, state=self.states.pop(0))
            case "GET", ["recurringruns"]:
                listed = page("recurring_runs", self.recurring, query)
                return api.V2beta1ListRecurringRunsResponse(**listed)
            case "POST", ["recurringruns"]:
                fields = json.loads(body)
                status = f"{fields.pop('mode')}D"  # the real server does not send `mode` back
                return add(self.recurring, api.V2beta1RecurringRun(new_id, status=status, **fields))
            case _, ["recurringruns", target]:
                wanted, _, action = target.partition(":")
                (found,) = (one for one in self.recurring if one.recurring_run_id == wanted)
                if method == "DELETE":
                    self.recurring.remove(found)
                found.status = f"{action.upper()}D"
                return {}
        raise AssertionError(f"unexpected call: {method} {path}")


def add(items, item):
    items.append(item)
    return item


def page(field, items, query):
    """Small pages, of which the first is empty."""
    start = int(query.get("page_token") or -PAGE)
    more = str(start + PAGE) if start + PAGE < len(items) else None
    return {field: items[start : start + PAGE] if start >= 0 else None, "next_page_token": more}


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        server, parts = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.calls += 1
        failing = server.calls == server.fail_at
        if server.token and self.headers.get("Authorization") != f"Bearer {server.token}":
            return self.send(401, {"message": "Unauthenticated"})
        if server.upload_error and "upload" in parts.path:
            return self.send_bytes(400, server.upload_error, "text/plain; charset=utf-8")
        if not failing or server.fail_after_doing:
            path = parts.path.removeprefix("/apis/v2beta1/")
            result = server.answer(self.command, path, dict(parse_qsl(parts.query)), body)
            server.most_enabled = max(server.most_enabled, len(server.enabled()))
        return (
            self.send(500, {"message": "database is down"}) if failing else self.send(200, result)
        )

    do_GET = do_POST = do_DELETE = handle_any

    def send(self, status, result):
        content = json.dumps(api.ApiClient().sanitize_for_serialization(result)).encode()
        self.send_bytes(status, content, "application/json")

    def send_bytes(self, status, content, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
