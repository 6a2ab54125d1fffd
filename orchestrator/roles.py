"""The names of the roles that swarm itself knows."""

WORKER = "worker"
STRONGER = "stronger"  # a worker, for tasks that others have failed at
PLANNER = "planner"
EVALUATOR = "evaluator"
JUDGE = "judge"
# With a space, these two cannot be the name of a role of the user's.
CODE_REVIEWER = "code reviewer"
PERSON = "the user"  # in a session of `swarm take`

REVIEWERS = (EVALUATOR, JUDGE, CODE_REVIEWER)  # they start on an empty disk, cannot push, and see no agent's word
BUILT_IN_ROLES = (WORKER, STRONGER, PLANNER, *REVIEWERS)
SHIPPED_ROLES = ("duplicates", "performance", "design", "docs")  # standing roles that come with a prompt
