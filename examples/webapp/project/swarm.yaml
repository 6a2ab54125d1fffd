goal: A packing list in the browser, as SPEC.md describes it

agents: 2
agent:
  cli: command
  command: sh recorded/agent.sh  # Applies recorded solutions. No model is involved.
evaluator:
  when: task
  command: /usr/bin/python3 recorded/evaluate.py  # Follows the steps by script, in real Chromium.

tests:
  - name: server
    run: python3 check_server.py
protected: [browser.py, check_server.py]
budget: {hours: 1, sessions: 20}
