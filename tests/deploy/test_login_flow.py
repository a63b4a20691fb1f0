import asyncio
from contextlib import asynccontextmanager

import aiomqtt
from deploy.examples.login_flow import LoginGate
from tests.support.daemon import PATIENCE_S, running, write_config


@asynccontextmanager
async def gate(broker, results, timeout_s=PATIENCE_S):
    """Yields the gate and the users it has challenged. `results` is how each user's challenge ends."""
    challenged = []

    async def challenge(user):
        challenged.append(user)
        return results[user]

    async with aiomqtt.Client("127.0.0.1", broker.port) as client:
        login = LoginGate(client, challenge, timeout_s)
        await login.subscribe()
        listener = asyncio.create_task(login.listen())
        try:
            yield login, challenged
        finally:
            listener.cancel()


async def test_only_risky_logins_are_challenged_and_a_spent_limit_lets_nobody_in(broker, tmp_path):
    results = {"a/b+#": True, "intruder": False, "walked away": None}
    model = {"preset": "account_takeover", "queries": {"mfa": {"responder": "mfa"}}}
    config = write_config(tmp_path, broker, {"models": {"account": model}, "responders": {"mfa": {"per_day": 3}}})
    async with running(config) as daemon, gate(broker, results) as (login, challenged):
        assert await login.admits("calm", "login")
        assert [await login.admits(user, "risky_login") for user in results] == [True, False, False]
        assert not await login.admits("fourth", "risky_login")
        assert challenged == list(results)
        for user in results:
            assert (await daemon.entity("account", user))["open_queries"] == []


async def test_with_no_daemon_everyone_is_challenged(broker):
    results = {"owner": True, "intruder": False}
    async with gate(broker, results, timeout_s=0.05) as (login, challenged):
        assert [await login.admits(user, "login") for user in results] == [True, False]
        assert challenged == list(results)
