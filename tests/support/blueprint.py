"""Renders the phone blueprint's templates with Jinja, as a stand-in for Home Assistant."""

import ast
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from ruamel.yaml import YAML

PATH = Path(__file__).parents[2] / "deploy/home-assistant/phone_prompt.yaml"
INPUTS = {"phone": "phone-1", "responder": "resident", "prefix": "askwhen"}

_jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
_jinja.globals["now"] = lambda: datetime.now(UTC)
_jinja.globals["as_timestamp"] = lambda time: datetime.fromisoformat(str(time)).timestamp()
_jinja.filters["timestamp_custom"] = lambda seconds, shape: datetime.fromtimestamp(seconds, UTC).strftime(shape)


def load():
    yaml = YAML(typ="rt")
    return _with_inputs(yaml.load(PATH))


def _with_inputs(node):
    if str(getattr(node, "tag", "")) == "!input":
        return INPUTS[node.value]
    if isinstance(node, dict):
        return {key: _with_inputs(value) for key, value in node.items()}
    return [_with_inputs(item) for item in node] if isinstance(node, list) else node


def render(node, variables):
    """Like Home Assistant, takes a result that reads as a list, a number or a flag for that."""
    if isinstance(node, dict):
        return {key: render(value, variables) for key, value in node.items()}
    if not isinstance(node, str):
        return node
    text = _jinja.from_string(node).render(variables).strip()
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, list | int) else text


def steps_for(trigger):
    """The rendered steps that the automation takes for a trigger."""
    blueprint = load()
    variables = blueprint["variables"] | {"trigger": trigger}
    for option in blueprint["actions"][0]["choose"]:
        if render(option["conditions"], variables) is True:
            return [render(step, variables) for step in option["sequence"]]
    return []


def buttons_for(request):
    (step,) = steps_for({"id": "query", "payload_json": request})
    return {button["title"]: button["action"] for button in step["data"]["actions"]}


def tap(action):
    return steps_for({"id": "tap", "event": {"data": {"action": action}}})
