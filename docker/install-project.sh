#!/bin/sh
# Usage: install-project.sh [EXTRACTOR]. Installs /opt/wgan, and fetches that extractor's weights.
set -eu

uv pip install --no-cache --python /opt/venv --no-deps /opt/wgan
python -m compileall -q /opt/venv/lib/*/site-packages/wgan /opt/venv/lib/*/site-packages/components \
    /opt/venv/lib/*/site-packages/pipeline /opt/venv/lib/*/site-packages/trainer
for extractor in "$@"; do
    python -c "
import sys
from components.evaluator.extractors.catalog import settle
from components.settings import GateSettings
print(settle(GateSettings(extractor=sys.argv[1])).title)" "$extractor"
done
if [ "$#" -gt 0 ]; then  # what the feature critics and the second opinion need
    python -c "
from trainer.networks.pretrained import hub
for repository in (hub.RESNET, hub.TORCHVISION_RESNET, hub.DINOV2):
    hub.fetch(repository, 'build without EXTRACTOR')"
fi

# Kubeflow's launcher writes to these, at the root of the file system.
mkdir -p /gcs /s3 /minio
chown -R wgan:wgan /gcs /s3 /minio /home/wgan
