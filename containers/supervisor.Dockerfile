# The supervisor's image, for a cluster. `swarm cluster prepare` builds it, and supplies the swarm that it is as lib/.
ARG BASE
FROM ${BASE}
USER 0
RUN command -v git || (apt-get update -qq && apt-get install -qq --no-install-recommends git ca-certificates)
COPY requirements.txt /opt/swarm/
RUN PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet --no-cache-dir --requirement /opt/swarm/requirements.txt
COPY lib/ /opt/swarm/lib/
RUN echo /opt/swarm/lib > "$(python3 -c 'import site; print(site.getsitepackages()[0])')/swarm.pth" \
    && python3 -m compileall -q -x /files/ /opt/swarm/lib \
    && echo swarm:x:1000:1000::/data/home:/bin/sh >> /etc/passwd
ENV HOME=/data/home SWARM_HIDDEN_FOLDER=/data/hidden LANG=C.UTF-8
USER 1000
