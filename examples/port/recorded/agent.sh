#!/bin/sh
# A scripted agent. It copies the recorded port of its file, and the second try if there is one and the first is refused.
set -eu
echo "This agent is scripted: it applies a recorded solution, and no model is involved."
name=$(basename "$SWARM_FILES" .sh)
mkdir -p new
for recording in "recorded/first/$name.py" "recorded/second/$name.py"; do
    cp "$recording" new/
    git add --all
    git commit --quiet --message "Port $name to Python"
    while :; do task done && exit || [ $? = 75 ] || break; done
done
