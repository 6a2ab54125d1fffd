"""A small plan, as a scripted planner writes it."""

import json

TASKS = [
    {"id": "hello", "description": "Say hello", "milestone": "first", "verify": "test -e hello", "passes": False},
    {"id": "world", "description": "Name the world", "milestone": "first", "verify": "test -e world"},
    {"id": "both", "description": "Join them", "milestone": "second", "verify": "test -e both"},
]
FIRST_PLAN = {
    "feature_list.json": json.dumps(TASKS, indent=1),
    "init.sh": "echo started\n",
    "checks/starts.sh": "sh init.sh\n",
    "swarm.plan.yaml": """
sandbox: {setup: touch ~/set-up, allow: [pypi.org]}
tests: [{name: checks, cases: checks/*.sh, run: "sh {case}"}]
protected: [checks/**]
smoke: sh init.sh
""",
}
