# Three targets: `newer` (the default) for CPUs, `tpu` on the older stack, and `worker` for Beam.
# docs/kubeflow.md has the commands.
# Layers go from what changes least to what changes most.
ARG NEWER_BASE=debian:13-slim
ARG TPU_BASE=debian:12-slim
# Of the release in requirements/newer.lock.
ARG BEAM_SDK=apache/beam_python3.13_sdk:2.78.0


FROM ${TPU_BASE} AS tpu
COPY docker/install-stack.sh requirements/older.lock /opt/build/
RUN sed -i 's/^tensorflow==/tensorflow-tpu==/' /opt/build/older.lock \
    && sh /opt/build/install-stack.sh /opt/build/older.lock
ENV PATH=/opt/venv/bin:$PATH HOME=/home/wgan HF_HOME=/home/wgan/.cache/huggingface
# tensorflow-tpu 2.16.2 asks for this libtpu, which Google publishes on an index of its own. It stays
# off Python's path, or every step would load it, and not only the one that has a TPU.
ARG LIBTPU="libtpu==2.16.0rc0 --find-links https://storage.googleapis.com/libtpu-tf-releases/index.html"
RUN uv pip install --no-cache --python /opt/venv --no-deps --target /opt/libtpu ${LIBTPU} \
    && ln -s "$(find /opt/libtpu -name libtpu.so)" /opt/libtpu.so && test -f /opt/libtpu.so
COPY . /opt/wgan
ARG EXTRACTOR=""
RUN sh /opt/wgan/docker/install-project.sh ${EXTRACTOR}
USER 1000:1000
WORKDIR /home/wgan
CMD ["wgan", "--help"]


FROM ${NEWER_BASE} AS newer
COPY docker/install-stack.sh requirements/newer.lock /opt/build/
RUN sh /opt/build/install-stack.sh /opt/build/newer.lock
ENV PATH=/opt/venv/bin:$PATH HOME=/home/wgan HF_HOME=/home/wgan/.cache/huggingface
# GKE mounts the GPU's driver there, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ARG CUDA=""
COPY requirements/newer-gpu.lock /opt/build/
RUN if [ -n "${CUDA}" ]; then uv pip install --no-cache --python /opt/venv --no-deps \
    --requirement /opt/build/newer-gpu.lock; fi
COPY . /opt/wgan
ARG EXTRACTOR=""
RUN sh /opt/wgan/docker/install-project.sh ${EXTRACTOR}
USER 1000:1000
WORKDIR /home/wgan
CMD ["wgan", "--help"]


FROM ${BEAM_SDK} AS beam
FROM newer AS worker
COPY --from=beam /opt/apache/beam/boot /opt/apache/beam/boot
# Or `boot` would make an environment of its own, which sees nothing in /opt/venv.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
CMD []


FROM newer
