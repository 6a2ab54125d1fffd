goal: An interpreter for Wisp, as SPEC.md defines it, that passes every program under tests/programs/

agents: 16
agent:
  cli: command
  command: sh recorded/agent.sh  # Applies recorded solutions. No model is involved.

tests:
  - name: programs
    cases: tests/programs/*.wisp
    # -S and -E skip site packages and PYTHON* variables, for a quick start. Errors are part of the expected output.
    run: ${SWARM_PYTHON:-python3} -SE run.py {case} 2>&1 || echo "exit $?"
    expect: "{case}.expected"

protected: ["tests/**", SPEC.md]
budget: {hours: 1, sessions: 200}
