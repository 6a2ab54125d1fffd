"""A scripted agent's call of the gateway."""

import json

REQUEST = """python3 - <<'END'
import http.client, os
door = http.client.HTTPConnection(os.environ["SWARM_DOOR"].removeprefix("http://"))
door.request({method!r}, {path!r}, {body!r}, {{"x-api-key": os.environ["SWARM_TOKEN"]}})
answer = door.getresponse()
print(answer.status, answer.read().decode())
END"""


def model_call(agent, path="/model/v1/messages", model="claude-sonnet-4-5"):
    return agent.run(REQUEST.format(method="POST", path=path, body=json.dumps({"model": model, "messages": []})))
