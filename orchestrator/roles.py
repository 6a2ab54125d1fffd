"""The names of the roles that swarm itself knows."""

WORKER = "worker"
STRONGER = "stronger"  # a worker, for tasks that others have failed at
PLANNER = "planner"
EVALUATOR = "evaluator"
JUDGE = "judge"

REVIEWERS = (EVALUATOR, JUDGE)  # they start on an empty disk, cannot push, and are shown no agent's word
BUILT_IN_ROLES = (WORKER, STRONGER, PLANNER, *REVIEWERS)
SHIPPED_ROLES = ("duplicates", "performance", "design", "docs")  # standing roles that come with a prompt
