"""The scripted stand-in for a model, for any agent: it asks for its commands with whatever tool the agent offers."""

import json

from tests.support.standin import Handler, StandIn, _messages, _responses

ENDED = "The script has ended."
SHELLS = ("Bash", "bash", "terminal")
_AIDERS_RESULT = "The command exited with status"  # it has no tools, and suggests commands in its text
_MINIS_END = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"  # it must always call a tool
_RESULTS = ('"type": "tool_result"', '"type": "function_call_output"', '"role": "tool"', _AIDERS_RESULT)
_CHAT_USAGE = {"prompt_tokens": 1400, "completion_tokens": 20, "total_tokens": 1420}


class AgentStandIn(StandIn):
    def __init__(self):
        super().__init__(handler=AgentHandler)


class AgentHandler(Handler):
    def _events(self, body):
        self._request = request = json.loads(body)
        history = json.dumps(request.get("messages") or request.get("input"))
        step, commands = sum(map(history.count, _RESULTS)), self.server.choose(body)
        command = commands[step] if step < len(commands) else _MINIS_END if _MINIS_END in history else None
        tools = [tool.get("function", tool).get("name") for tool in request.get("tools") or ()]
        tool, text = next((name for name in SHELLS if name in tools), None), ENDED
        if command and not tool and "SEARCH/REPLACE" in body:
            text = command if "<<<<<<< SEARCH" in command else f"```bash\n{command}\n```\n"
        call = (tool, {"command": command}) if command and tool else None
        if call and tool == "terminal":
            call[1]["security_risk"] = "LOW"
        name = f"{len(self.server.requests)}_{step}"  # a cancelled step is asked for again
        if "/chat/" in self.path:
            return _chat_chunks(request["model"], name, call, text)
        if not self._is_anthropic:
            return _responses(request["model"], name, command)
        events = _messages(request["model"], name, call)
        if not call:
            events[2]["delta"]["text"] = text
        return events

    def _stream(self, events, mishap):
        if self._request.get("stream"):
            return super()._stream(events, mishap)
        whole = _whole_message(events) if self._is_anthropic else _whole_completion(events)
        return self._answer(200, "application/json", json.dumps(whole))


def _chat_chunks(model, name, call, text):
    message = {"role": "assistant", "content": None if call else text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]
    chunk = {"id": f"chatcmpl-{name}", "object": "chat.completion.chunk", "created": 1, "model": model}
    return [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]},
        chunk | {"choices": [], "usage": _CHAT_USAGE},
    ]


def _whole_completion(chunks):
    choice = {"index": 0, "message": chunks[0]["choices"][0]["delta"]}
    choice["finish_reason"] = chunks[1]["choices"][0]["finish_reason"]
    return chunks[2] | {"object": "chat.completion", "choices": [choice]}


def _whole_message(events):
    message, block, delta, end = events[0]["message"], events[1]["content_block"], events[2]["delta"], events[4]
    block |= {"text": delta["text"]} if "text" in delta else {"input": json.loads(delta["partial_json"])}
    return message | end["delta"] | {"content": [block], "usage": message["usage"] | end["usage"]}
