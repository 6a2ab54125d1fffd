goal: Port the filters in old/ from shell to Python, so that each behaves exactly as before

each:
  - files: old/*.sh
    description: Port {path} to new/{stem}.py, with the standard library alone. It reads standard input.
    verify: harness cases/{stem}

tests:
  - name: parity
    cases: cases/*/*.txt
    stdin: true
    run: python3 "new/$(basename {dir}).py"
    expect:
      oracle: sh "old/$(basename {dir}).sh"  # The old program says what is right, so no expected output is written.
protected: [old/, cases/]

agents: 4
agent:
  cli: command
  command: sh recorded/agent.sh  # Applies recorded solutions. No model is involved.
budget: {hours: 1, sessions: 20}
