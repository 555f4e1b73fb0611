import os
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nas_a3c.errors import InputError, NasError
from nas_a3c.records import Episode
from nas_a3c.store import Store, database, disk, migrations, schema
from tests.store.runs import INFO, add, create, finished_run

MANUAL = Path(__file__).parents[2] / "docs" / "database.md"

# The tiny cache makes the unfinished transaction reach the disk.
KILLED = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript(f'''
    PRAGMA journal_mode = {sys.argv[2]}; PRAGMA cache_size = 1;
    UPDATE progress SET memo_hits = 1;
    BEGIN; UPDATE progress SET memo_hits = 2; UPDATE attachments SET content = zeroblob(1000000);
''')
os._exit(9)
"""

NEXT_REVISION = """
from alembic import op
revision, down_revision = "next", "{current}"
def upgrade():
    op.execute("UPDATE progress SET memo_hits = 42")
"""


@pytest.fixture
def path(tmp_path):
    """A closed database with one trial, in a folder whose name would trip a URL."""
    folder = tmp_path / "run #1 100%"
    with create(folder) as store:
        add(store, "a")
    return folder / "search.db"


@pytest.fixture(params=[False, True], ids=["local", "network"])
def network(request, monkeypatch):
    monkeypatch.setattr(disk, "is_on_network", lambda _: request.param)
    return request.param


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_migrations_build_the_declared_schema(path):
    assert migrations.known_revisions()[0] == schema.REVISION
    with sa.create_engine("sqlite://", creator=lambda: sqlite3.connect(path)).connect() as built:
        assert compare_metadata(MigrationContext.configure(built), schema.metadata) == []


def test_the_journal_suits_the_disk_and_closing_leaves_one_file(path, network):
    with Store.open(path, write=True) as store:
        add(store, "b")
        assert query(path, "PRAGMA journal_mode") == [("delete" if network else "wal",)]
    assert list(contents(path.parent)) == ["search.db"]
    assert query(path, "PRAGMA journal_mode") == [("delete",)]


def test_readers_see_each_commit_and_nothing_before_it(path, network):
    with Store.open(path, write=True) as writer, Store.open(path) as reader:
        with writer.transaction():
            add(writer, "b")
            assert len(reader.leaderboard()) == 1
        assert len(reader.leaderboard()) == 2
        assert query(path, "SELECT count(*) FROM leaderboard") == [(2,)]


def test_a_slow_reader_keeps_its_moment_and_does_not_hold_up_the_search(path, monkeypatch):
    monkeypatch.setattr(disk, "is_on_network", lambda _: False)
    with Store.open(path, write=True) as writer, Store.open(path) as reader, reader.transaction():
        before = reader.leaderboard()
        add(writer, "b")
        assert reader.leaderboard() == before


def test_the_file_is_complete_even_if_a_reader_outstays_the_search(path, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "CLOSE_SECONDS", 0)
    with Store.open(path, write=True) as writer, Store.open(path) as reader:
        add(writer, "b")
        reader.leaderboard()
        writer.close()
        shutil.copyfile(path, tmp_path / "copy.db")
    assert query(tmp_path / "copy.db", "SELECT count(*) FROM leaderboard") == [(2,)]


def test_reading_changes_nothing(path):
    before = contents(path.parent)
    with Store.open(path) as store:
        assert store.info == INFO
        with pytest.raises(NasError, match="read-only"):
            add(store, "b")
    assert contents(path.parent) == before


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_killed_search_keeps_its_commits_and_loses_only_the_open_one(path, journal):
    assert subprocess.run([sys.executable, "-c", KILLED, path, journal]).returncode == 9
    for write in (False, True):
        with Store.open(path, write=write) as store:
            assert (store.progress().memo_hits, store.samples()) == (1, b"samples")
    assert list(contents(path.parent)) == ["search.db"]


def test_ctrl_c_in_the_middle_of_a_query_leaves_the_store_usable(path, monkeypatch):
    def interrupt(cursor, statement, parameters, context):
        if statement.startswith("SELECT"):
            cursor.execute(statement, parameters)
            raise KeyboardInterrupt

    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    with Store.open(path, write=True) as store:
        add(store, "b")
        with store.transaction() as connection:
            engine = connection.engine
        sa.event.listen(engine, "do_execute", interrupt)
        with pytest.raises(KeyboardInterrupt) as interrupted:
            store.evaluations()
        sa.event.remove(engine, "do_execute", interrupt)
        add(store, "c")
    assert interrupted.traceback  # It has kept the query's cursor alive all along.
    assert query(path, "SELECT count(*) FROM leaderboard") == [(3,)]


def test_a_run_in_a_read_only_folder_can_be_read_but_not_resumed(path):
    query(path, "PRAGMA journal_mode = WAL")  # The harder case: SQLite wants to make side files.
    path.chmod(0o444)
    path.parent.chmod(0o555)
    try:
        if os.access(path.parent, os.W_OK):
            pytest.skip("this user can write to any folder")
        with Store.open(path) as store:
            assert len(store.leaderboard()) == 1
        with pytest.raises(NasError, match="read-only"):
            Store.open(path, write=True)
    finally:
        path.parent.chmod(0o755)


def test_a_full_disk_is_named_and_loses_nothing(path):
    with Store.open(path, write=True) as store:
        with store.transaction() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(NasError, match="the disk is full"):
            store.add_episode(Episode(0, ()), bytes(1_000_000))
    with Store.open(path, write=True) as store:
        assert (store.episodes(), len(store.leaderboard())) == ([], 1)


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: b"not a database, but a shopping list" * 9,
        lambda content: content[: len(content) // 2],
        lambda content: content[:4096] + b"\xff" * (len(content) - 4096),
    ],
    ids=["empty", "foreign", "truncated", "overwritten"],
)
def test_a_damaged_file_is_named_and_left_untouched(path, spoil, write):
    path.write_bytes(spoil(path.read_bytes()))
    before = contents(path.parent)
    with pytest.raises(InputError, match="is damaged"):
        Store.open(path, write=write)
    assert contents(path.parent) == before


def test_damage_deep_in_the_file_is_found_before_a_search_writes_to_it(path):
    ((page,),) = query(path, "SELECT rootpage FROM sqlite_master WHERE name = 'steps'")
    with path.open("rb+") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    before = contents(path.parent)
    with pytest.raises(InputError, match="is damaged"):
        Store.open(path, write=True)
    assert contents(path.parent) == before


@pytest.mark.parametrize("write", [False, True])
def test_a_newer_file_is_named_and_left_untouched(path, write):
    query(path, "UPDATE alembic_version SET version_num = '9999'")
    before = contents(path.parent)
    with pytest.raises(InputError, match="newer version"):
        Store.open(path, write=write)
    assert contents(path.parent) == before


def test_an_older_file_is_upgraded_but_only_a_writer_changes_it(path, tmp_path, monkeypatch):
    scripts = shutil.copytree(migrations.FOLDER, tmp_path / "migrations")
    (scripts / "versions" / "next.py").write_text(NEXT_REVISION.format(current=schema.REVISION))
    monkeypatch.setattr(migrations, "FOLDER", scripts)
    monkeypatch.setattr(schema, "REVISION", "next")
    for write, on_disk in ((False, 0), (True, 42)):
        with Store.open(path, write=write) as store:
            assert store.progress().memo_hits == 42
        assert query(path, "SELECT memo_hits FROM progress") == [(on_disk,)]


def test_threads_may_create_files_at_once(tmp_path):
    def classes_of_a_new_run(number):
        create(tmp_path / str(number)).close()
        with closing(Store.open(tmp_path / str(number) / "search.db")) as store:
            return store.info.classes

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(classes_of_a_new_run, range(4))) == {INFO.classes}


def test_creating_never_overwrites_and_never_leaves_half_a_file(path, tmp_path):
    before = contents(path.parent)
    with pytest.raises(InputError, match="already holds a search"):
        create(path.parent)
    assert contents(path.parent) == before

    def interrupted():
        yield "a.png"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store.create(tmp_path / "new/search.db", INFO, splits={"test": interrupted()}, samples=b"")
    assert contents(tmp_path / "new") == {}


def test_the_manuals_queries_find_rows_and_it_names_every_column(tmp_path):
    path = finished_run(tmp_path) / "search.db"
    manual = MANUAL.read_text(encoding="utf-8")
    statements = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert len(statements) >= 5
    for statement in statements:
        assert query(path, statement), statement
    for (name,) in query(path, "SELECT name FROM pragma_table_info('leaderboard')"):
        assert f"`{name}`" in manual
