"""Starts Kubernetes' API server, Argo's controller and Kubeflow Pipelines' backend, on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from kubernetes import config

from tests import servers
from tests.cluster import metadata
from tests.cluster.kubelet import NAMESPACE, PROGRAMS, SERVICES, Kubelet
from tests.support import ROOT

TOOLS = ROOT / ".tools/cluster"
MANIFESTS = TOOLS / "kfp/manifests/kustomize"
API_PORT, S3_PORT = 8888, 9000
KEYS = {
    "AWS_ACCESS_KEY_ID": "minio",
    "AWS_SECRET_ACCESS_KEY": "minio123",  # KFP's own defaults
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}",
    "AWS_DEFAULT_REGION": "us-east-1",
}
HOSTS = [
    f"{name}{domain}"
    for name in ("seaweedfs", "ml-pipeline", "metadata-grpc-service")
    for domain in ("", ".kubeflow", ".kubeflow.svc.cluster.local")
]
TOKEN = "made-up"


def shell(command, **options):
    return subprocess.run(command.split(), check=True, text=True, stdout=subprocess.PIPE, **options)


def kubectl(command, *objects):
    return shell(f"kubectl {command}", input=yaml.dump_all(objects)).stdout


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(1)
    return found


def own_machine(folder):
    """The cluster's names, and the service account's files, in this mount namespace alone."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Use `make test-cluster`."
    shell("ip link set lo up")
    Path("hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()} {' '.join(HOSTS)}\n")
    shell("mount --bind hosts /etc/hosts")
    shell("mount -t tmpfs -o mode=755 none /run")
    certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    shell(f"openssl {certify} -addext subjectAltName=IP:127.0.0.1", stderr=subprocess.DEVNULL)
    files = {
        "kubernetes.io/serviceaccount/ca.crt": Path("cert.pem").read_text(),
        "kubernetes.io/serviceaccount/namespace": NAMESPACE,
        "kubernetes.io/serviceaccount/token": TOKEN,
        "kubeflow/tokens/persistenceagent-sa-token": TOKEN,
    }
    for name, content in files.items():
        (path := Path("/run/secrets", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    paths = PROGRAMS, TOOLS / "servers/bin", ROOT / ".tools/seaweedfs/bin", os.environ["PATH"]
    os.environ.update(
        KEYS | SERVICES,
        PATH=":".join(map(str, paths)),
        KUBECONFIG=f"{folder}/kubeconfig",
        KUBECACHEDIR=f"{folder}/kubectl",
        POD_NAMESPACE=NAMESPACE,
        AWS_EC2_METADATA_DISABLED="true",
        PYTHONPATH=str(ROOT),
    )


def kubernetes(start):
    Path("tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    start("etcd --data-dir=etcd --heartbeat-interval=1000 --election-timeout=5000", 2379)
    start(
        "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 "
        "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --tls-cert-file=cert.pem "
        "--tls-private-key-file=key.pem --token-auth-file=tokens.csv "
        "--service-account-key-file=key.pem --service-account-signing-key-file=key.pem "
        "--service-account-issuer=https://localhost --service-cluster-ip-range=10.0.0.0/24 "
        "--disable-admission-plugins=ServiceAccount --enable-priority-and-fairness=false "
        "--watch-cache=false --feature-gates=WatchList=false",  # or each pod waits on this etcd
        6443,
    )
    kubectl(
        "config set-cluster one --server=https://127.0.0.1:6443 --certificate-authority=cert.pem"
    )
    kubectl(f"config set-credentials admin --token={TOKEN}")
    kubectl(f"config set-context one --cluster=one --user=admin --namespace={NAMESPACE}")
    kubectl("config use-context one")
    ready = ["kubectl", "get", "--raw=/readyz"]
    until(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
    kubectl(f"create namespace {NAMESPACE}")


def stores(start):
    place = f"--no-defaults --user=root --datadir={Path.cwd()}/mysql"
    shell(f"mysqld {place} --initialize-insecure", stderr=subprocess.DEVNULL)
    lean = "--mysqlx=0 --performance-schema=0 --skip-log-bin"
    start(f"mysqld {place} --bind-address=127.0.0.1 --socket=/run/mysql.sock {lean}", 3306)
    Path("objects").mkdir()
    start(
        "weed server -dir=objects -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
        "-master.volumeSizeLimitMB=200 -volume.max=40 -volume.port=8085 -filer.port=8889 "
        f"-s3 -s3.port={S3_PORT} -s3.port.iceberg=0",
        S3_PORT,
    )
    start(f"{sys.executable} -m {metadata.__name__}", metadata.PORT)


def kubeflow(start):
    """With Argo configured as KFP's own manifests have it."""
    schedules = MANIFESTS / "base/pipeline/cluster-scoped/scheduled-workflow-crd.yaml"
    for definition in (*TOOLS.glob("argo-crds/argoproj*.yaml"), schedules):
        kubectl(f"create --validate=false -f {definition}")
    stock = MANIFESTS / "third-party/argo/base/workflow-controller-configmap-patch.yaml"
    argo = yaml.safe_load(stock.read_text())
    del argo["data"]["artifactRepository"]  # for pods' logs, which Argo's executor would upload
    kubectl("create --validate=false -f -", argo)
    kubectl("create serviceaccount pipeline-runner")
    keys = KEYS["AWS_ACCESS_KEY_ID"], KEYS["AWS_SECRET_ACCESS_KEY"]
    secret("mlpipeline-minio-artifact", dict(zip(("accesskey", "secretkey"), keys, strict=True)))

    settings = json.loads((TOOLS / "kfp/backend/src/apiserver/config/config.json").read_text())
    del settings["plugins"]
    settings["DBConfig"]["MySQLConfig"]["Host"] = "127.0.0.1"
    settings["ObjectStoreConfig"] |= {"Host": "127.0.0.1", "Port": str(S3_PORT)}
    Path("config.json").write_text(json.dumps(settings))
    os.environ.update(
        KUBE_FEATURE_WatchListClient="false",
        LEADER_ELECTION_DISABLE="true",
        DEFAULT_REQUEUE_TIME="1s",
        V2_DRIVER_COMMAND="driver",
        ML_PIPELINE_VISUALIZATIONSERVER_SERVICE_HOST="127.0.0.1",
        ML_PIPELINE_VISUALIZATIONSERVER_SERVICE_PORT="1",
    )
    own = f"--kubeconfig={os.environ['KUBECONFIG']} --namespace={NAMESPACE}"
    start("workflow-controller --namespaced --executor-image=unused", 6060)
    start(f"apiserver --config=. -logtostderr -httpPortFlag=127.0.0.1:{API_PORT}", API_PORT)
    start(f"persistence {own}", API_PORT)
    start(f"scheduledworkflow {own} --metricsPort=9091", 9091)


def secret(name, values):
    about = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
    kubectl("create --validate=false -f -", about | {"stringData": values})


@pytest.fixture(scope="session")
def kubelet(tmp_path_factory):
    os.chdir(folder := tmp_path_factory.mktemp("cluster"))
    own_machine(folder)
    with contextlib.ExitStack() as stack:

        def start(command, port):
            words = command.split()
            stack.enter_context(servers.running(words, port, folder / f"{Path(words[0]).name}.log"))

        for part in (kubernetes, stores, kubeflow):
            part(start)
        config.load_kube_config(os.environ["KUBECONFIG"])
        yield Kubelet(folder)
