#!/bin/sh
# A scripted agent. It copies the recording of $SWARM_TASK, and tests it against its own database.
set -eu
echo "This agent is scripted: it applies a recorded solution, and no model is involved."
cp "recorded/$SWARM_TASK.py" ledger/
harness "tests/$SWARM_TASK.py"
git add --all
git commit --quiet --message "Add $SWARM_TASK"
until task done; [ $? != 75 ]; do :; done
