ARG BASE=python:3.12-slim
FROM ${BASE} AS base
RUN command -v psql || (apt-get update && apt-get install -y --no-install-recommends postgresql-client)

FROM base AS test
ENV PYTHONPATH=/workspace:/home/agent/packages PGHOST=127.0.0.1 PGUSER=postgres

FROM base AS release
COPY ledger/ /app/ledger/
