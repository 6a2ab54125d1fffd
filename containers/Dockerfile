# The sandbox image. swarm builds it by itself, and supplies cli/, tools/, skeleton/ and disk/ as the context.
ARG BASE=scratch

# With no `sandbox.image`: almost empty, so that it needs no registry. The host's /usr is mounted read-only.
FROM scratch AS built-in
ARG UID
COPY skeleton/ /
COPY --chown=${UID}:${UID} disk/ /
COPY cli/ /opt/swarm/cli/
COPY tools/ /opt/swarm/tools/
ENV LANG=C.UTF-8

# With one: the user's base, plus whatever it lacks of git and Python.
FROM ${BASE} AS layered
ARG UID
USER 0
COPY prepare-base.sh /opt/swarm/
RUN sh /opt/swarm/prepare-base.sh "${UID}"
COPY cli/ /opt/swarm/cli/
COPY tools/ /opt/swarm/tools/
RUN /opt/swarm/python -I -m compileall -q /opt/swarm/tools/lib
# Only the home and the workspace outlive a container, so downloads belong there.
ENV CARGO_HOME=/home/agent/.cargo GOPATH=/home/agent/go
