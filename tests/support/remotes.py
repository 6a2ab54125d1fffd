"""A remote with a colleague's clone, and agents whose edits a test writes out beforehand."""

from tests.support.team import shell, write

# A task's id names its script in $STAGE. A merge keeps both sides, and any other task gets the script `other`.
SCRIPTED = """
cat > "$STAGE/$SWARM_TASK.prompt"
[ -z "$SWARM_RESCUE" ] || git pull -q --no-edit origin $SWARM_RESCUE
case $SWARM_TASK in
merge-*) sh -c "$(grep -o 'git pull --no-rebase origin [0-9a-f]*' "$STAGE/$SWARM_TASK.prompt")"
    git diff --name-only --diff-filter=U | xargs sed -i '/^[<=>]\\{7\\}/d' ;;
*) if [ -e "$STAGE/$SWARM_TASK" ]; then . "$STAGE/$SWARM_TASK"; else . "$STAGE/other"; fi ;;
esac
git add -A; git commit -qm "Do $SWARM_TASK"; task done
"""


class Colleague:
    def __init__(self, team, url, options=()):
        self.folder, self._environment = team.root.with_name("colleague"), team.environment
        self._git = ["git", "-c", "user.name=Colleague", "-c", "user.email=colleague@example.invalid", *options]
        shell([*self._git, "clone", "-q", "-b", "main", str(url), str(self.folder)], team.root, team.environment)

    def git(self, *words):
        return shell([*self._git, *words], self.folder, self._environment).stdout.strip()

    def push(self, files, message="A colleague's change"):
        self.git("pull", "-q")
        write(self.folder, files)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        self.git("push", "-q")
        return self.git("rev-parse", "HEAD")


def with_origin(team):
    origin = team.root.with_name("origin.git")
    team.git("clone", "-q", "--bare", ".", str(origin))
    team.git("remote", "add", "origin", str(origin))
    team.git("fetch", "-q", "origin")
    return Colleague(team, origin)


def own_files_in(git, *revisions):
    """That any of these commits has ever touched."""
    paths = git("log", "-m", "--name-only", "--format=", *revisions).split()
    return {path for path in paths if path.startswith(("current_tasks", "agent_notes", "swarm.", "feature_list"))}
