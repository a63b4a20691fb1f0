"""The console in headless Chromium."""

import pytest
from tests.support.daemon import PATIENCE_S, running, until, watching, write_config
from tests.support.models import login_site
from tests.support.tools import need

playwright = pytest.importorskip("playwright.async_api")
expect = playwright.expect
HOSTILE = ["<script>", '<img src=x onerror="alert(1)">', "..", "a/b?c#d&e=%2F +", "constructor"]


@pytest.fixture
async def page():
    """Fails the test on a script error, a breach of the content policy, a dialog or a request to another host."""
    program, problems = need("chromium"), []
    expect.set_options(timeout=PATIENCE_S * 1000)
    async with playwright.async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=program)
        page = await browser.new_page(viewport={"width": 360, "height": 740})
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        yield page
        await browser.close()
    assert problems == []


async def test_an_answer_changes_the_belief_and_names_stay_text(page, broker, tmp_path):
    config = write_config(tmp_path, broker, login_site({"expires": "1h"}, clock="data"))
    async with running(config) as http, watching(broker) as bus:
        await page.goto(f"http://127.0.0.1:{http.port}/#token={http.token}")
        await expect(page.get_by_text("Nothing to ask")).to_be_visible()
        assert http.token not in page.url
        readings = [{"entity": name, "risk": "high", "time": "2026-01-05T10:00:00Z"} for name in HOSTILE]
        await bus.publish("askwhen/obs/login", readings)
        await expect(page.locator(".query")).to_have_count(len(HOSTILE))
        assert sorted(await page.locator(".query .name").all_text_contents()) == sorted(HOSTILE)
        assert await page.locator("main script, main img").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth") == 360

        for name in HOSTILE[::-1]:
            await page.get_by_role("link", name="Queries").click()
            await page.get_by_role("link", name=name, exact=True).click()
            await expect(page.locator(".standing")).to_contain_text("compromised 29%")
            await expect(page.locator("h1 bdi")).to_have_text(name)

        # Three steps on, the person reports what they see now.
        await bus.publish("askwhen/obs/login/other", {"risk": "low", "time": "2026-01-05T10:03:00Z"})
        await http.observed("login", "other", 1)
        await page.get_by_role("button", name="fail").click()
        await expect(page.locator(".query")).to_have_count(0)
        belief = (await http.entity("login", "<script>"))["belief"]["compromised"]
        assert belief > 0.9
        await expect(page.locator(".standing")).to_contain_text(f"compromised {belief:.0%}")
        await expect(page.locator(".history")).to_contain_text("answered mfa: fail")
        await expect(page.locator(".lane .answered")).to_have_count(1)
        window = (await http.call("GET", "/api/windows/login/<script>"))[1]
        assert [step["answers"] for step in window] == [{}, {}, {}, {"mfa": "fail"}]

        await page.get_by_role("link", name="Entities").click()
        await expect(page.locator(".entities .name").first).to_have_text("<script>")
        await page.get_by_label("Search names").press_sequentially("OTH")
        await expect(page.locator(".entities .name")).to_have_text(["other"])
        await expect(page.get_by_label("Search names")).to_be_focused()
    await expect(page.locator(".status")).to_have_text("no connection")


async def test_a_silence_needs_the_token_and_a_failed_gateway_is_shown(page, broker, tmp_path):
    source = {"topic": "zigbee2mqtt/den", "format": "zigbee2mqtt", "model": "login", "entity": "ada"}
    config = write_config(tmp_path, broker, login_site(sources=[source | {"sensors": {"risk": "risk"}}]))
    async with running(config) as http, watching(broker) as bus:
        await page.goto(f"http://127.0.0.1:{http.port}/#page=silences")
        await page.get_by_label("Reason").fill("<b>drill</b>")
        await page.get_by_label("Your name").fill("ops")
        await page.get_by_role("button", name="Start silence").click()
        await page.get_by_label("Token", exact=True).fill("a wrong one")
        await page.get_by_role("button", name="Use token").click()
        await expect(page.get_by_role("status")).to_have_text("The daemon refused that token.")
        assert (await http.call("GET", "/api/silences"))[1] == []
        await page.get_by_label("Token", exact=True).fill(http.token)
        await page.get_by_role("button", name="Use token").click()
        await expect(page.locator(".rows")).to_contain_text("<b>drill</b> · ops")
        await page.get_by_role("button", name="End", exact=True).click()
        await expect(page.get_by_text("No silences")).to_be_visible()

        await page.get_by_role("link", name="Sensors").click()
        await bus.publish("zigbee2mqtt/den", {"risk": "low"})
        await bus.publish("zigbee2mqtt/bridge/state", {"state": "offline"})
        await expect(page.locator(".alarm code")).to_have_text(["zigbee2mqtt/bridge/state"])

        await page.set_extra_http_headers({"X-Forwarded-For": "192.0.2.1"})
        await page.get_by_role("button", name="Forget token").click()
        await expect(page.locator("main")).to_have_text("This daemon needs its tokenEnter token")


async def test_a_card_that_moves_under_a_finger_takes_no_tap_at_once(page, broker, tmp_path):
    config = write_config(tmp_path, broker, login_site({"expires": "1h"}))
    async with running(config) as http, watching(broker) as bus:
        await bus.publish("askwhen/obs/login", [{"entity": name, "risk": "high"} for name in ("a", "b")])
        await page.clock.install()
        await page.goto(f"http://127.0.0.1:{http.port}/#token={http.token}")
        await expect(page.locator(".query")).to_have_count(2)
        await page.clock.pause_at(await page.evaluate("Date.now() / 1000 + 60"))
        await page.get_by_role("button", name="Decline").first.click()
        await until(lambda: bus.all("askwhen/outcome/"))
        await expect(page.locator(".query")).to_have_count(1)
        await expect(page.get_by_role("button", name="Decline")).to_be_disabled()
        await page.clock.resume()
        await expect(page.get_by_role("button", name="Decline")).to_be_enabled()
