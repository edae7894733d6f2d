#!/bin/sh
# Usage: install-stack.sh LOCK. Puts Python and the locked packages in /opt/venv.
set -eu
lock=$1

apt-get update
apt-get install --yes --no-install-recommends ca-certificates python3-venv
rm -rf /var/lib/apt/lists/*
useradd --uid 1000 --create-home wgan

python3 -m venv /opt/venv  # with pip, which Beam's `boot` needs
/opt/venv/bin/pip install --no-cache-dir "$(grep '^uv==' "$lock")"
/opt/venv/bin/uv pip install --no-cache --python /opt/venv --compile-bytecode --no-deps \
    --requirement "$lock"
