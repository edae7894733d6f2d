"""Stands in for the kubelet, and for Argo's executor in each pod. It can pre-empt a pod.

A pod's main container runs as user 1000, in a root folder that holds the system, the project and
the pod's own volumes. That takes the place of the image.
"""

import base64
import datetime
import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import defaultdict
from pathlib import Path

from huggingface_hub import constants
from kubernetes import client, watch

from tests.cluster import metadata
from tests.support import ROOT

NAMESPACE, USER = "kubeflow", 1000
PROGRAMS = ROOT / ".tools/cluster/bin"
SHUTDOWN = "Pod was terminated in response to imminent node shutdown."
IMAGE = {
    "PATH": f"{Path(sys.executable).parent}:{PROGRAMS}:/usr/bin:/bin",
    "HOME": "/home/wgan",
    "HF_HOME": constants.HF_HOME,
    "HF_HUB_OFFLINE": "1",
    "NO_GCE_CHECK": "true",
    "TPU_SKIP_MDS_QUERY": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LANG": "C.UTF-8",
}
SERVICES = {
    "KUBERNETES_SERVICE_HOST": "127.0.0.1",
    "KUBERNETES_SERVICE_PORT": "6443",
    "METADATA_GRPC_SERVICE_HOST": "127.0.0.1",
    "METADATA_GRPC_SERVICE_PORT": str(metadata.PORT),
}


class Kubelet:
    def __init__(self, folder):
        self.folder, self.volume = folder / "pods", folder / "volume"
        self.volume.mkdir()
        os.chown(self.volume, USER, USER)
        self.core = client.CoreV1Api()
        # By step, for its next pods: `shutdown`, `delete` or `pending`, and a function of when.
        self.faults = defaultdict(list)
        self.ended = []  # each pod's step, and its exit code or its fault
        threading.Thread(target=self.follow, daemon=True).start()

    def steps(self):
        """Those that have ended since the last call."""
        ended, self.ended = self.ended, []
        return [one for one in ended if one != ("driver", 0)]

    def follow(self):
        seen = set()
        while True:
            for event in watch.Watch().stream(self.core.list_namespaced_pod, NAMESPACE):
                pod = event["raw_object"]
                if pod["metadata"]["uid"] not in seen:
                    seen.add(pod["metadata"]["uid"])
                    threading.Thread(target=self.run, args=(pod,), daemon=True).start()

    def run(self, description):
        pod = Pod(description, self)
        fault, is_due = self.faults[pod.step].pop(0) if self.faults[pod.step] else (None, None)
        if fault == "pending":  # as if no node had room for it
            self.ended.append((pod.step, fault))
            return
        self.report(pod, {"phase": "Running"})
        try:
            code = pod.run(is_due)
        except Exception:
            traceback.print_exc()
            code = 1
        outcome = fault if code is None else code
        self.ended.append((pod.step, outcome))
        if pod.step != "driver" or outcome:
            print(f"{now()} {pod.step}: {outcome}; see {pod.log}", flush=True)
        if outcome == "delete":
            self.core.delete_namespaced_pod(pod.name, NAMESPACE, grace_period_seconds=0)
        elif outcome == "shutdown":
            self.report(pod, {"phase": "Failed", "reason": "Terminated", "message": SHUTDOWN})
        else:
            client.CustomObjectsApi().create_namespaced_custom_object(
                "argoproj.io", "v1alpha1", NAMESPACE, "workflowtaskresults", pod.result()
            )
            self.report(pod, pod.status(code))

    def report(self, pod, status):
        self.core.patch_namespaced_pod_status(pod.name, NAMESPACE, {"status": status})

    def secret(self, name):
        stored = self.core.read_namespaced_secret(name, NAMESPACE).data
        return {key: base64.b64decode(value).decode() for key, value in stored.items()}


def now():
    return f"{datetime.datetime.now(datetime.timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


class Pod:
    def __init__(self, description, kubelet):
        self.kubelet, self.started = kubelet, now()
        self.metadata, self.spec = description["metadata"], description["spec"]
        self.name = self.metadata["name"]
        self.root = kubelet.folder / self.metadata["uid"]
        self.log = self.root.with_suffix(".log")
        (self.main,) = (one for one in self.spec["containers"] if one["name"] == "main")
        words = self.main["command"] + self.main.get("args", [])
        self.command = words[words.index("--") + 1 :]  # what Argo's executor would start
        after = dict(itertools.pairwise(words))
        self.step = after.get("--function_to_execute", "driver")

    def run(self, is_due):
        """Its exit code, or None if it was killed when `is_due`."""
        variables = self.variables()
        command = [
            re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", word)
            for word in self.command
        ]
        script = [
            f"mount --rbind -o {mode} {shlex.join([str(source), f'{self.root}{target}'])}"
            for source, target, mode in self.mounts()
        ]
        chroot = f"/usr/sbin/chroot --userspec={USER}:{USER} {shlex.quote(str(self.root))}"
        script = "\n".join([*script, f'exec {chroot} "$@"'])
        with open(self.log, "w") as log:
            process = subprocess.Popen(
                ["unshare", "--mount", "sh", "-ec", script, "pod", *command],
                env=variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        while not (is_due and is_due(self)):
            if process.poll() is not None:
                return process.returncode
            time.sleep(0.2)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return None

    def variables(self):
        found = IMAGE | SERVICES
        for one in self.main.get("env", []):
            source = one.get("valueFrom", {})
            if field := source.get("fieldRef"):
                _, section, *key = re.split(r"\.|\['|'\]", field["fieldPath"], maxsplit=2)
                value = self.metadata[section]
                found[one["name"]] = value.get(key[0].removesuffix("']"), "") if key else value
            elif secret := source.get("secretKeyRef"):
                found[one["name"]] = self.kubelet.secret(secret["name"])[secret["key"]]
            else:
                found[one["name"]] = one.get("value", "")
        if found.pop("TPU_LIBRARY_PATH", None):  # there is no TPU, so it is rehearsed
            del found["NEXT_PLUGGABLE_DEVICE_USE_C_API"], found["TF_PLUGGABLE_DEVICE_LIBRARY_PATH"]
            found["WGAN_TPU_REHEARSAL"] = self.main["resources"]["limits"]["google.com/tpu"]
        return found

    def mounts(self):
        """Lays out its root folder, and returns what is to be mounted in there."""
        image = ("/usr", "/etc", "/sys", sys.base_prefix, constants.HF_HOME, ROOT)
        mounts = [(path, path, "ro") for path in image] + [("/run", "/var/run", "ro")]
        mounts += [(path, path, "rw") for path in ("/proc", "/dev")]
        volumes, own = {one["name"]: one for one in self.spec["volumes"]}, ["/tmp", IMAGE["HOME"]]
        for mount in self.main["volumeMounts"]:
            volume, path = volumes[mount["name"]], mount["mountPath"]
            if "persistentVolumeClaim" in volume:
                mounts.append((self.kubelet.volume, path, "rw"))
            elif "secret" in volume:
                self.inside(path).mkdir(parents=True)
                for key, value in self.kubelet.secret(volume["secret"]["secretName"]).items():
                    (self.inside(path) / key).write_text(value)
            elif not path.startswith("/var/run"):
                own.append(path)
        for path in [*own, *(target for _, target, _ in mounts)]:
            self.inside(path).mkdir(parents=True, exist_ok=True)
        for path in own:
            os.chown(self.inside(path), USER, USER)
        for name in ("bin", "lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        if "/kfp-launcher" in own:  # as its init container leaves it
            self.inside("/kfp-launcher/launch").symlink_to(PROGRAMS / "launcher-v2")
        return mounts

    def inside(self, path):
        return Path(f"{self.root}{path}")

    def result(self):
        """How Argo's executor hands a pod's outputs to the controller."""
        containers = self.spec["initContainers"] + self.spec["containers"]
        variables = {one["name"]: one for each in containers for one in each.get("env", [])}
        template, parameters = json.loads(variables["ARGO_TEMPLATE"]["value"]), []
        for one in template.get("outputs", {}).get("parameters", []):
            file, default = self.inside(one["valueFrom"]["path"]), one["valueFrom"].get("default")
            value = file.read_text().removesuffix("\n") if file.exists() else default or ""
            parameters.append(one | {"value": value})
        argo = "workflows.argoproj.io"
        labels = {f"{argo}/workflow": self.metadata["labels"][f"{argo}/workflow"]}
        return {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "WorkflowTaskResult",
            "metadata": {
                "name": self.metadata["annotations"][f"{argo}/node-id"],
                "labels": labels | {f"{argo}/report-outputs-completed": "true"},
            },
            "outputs": {"parameters": parameters},
        }

    def status(self, code):
        def of(container):
            own = code if container is self.main else 0
            ended = {"exitCode": own, "reason": "Error" if own else "Completed"}
            state = {"terminated": ended | {"startedAt": self.started, "finishedAt": now()}}
            fixed = {"imageID": "", "ready": False, "restartCount": 0}
            return {"name": container["name"], "image": container["image"], "state": state, **fixed}

        return {
            "phase": "Failed" if code else "Succeeded",
            "initContainerStatuses": list(map(of, self.spec["initContainers"])),
            "containerStatuses": list(map(of, self.spec["containers"])),
        }
