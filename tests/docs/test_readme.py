import re

from ruamel.yaml import YAML
from tests.support.daemon import running, until, watching, write_config
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def without_code(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


async def test_the_readmes_config_does_what_it_says(broker, tmp_path):
    text = re.search(r"```yaml\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]
    async with running(write_config(tmp_path, broker, YAML(typ="safe").load(text))), watching(broker) as bus:
        await bus.publish("askwhen/obs/room/den", {"motion": 1})
        request = await bus.wait_for("askwhen/query/room/den")
        await bus.publish("askwhen/answer", {"id": request["id"], "answer": "occupied"})
        assert (await bus.wait_for("askwhen/outcome/room/den"))["action"] == "heat"
        assert (await until(lambda: bus.all("askwhen/state/room/den")))[-1]["action"] == "heat"


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
