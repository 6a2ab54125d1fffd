#!/bin/sh
# Readies a base image for agents: git, bash, a Python for swarm's tools, and a user. Installs only what is missing.
set -eu
uid=$1

find_python() {
    for name in /usr/bin/python3 /usr/local/bin/python3 python3.12 python3.11 python3; do
        if "$name" -c 'import json, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            "$name" -c 'import os, sys; print(os.path.realpath(sys.executable))'
            return
        fi
    done
    return 1
}

projects_python() { python3 -c 'import sys; print(sys.executable, sys.version)' 2>/dev/null || true; }

install() {
    if command -v apt-get >/dev/null; then
        apt-get update -qq &&
            DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-upgrade ca-certificates "$1"
    elif command -v apk >/dev/null; then
        apk add --no-cache ca-certificates "$1"
    elif manager=$(command -v dnf || command -v microdnf); then
        "$manager" install -y "$1"
    else
        echo "the image has no $1, and no apt-get, apk or dnf to install it with" >&2
        return 1
    fi
}

command -v git >/dev/null || install git
command -v bash >/dev/null || install bash || true  # Claude Code wants it, and others can do without

# Where the distribution's own is too old, a newer one goes beside it. swarm's tools never use its packages.
before=$(projects_python)
for package in python3 python3.12 python3.11; do
    find_python >/dev/null || install "$package" || true
done
python=$(find_python) || { echo "the image has no Python 3.10 or later, and none could be installed" >&2; exit 1; }
ln -s "$python" /opt/swarm/python
if [ -n "$before" ] && [ "$before" != "$(projects_python)" ]; then
    echo "a Python for swarm's tools would hide the project's. Put the project's first on PATH" >&2
    exit 1
fi

mkdir -p /workspace /home/agent /etc/profile.d
chown -R "$uid:$uid" /workspace /home/agent
grep -qs "^[^:]*:[^:]*:$uid:" /etc/passwd || echo "agent:x:$uid:$uid::/home/agent:/bin/sh" >> /etc/passwd
case $PATH in */root/*) chmod o+x /root ;; esac  # tools that were installed into root's home

# Agent CLIs run commands in login shells, and Debian's /etc/profile resets PATH.
# shellcheck disable=SC2016
echo 'PATH=${SWARM_PATH:-$PATH}' > /etc/profile.d/swarm.sh
