#!/bin/sh
# A scripted agent. It plays the recording of $SWARM_TASK; the tests, commits and landings are real.
#
# A recording is a folder beside this script. Its sub-folders are copied over the work tree:
#   solution/, edit.patch   the work; `message` is its commit message
#   resolution/             the files as they should be after a conflict
#   fix/                    the second try after a regression; `fix.message` is its commit message
#   half/, unsaved/         the work committed (with `half.message`) and not committed when the agent is killed
set -eu

recording="recorded/${SWARM_TASK:-}"

say() { printf '%s\n' "$*"; }
give_up() { say "Giving up: $*"; exit 1; }
recorded() { [ -e "$recording/$1" ]; }
copy() { cp -R "$recording/$1/." .; }
run_tests() { harness "tests/programs/$SWARM_TASK.*" || give_up "the task's own programs fail."; }

commit() {
    git add --all
    git diff --cached --quiet || git commit --quiet --file "$recording/$1"
}

resume() {
    say "An earlier session left work in $SWARM_RESCUE. Merging it."
    git fetch --quiet origin "$SWARM_RESCUE"
    git merge --no-edit FETCH_HEAD || resolve
}

die_halfway() {
    copy half
    commit half.message
    copy unsaved
    say "Half the work is committed and more is unsaved. As scripted, this agent is now killed."
    kill -9 "$SWARM_LOOP" $$
}

edit() {
    if git apply --reverse --check "$recording/edit.patch" 2>/dev/null; then
        say "The edit is already here."
    elif ! git apply "$recording/edit.patch" 2>/dev/null; then
        say "Another task changed the same line before this one began. Keeping both changes."
        copy resolution
    fi
}

resolve() {
    recorded resolution || give_up "no resolution is recorded."
    say "Resolving the conflict by keeping both changes."
    copy resolution
    git add --all
    git commit --quiet --no-edit
}

# The branch, or the queued work that the refusal names.
what_to_pull() { say "$verdict" | sed -n 's/.*git pull --no-rebase origin \([^`]*\)`.*/\1/p'; }

fix() {
    recorded fix || give_up "no fix is recorded."
    say "The gate sent the work back. Applying the recorded fix."
    copy fix
    run_tests
    commit fix.message
}

# Ask to land, and wait for the verdict however long the queue is.
land() {
    while :; do
        status=0
        verdict=$(task done 2>&1) || status=$?
        say "$verdict"
        [ "$status" -eq 75 ] || return "$status"
    done
}

say "This agent is scripted: it applies a recorded solution, and no model is involved."
cat >/dev/null # The prompt is for models.
recorded message || give_up "there is no recording of the task '${SWARM_TASK:-}'."

if [ -n "${SWARM_RESCUE:-}" ]; then
    resume
elif recorded half; then
    die_halfway
fi

say "$SWARM_TASK: $(head -n 1 "$recording/message")"
if recorded solution; then copy solution; fi
if recorded edit.patch; then edit; fi
run_tests
commit message
land && exit

case $verdict in
    *"CONFLICT "*) git pull --quiet --no-rebase --no-edit origin "$(what_to_pull)" || resolve; run_tests ;;
    *"ERROR "*) fix ;;
    *) give_up "the landing was refused." ;;
esac
land
