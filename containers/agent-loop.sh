#!/bin/sh
# One agent: take a task, work on it with an empty head, save what did not land, and go round again.
set -eu
export SWARM_LOOP=$$
session=$HOME/.swarm

# Waits at the door, at no cost, until there is work. Then /workspace is on the branch's tip, with the claim in it.
swarm-step claim
while true; do
    (
        . "$session/environment"  # $SWARM_TASK, $SWARM_COMMAND, and a token for this session alone
        exec swarm-step run sh -c "$SWARM_COMMAND" < "$session/prompt"
    )
    swarm-step save claim  # ends leftover processes, pushes unlanded work to a rescue ref, and waits for more
done
