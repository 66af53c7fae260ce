# The server's image. See docs/deployment.md.
#
#   docker build -t tensorwire:cuda12 .
#   docker build -t tensorwire:cpu --build-arg EXTRA=server .
#
# BASE_IMAGE is any image that has Python 3.11+, or whose apt has it. It needs no CUDA: the
# libraries are NVIDIA's wheels, and the container runtime brings the driver.
ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS build
ARG DEBIAN_FRONTEND=noninteractive
RUN python3 -c 'import ensurepip' 2>/dev/null \
    || (apt-get update && apt-get install -y --no-install-recommends python3-venv ca-certificates)
RUN python3 -m venv /opt/tensorwire
ENV PATH=/opt/tensorwire/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# The gigabytes come before the sources, so that a change to those does not fetch them again.
# constraints.txt pins CUDA 13. For 12 the toolkit's pin is replaced, and it pins NVIDIA's wheels.
ARG EXTRA=cuda12
COPY constraints.txt ./
RUN if [ "$EXTRA" = cuda12 ]; then \
        sed -i -E 's/^cuda-toolkit==.*/cuda-toolkit==12.9.1/; /^nvidia-/d' constraints.txt; \
    fi \
    && case "$EXTRA" in \
        server) ;; \
        cuda12 | cuda13) pip install -c constraints.txt \
            "cupy-${EXTRA}x[ctk]==$(sed -n 's/^cupy-.*==//p' constraints.txt)" ;; \
        *) echo "EXTRA is cuda12, cuda13, or server for the CPU; not '$EXTRA'" >&2; exit 1 ;; \
    esac
COPY pyproject.toml README.md ./
COPY protos protos
COPY client client
COPY server server
# A checkout made under a strict umask would give files that only root can read.
RUN chmod -R a+rX . && pip install -c constraints.txt ".[$EXTRA]" && pip uninstall -y pip setuptools

FROM ${BASE_IMAGE}
ARG DEBIAN_FRONTEND=noninteractive
RUN command -v python3 \
    || (apt-get update && apt-get install -y --no-install-recommends python3 \
        && apt-get clean && rm -rf /var/lib/apt/lists/*)
RUN echo 'tensorwire:x:10001:10001::/cache:/usr/sbin/nologin' >> /etc/passwd \
    && echo 'tensorwire:x:10001:' >> /etc/group \
    && install -d -o 10001 -g 10001 /cache /data
COPY --from=build /opt/tensorwire /opt/tensorwire

# All that is written goes to the two volumes; CuPy compiles in a temporary folder.
ENV PATH=/opt/tensorwire/bin:$PATH \
    CUPY_CACHE_DIR=/cache/cupy \
    CUDA_CACHE_PATH=/cache/cuda \
    TMPDIR=/cache \
    TENSORWIRE_DATA_DIR=/data
VOLUME ["/cache", "/data"]

# Some Kubernetes device plugins mount the driver under /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

# On this address the server starts only with TLS and authentication, or with --insecure.
ENV TENSORWIRE_LISTEN=0.0.0.0:50051 TENSORWIRE_HEALTH_LISTEN=127.0.0.1:50052
EXPOSE 50051

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001

# Without the environment, where the client would take the server's TENSORWIRE_TLS_CERT for its own.
# The timeout is long because a few of NumPy's routines keep health waiting.
HEALTHCHECK --interval=15s --timeout=70s --start-period=2m --retries=3 \
    CMD env -i /opt/tensorwire/bin/tensorwire health --timeout 60 --address "$TENSORWIRE_HEALTH_LISTEN"
STOPSIGNAL SIGTERM
ENTRYPOINT ["tensorwire-server"]
