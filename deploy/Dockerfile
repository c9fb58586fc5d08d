# One image serves the scheduler, the workers and the job. Build it from the repository's root:
#   CUDA:  docker build -f deploy/Dockerfile -t distmarker:0.3.0-cuda .
#   CPU:   docker build -f deploy/Dockerfile -t distmarker:0.3.0 --build-arg TORCH_INDEX=... .
# torch's default Linux build brings its own CUDA libraries, so both images share one base.
# TORCH_INDEX is the index of another build, such as the CPU one in torch's install guide.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
ARG TORCH_INDEX=""
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/distmarker/bin:$PATH
RUN python -m venv /opt/distmarker \
 && pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} 'torch>=2.11'
COPY pyproject.toml README.md LICENSE /source/
COPY distmarker /source/distmarker
RUN pip install '/source[s3]' && distmarker --version

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /tmp distmarker
COPY --from=build /opt/distmarker /opt/distmarker
# GKE mounts the driver under /usr/local/nvidia.
ENV PATH=/opt/distmarker/bin:$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /tmp
CMD ["distmarker", "--help"]
