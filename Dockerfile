# Untried: this image has not been built or run.
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml requirements-dev.txt README.md ./
COPY config config
COPY kueue_appwrapper kueue_appwrapper
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint requirements-dev.txt .

FROM python:3.12-slim
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["python", "-m", "kueue_appwrapper"]
CMD ["run"]
