#!/bin/sh
# A scripted agent. It copies the recording of $SWARM_TASK, or its second try if the briefing has a NEEDS_WORK.
set -eu
echo "This agent is scripted: it applies a recorded solution, and no model is involved."
if grep -q NEEDS_WORK; then try=second message="Save what is packed"; else try=first message="Build $SWARM_TASK"; fi
mkdir -p features
cp "recorded/$SWARM_TASK/$try"/*.js features/
git add --all
git commit --quiet --message "$message"
until task done; [ $? != 75 ]; do :; done
