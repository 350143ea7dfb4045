# From the repository's root:
#   docker build -f deploy/Dockerfile -t tocsin:0.1.0 .
#   docker build -f deploy/Dockerfile -t tocsin:0.1.0-cuda --build-arg DEVICE=cuda .

# The version in .python-version.
FROM python:3.14-slim-trixie
ARG DEVICE=cpu
WORKDIR /src
# Torch's wheels include the CUDA libraries, so both images have the same base.
# No compiler is needed: on ARM, where faust-streaming has no wheel, it installs as pure Python.
RUN --mount=type=bind,target=/src,rw \
    case "$DEVICE" in \
      cpu) extras=surge ;; \
      cuda) extras=surge,train ;; \
      *) echo "DEVICE must be cpu or cuda, got $DEVICE" >&2; exit 1 ;; \
    esac \
    && python -m venv /opt/tocsin \
    && /opt/tocsin/bin/pip install --no-cache-dir --constraint constraints.txt ".[$extras]"
RUN useradd --uid 10001 --no-create-home --home-dir /tmp tocsin
ENV PATH="/opt/tocsin/bin:$PATH" \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["tocsin"]
CMD ["--help"]
