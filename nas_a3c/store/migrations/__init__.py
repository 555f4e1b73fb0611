"""Alembic's revisions of the schema. Imported only to create or upgrade a file."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

FOLDER = Path(__file__).parent
_ONE_AT_A_TIME = threading.Lock()
"""Alembic keeps the connection that it is working on in global variables."""


def known_revisions() -> list[str]:
    """List the revisions, newest first."""
    return [script.revision for script in ScriptDirectory(FOLDER).walk_revisions()]


def upgrade(connection: Connection) -> None:
    """Bring the database to the newest revision, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    with _ONE_AT_A_TIME:
        command.upgrade(config, "head")
