"""Damaged, newer and busy state; backups; erasure."""

import json
import re
import shutil
import sqlite3
import stat
from contextlib import closing
from random import Random

import pytest
from tests.support.bench import Bench
from tests.support.models import login_site

from askwhen.cli.main import main
from askwhen.engine.events import Answer, Erase, Silence
from askwhen.errors import InputError
from askwhen.service.pipeline import Work
from askwhen.service.views import audit_view
from askwhen.store.database import open_read_only
from askwhen.store.recovery import read_page
from askwhen_sim.faults_state import Snapshot

SITE = login_site({"per_hour": 3})


@pytest.fixture
def site(start):
    site = start(SITE)
    site.observe_many(ada={"risk": "high", "id": 1}, bob={"risk": "low"})
    site.command(Silence("drill", "eve", "a drill", site.now + 3600, "login", "bob"))
    return site


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "askwhen.yaml"
    path.write_text(json.dumps(SITE))
    return str(path)


def as_left_by_a_kill(folder):
    return shutil.copytree(folder / "state", folder / "killed/state").parent


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "overwritten": lambda path: path.write_bytes(Random(0).randbytes(path.stat().st_size)),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_is_refused_with_instructions_and_left_as_it_is(site, tmp_path, damage):
    site.close()
    DAMAGE[damage](tmp_path / "state/state.db")
    files = {path: path.read_bytes() for path in (tmp_path / "state").iterdir()}
    with pytest.raises(InputError, match=r"damaged.*askwhen backup"):
        Bench(tmp_path, SITE)
    assert {path: path.read_bytes() for path in (tmp_path / "state").iterdir()} == files


@pytest.mark.parametrize("damage", DAMAGE)
def test_commits_that_went_with_a_damaged_log_are_missed(site, tmp_path, damage):
    killed = as_left_by_a_kill(tmp_path)
    DAMAGE[damage](killed / "state/state.db-wal")
    for _ in range(2):
        with pytest.raises(InputError, match=r"last \d+ commits are missing.*delete .*commits"):
            Bench(killed, SITE)
    (killed / "state/commits").unlink()
    Bench(killed, SITE).close()


def test_a_flipped_bit_is_refused_or_changes_nothing(site, tmp_path):
    site.close()
    path, random, refused = tmp_path / "state/state.db", Random(0), 0
    whole, expected = path.read_bytes(), Snapshot(site.engine)
    for place in random.sample([place for place, byte in enumerate(whole) if byte], 300):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << random.randrange(8)]) + whole[place + 1 :])
        try:
            found = Bench(tmp_path, SITE)
        except InputError:
            refused += 1
        else:
            found.close()
            assert expected.differences(Snapshot(found.engine)) == [], place
    assert refused > 200


def test_newer_state_is_refused(site, tmp_path):
    site.pipeline.store.database.connection.execute("PRAGMA user_version = 2")
    site.close()
    with pytest.raises(InputError, match=r"newer askwhen.*Upgrade"):
        Bench(tmp_path, SITE)


def test_a_second_process_on_the_same_state_is_refused(site, tmp_path):
    with pytest.raises(InputError, match="another askwhen process"):
        Bench(tmp_path, SITE)
    site.observe("bob", risk="low")
    site.restart()
    assert site.entity("bob")["observations"] == 2


def test_a_backup_taken_while_it_runs_is_private_and_restores_everything(site, config, tmp_path):
    copy, expected = tmp_path / "elsewhere/state", Snapshot(site.engine)
    copy.parent.mkdir()
    assert main(["backup", config, str(copy)]) == 0
    site.observe("later", risk="low")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (copy, *copy.iterdir())] == [0o700, 0o600]
    with closing(Bench(copy.parent, SITE)) as restored:
        assert expected.differences(Snapshot(restored.engine)) == []
        restored.observe("ada", risk="high", id=1)
        assert restored.rejected == ["duplicate"]


def test_a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails(site, config, tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert main(["backup", config, str(tmp_path / "taken")]) == main(["backup", config, str(tmp_path / "state")]) == 2
    assert (tmp_path / "taken").read_text() == "mine" and "overwrites nothing" in capsys.readouterr().err
    site.pipeline.store.database.connection.execute("DROP TABLE outbox")
    assert main(["backup", config, str(tmp_path / "copy")]) == 2
    assert "damaged" in capsys.readouterr().err and not (tmp_path / "copy").exists()


def stored_bytes(folder):
    """The files, and the pages of rows that they hold compressed."""
    with closing(sqlite3.connect(folder / "state.db")) as connection:
        pages = connection.execute("SELECT data, position FROM pages").fetchall()
    names = [read_page(*page)["names"] for page in pages]
    return b"".join(path.read_bytes() for path in folder.iterdir()) + str(names).encode()


def test_an_erased_entitys_name_is_gone_from_the_files(start, tmp_path):
    site, random = start(SITE), Random(0)
    # Enough names that SQLite has moved many of their rows between its pages.
    names = [f"person-{random.randrange(1 << 40)}-{'x' * random.randrange(40)}." for _ in range(2000)]
    for first in range(0, len(names), 100):
        site.observe_many(**{name: {"risk": "high"} for name in names[first : first + 100]})
        site.run(Work(answers=[Answer(id, "pass") for id in site.engine.ledger.open if random.random() < 0.5]))
    site.run(Work(commands=[Erase("login", name) for name in names[::4]]))
    site.run(Work())
    found = set(re.findall(rb"person-(\d+)-", stored_bytes(tmp_path / "state")))
    assert [name for name in names if name.split("-")[1].encode() not in found] == names[::4]
    assert [bool(audit_view(tmp_path / "state", "login", name, site.now)) for name in names[:2]] == [False, True]


def test_erasure_is_finished_once_a_reader_has_let_go(site, tmp_path):
    site.observe("forget-me", risk="high")
    with closing(open_read_only(tmp_path / "state")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM entries").fetchone()
        site.command(Erase("login", "forget-me"))
        site.wait(1)
        assert b"forget-me" in stored_bytes(tmp_path / "state")
    site.wait(1)
    assert b"forget-me" not in stored_bytes(tmp_path / "state")
