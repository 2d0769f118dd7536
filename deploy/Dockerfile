# Build from the project's root: docker build -f deploy/Dockerfile -t daskclust:0.1.0 .
FROM python:3.11.13-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY daskclust daskclust
RUN python -m venv /opt/daskclust && /opt/daskclust/bin/pip install --no-cache-dir -c constraints.txt '.[s3,delta,iceberg]'

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/daskclust /opt/daskclust
# Everything written at run time goes under /tmp, so the root may be read-only.
ENV PATH=/opt/daskclust/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["daskclust"]
