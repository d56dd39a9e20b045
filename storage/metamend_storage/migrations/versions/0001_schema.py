"""The whole schema."""

from alembic import op

import metamend_storage.transaction  # noqa: F401
from metamend_storage.sql import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
