# It needs Python 3.11 or later as `python`, and the `env` of GNU coreutils 8.31 or later.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml requirements-dev.txt README.md ./
COPY config config
COPY kueue_appwrapper kueue_appwrapper
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint requirements-dev.txt .

FROM ${BASE_IMAGE}
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# The kernel drops a signal that PID 1 has no handler for, but keeps a blocked one. So a SIGTERM
# that comes while Python is starting waits for our handler.
ENTRYPOINT ["env", "--block-signal=TERM", "python", "-m", "kueue_appwrapper"]
CMD ["run"]
