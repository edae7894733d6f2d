# Two targets: `newer` (the default) for CPUs, and `tpu`, on the older stack. docs/kubeflow.md has
# the commands. Layers go from what changes least to what changes most.
ARG NEWER_BASE=debian:13-slim
ARG TPU_BASE=debian:12-slim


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
