goal: A ledger that keeps its entries in PostgreSQL
agent:
  command: sh recorded/agent.sh  # Applies recorded solutions. No model is involved.
sandbox:
  dockerfile: {path: Dockerfile, target: test}
  setup: python3 -m pip install --quiet --disable-pip-version-check --target ~/packages -r requirements.txt
  allow: []
  env: {PIP_INDEX_URL: "http://127.0.0.2:8403/simple", PIP_TRUSTED_HOST: 127.0.0.2}
  credentials:
    - {url: "http://127.0.0.2:8403", username: team, secret_env: INDEX_PASSWORD}
tests:
  - name: ledger
    cases: tests/*.py
    run: python3 {case}
    jobs: 1
notify: cat >> agent_logs/notices.jsonl
