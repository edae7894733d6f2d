"""Runs the nights in namespaces of their own: only loopback, and no process outlives them.

sudo python -m tests.cluster [PYTEST'S ARGUMENTS]
"""

import os
import subprocess
import sys
from pathlib import Path

from trainer.networks.pretrained import hub

if os.geteuid():
    sys.exit("It takes root to run the steps as user 1000: sudo make test-cluster")
for repository in (hub.RESNET, hub.TORCHVISION_RESNET, hub.DINOV2):  # while it can
    hub.fetch(repository, "run this online")
here = Path(__file__).parent
command = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
command += [sys.executable, "-m", "pytest", "--noconftest", "-p", f"{__package__}.backend"]
command += ["-xvs", "--tb=short", "--disable-warnings", str(here / "nights.py"), *sys.argv[1:]]
variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
sys.exit(subprocess.run(command, env=variables | {"HF_HUB_OFFLINE": "1"}).returncode)
