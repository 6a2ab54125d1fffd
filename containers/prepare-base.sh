#!/bin/sh
# Readies a base image for agents: git, a Python for swarm's tools, and a user. Installs only what is missing.
set -eu
uid=$1

find_python() {
    for candidate in /usr/bin/python3 /usr/local/bin/python3 $(command -v python3.12 python3); do
        if "$candidate" -c 'import json, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            "$candidate" -c 'import os, sys; print(os.path.realpath(sys.executable))'
            return
        fi
    done
    return 1
}

install() {
    if command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ca-certificates "$1"
    elif command -v apk >/dev/null; then
        apk add --no-cache ca-certificates "$1"
    elif command -v dnf >/dev/null; then
        dnf install -q -y "$1"
    else
        echo "the image has no $1, and no apt-get, apk or dnf to install it with" >&2
        exit 1
    fi
}

command -v git >/dev/null || install git
find_python >/dev/null || install python3
python=$(find_python) || { echo "the image's Python is older than 3.10" >&2; exit 1; }
ln -s "$python" /opt/swarm/python

mkdir -p /workspace /home/agent /etc/profile.d
chown -R "$uid:$uid" /workspace /home/agent
grep -qs "^[^:]*:[^:]*:$uid:" /etc/passwd || echo "agent:x:$uid:$uid::/home/agent:/bin/sh" >> /etc/passwd

# Agent CLIs run commands in login shells, and Debian's /etc/profile resets PATH.
# shellcheck disable=SC2016
echo 'PATH=${SWARM_PATH:-$PATH}' > /etc/profile.d/swarm.sh
