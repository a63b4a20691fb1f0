"""A login flow that waits for askwhen's verdict. Copy `LoginGate` into your own service.

Try it beside a running daemon: python login_flow.py alice risky_login

Time-outs. With no verdict within `timeout_s`, because the daemon or the broker is down, the user is challenged and let
in only on a pass: an outage costs prompts, never a check. With no outcome within `timeout_s` of the answer, the
challenge alone decides. A challenge that is not completed blocks this login and tells the daemon nothing either way.

The account_takeover preset assumes that a failed challenge locks the intruder out. Make that true in `challenge`, by
ending the user's sessions and demanding a new password, or set `then: null` on the query.
"""

import argparse
import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import aiomqtt

Challenge = Callable[[str], Awaitable[bool | None]]  # passed, failed, or None if the user never completed it


class LoginGate:
    """One connection serves any number of logins at once. Keep `listen` running in a task."""

    def __init__(self, client: aiomqtt.Client, challenge: Challenge, timeout_s: float = 1.0) -> None:
        self._client, self._challenge, self._timeout_s = client, challenge, timeout_s
        self._waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def subscribe(self) -> None:
        await self._client.subscribe([("askwhen/verdict/account/+", 1), ("askwhen/outcome/account/+", 1)])

    async def listen(self) -> None:
        async for message in self._client.messages:
            reply = json.loads(message.payload)
            waiter = self._waiting.get(reply["id"])
            if waiter and not waiter.done():
                waiter.set_result(reply)

    async def admits(self, user: str, event: str) -> bool:
        """Call it once the password is right. `event` is login or risky_login."""
        attempt = str(uuid.uuid4())
        # In the payload, unlike in the topic, a user's name needs no escaping.
        observation = {"entity": user, event: 1, "id": attempt, "reply": True}
        verdict = await self._ask("askwhen/obs/account", [observation], attempt)
        if verdict is None:
            return await self._challenge(user) is True
        if verdict["query"] is None:
            # `held`: a challenge was wanted, but a limit held it back. That is no reason to let anyone in.
            return verdict["action"] == "allow" and not verdict.get("held")

        query_id = verdict["query"]["id"]
        passed = await self._challenge(user)
        answer = {"declined": True} if passed is None else {"answer": "pass" if passed else "fail"}
        outcome = await self._ask("askwhen/answer", {"id": query_id, **answer}, query_id)
        # After a failure the account may be deemed safe again, because this very login is refused.
        return passed is True and (outcome is None or outcome["action"] == "allow")

    async def _ask(self, topic: str, payload: object, reply_id: str) -> dict[str, Any] | None:
        """The reply with this id, or None if it does not come in time."""
        # Two logins of one user may be given the same open query.
        waiter = self._waiting.setdefault(reply_id, asyncio.get_running_loop().create_future())
        try:
            with suppress(TimeoutError, aiomqtt.MqttError):
                async with asyncio.timeout(self._timeout_s):
                    await self._client.publish(topic, json.dumps(payload), qos=1)
                    return await asyncio.shield(waiter)
            return None
        finally:
            self._waiting.pop(reply_id, None)


async def challenge_on_terminal(user: str) -> bool | None:
    typed = await asyncio.to_thread(input, f"MFA for {user}: did it pass? [y/n] ")
    return {"y": True, "n": False}.get(typed.strip().lower())


async def main() -> None:
    parser = argparse.ArgumentParser(description="Put one login to askwhen.")
    parser.add_argument("user")
    parser.add_argument("event", choices=["login", "risky_login"])
    parser.add_argument("--host", default="localhost")
    parser.add_argument("--port", type=int, default=1883)
    options = parser.parse_args()
    try:
        async with aiomqtt.Client(options.host, options.port) as client:
            gate = LoginGate(client, challenge_on_terminal)
            await gate.subscribe()
            listener = asyncio.create_task(gate.listen())
            print("allow" if await gate.admits(options.user, options.event) else "block")
            listener.cancel()
    except aiomqtt.MqttError as error:
        parser.exit(2, f"cannot reach the broker at {options.host}:{options.port}: {error}\n")


if __name__ == "__main__":
    asyncio.run(main())
