PYTHON ?= python3
# The newer TFX needs glibc 2.39. STACK=older or STACK=newer overrides the choice.
STACK ?= $(shell $(PYTHON) -c "import platform; v = platform.libc_ver()[1] or '0'; \
	print('newer' if [*map(int, v.split('.'))] >= [2, 39] else 'older')")
# With an NVIDIA driver, the CUDA libraries come too (3 GB). GPU=1 or GPU= overrides the choice.
GPU ?= $(if $(wildcard /proc/driver/nvidia/version),1)
LOCKS := requirements/$(STACK).lock $(if $(GPU),requirements/$(STACK)-gpu.lock)
PYTHONS_older := >=3.10,<3.12
PYTHONS_newer := >=3.11,<3.14
UV := .tools/uv/bin/uv
BIN := .venv/bin
COG = $(BIN)/cog -I . -P -p 'from scripts import reference' docs/commands.md docs/configuration.md
INSTALLED := .venv/installed-$(STACK)$(if $(GPU),-gpu)

# Google's libraries would otherwise look for a cloud metadata server.
export NO_GCE_CHECK := true
export TPU_SKIP_MDS_QUERY := 1

.PHONY: install demo test-fast test test-slow test-cluster lint docs bench lock

install: $(INSTALLED)

demo: install
	@$(BIN)/wgan demo

test-fast: install
	$(BIN)/pytest --fast -m "not slow" -n 2 2>&1

# One stream, so that the count comes last: TensorFlow logs to the other as it is imported.
test: install
	$(BIN)/pytest -m "not slow" -n 2 --dist loadfile --no-loadscope-reorder 2>&1

test-slow: install .tools/peers/installed .tools/jax/installed .tools/seaweedfs \
		.tools/fake-gcs-server .tools/kfp/installed .tools/prism/container .tools/tpu/installed \
		.tools/older/installed .tools/newer/installed .tools/prometheus
	$(BIN)/pytest -m slow -n 2 --dist loadfile 2>&1

test-cluster: install .tools/cluster/installed .tools/seaweedfs
	$(BIN)/python -m tests.cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(COG) --check --check-fail-msg='Run make docs.'
	$(BIN)/mkdocs build

# Rewrites the reference tables, and builds the site in build/site.
docs: install
	$(COG) -r
	$(BIN)/mkdocs build

# These variables name the photographs; docs/benchmarks.md says which.
bench: install .tools/peers/installed
	$(if $(and $(CIFAR),$(FLOWERS),$(HANDS),$(CELLS),$(BRAINS),$(XRAYS),$(PRODUCTS)),$(BIN)/python -m benchmarks.photos,@echo "Photographs need CIFAR=, FLOWERS=, HANDS=, CELLS=, BRAINS=, XRAYS= and PRODUCTS=.")
	$(BIN)/python -m benchmarks.scoring

lock: $(UV)
	for stack in older:3.10 newer:3.11; do \
		$(UV) pip compile --quiet --no-header --no-annotate --universal --python-version $${stack#*:} \
			requirements/common.in requirements/dev.in requirements/$${stack%:*}.in \
			--override requirements/overrides.in -o requirements/$${stack%:*}.lock || exit; \
		$(UV) pip compile --quiet --no-header --no-annotate --python-version 3.11 requirements/gpu.in \
			--constraint requirements/$${stack%:*}.lock | grep ^nvidia- \
			> requirements/$${stack%:*}-gpu.lock || exit; \
	done

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools/uv uv \
		|| { $(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv; }

# Compiled bytecode takes the import of TFX from over 30 s to about 10.
$(INSTALLED): $(LOCKS) setup.py | $(UV)
	$(UV) venv --quiet --allow-existing --python '$(PYTHONS_$(STACK))' .venv
	$(UV) pip sync --quiet --python .venv --compile-bytecode $(LOCKS)
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	rm -f .venv/installed-*
	touch $@

# Where one of these cannot be fetched, its tests read why in its log: only a refusal skips them.
LOG = .tools/$(word 2,$(subst /, ,$@)).log
LOGGED = > $(LOG) 2>&1 || tail $(LOG)

# The PyTorch libraries that the slow tests and `make bench` compare against.
.tools/peers/installed: requirements/peers.in | $(UV)
	($(UV) venv --allow-existing --python $(PYTHON) .tools/peers \
		&& $(UV) pip install --python .tools/peers --requirement $< && touch $@) $(LOGGED)

# For benchmarks.on_jax. JAX='jax[cuda12]' installs it for an NVIDIA GPU.
JAX ?= jax
.tools/jax/installed: trainer/tpu_check/compiler.lock | $(UV)
	($(UV) venv --allow-existing --python '$(PYTHONS_newer)' .tools/jax \
		&& $(UV) pip install --python .tools/jax --constraint $< '$(JAX)' && touch $@) $(LOGGED)

# A real S3 server. Without micromamba, the test looks for `weed` on the PATH.
.tools/seaweedfs: | $(UV)
	micromamba create --yes --prefix $(CURDIR)/$@ --channel conda-forge seaweedfs $(LOGGED)

# promtool, from Debian's package: its own from Debian 13, and Prometheus's before that.
.tools/prometheus: | $(UV)
	(cd "$$(mktemp -d)" && { apt-get download promtool || apt-get download prometheus; } \
		&& dpkg-deb --extract ./*.deb $(CURDIR)/$@) $(LOGGED)

# A Cloud Storage emulator that honours preconditions.
.tools/fake-gcs-server: | $(UV)
	GOBIN=$(CURDIR)/$@ CGO_ENABLED=0 go install github.com/fsouza/fake-gcs-server@v1.56.1 $(LOGGED)

# The newer stack's `kfp.local`, which runs conditions and retries.
.tools/kfp/installed: requirements/newer.lock | $(UV)
	($(UV) venv --allow-existing --python '$(PYTHONS_newer)' .tools/kfp \
		&& $(UV) pip install --python .tools/kfp --constraint $< kfp kfp-kubernetes \
		&& touch $@) $(LOGGED)

# Beam's own portable runner, and `container`, which its Python images have as /opt/apache/beam/boot.
BEAM := github.com/apache/beam/sdks/v2
.tools/prism/container: | $(UV)
	GOBIN=$(CURDIR)/$(@D) CGO_ENABLED=0 go install $(BEAM)/go/cmd/prism@v2.78.0 \
		$(BEAM)/python/container@v2.78.0 $(LOGGED)

# Each stack's TensorFlow with its CUDA libraries, and what the trainer needs. TFX is left out.
TRAINER := tf-keras pydantic safetensors huggingface-hub pillow psutil filelock scikit-learn uv \
	setuptools
.tools/older/installed .tools/newer/installed: .tools/%/installed: requirements/%-gpu.lock | $(UV)
	($(UV) venv --allow-existing --python '$(PYTHONS_$*)' .tools/$* \
		&& $(UV) pip install --python .tools/$* --constraint requirements/$*.lock --requirement $< \
			$(TRAINER) && touch $@) $(LOGGED)

# The older stack as a TPU's host has it, but without libtpu.
.tools/tpu/installed: requirements/older.lock | $(UV)
	($(UV) venv --allow-existing --python '$(PYTHONS_older)' .tools/tpu \
		&& sed 's/^tensorflow==/tensorflow-tpu==/' $< \
		| $(UV) pip install --python .tools/tpu --no-deps --requirement - && touch $@) $(LOGGED)

# Kubernetes' API server, MySQL, and Kubeflow Pipelines' backend with Argo's controller, unchanged.
KFP_REPOSITORY ?= https://github.com/kubeflow/pipelines
KFP_PROGRAMS := apiserver agent/persistence crd/controller/scheduledworkflow v2/cmd/driver v2/cmd/launcher-v2
ARGO := github.com/argoproj/argo-workflows/v4
.tools/cluster/servers: | $(UV)
	micromamba create --yes --prefix $(CURDIR)/$@ --channel conda-forge kubernetes-server=1.34.3 \
		kubernetes-client=1.34.3 etcd=3.4.16 mysql-server=9.6.0 $(LOGGED)

.tools/cluster/kfp:
	git clone --quiet --depth 1 --branch 2.17.0 $(KFP_REPOSITORY) $@

# Unoptimised, which halves the build. The tag lets Argo compile against KFP's newer Kubernetes.
.tools/cluster/installed: | .tools/cluster/servers .tools/cluster/kfp
	cd .tools/cluster/kfp && CGO_CFLAGS=-O0 go build -mod=mod -buildvcs=false -o ../bin/ \
		-tags kubernetes_protomessage_one_more_release -gcflags='all=-N -l -dwarf=false' \
		$(ARGO)/cmd/workflow-controller $(KFP_PROGRAMS:%=./backend/src/%) \
		&& cp -r --no-preserve=mode "$$(go list -m -f '{{.Dir}}' $(ARGO))/manifests/base/crds/minimal/." ../argo-crds
	touch $@
