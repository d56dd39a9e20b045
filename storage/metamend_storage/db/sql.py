"""What the stores share: the schema's conventions, and running a statement on either database."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Protocol

import msgspec
from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Executable,
    Integer,
    MetaData,
    Text,
    bindparam,
    cast,
    func,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from metamend_core.model.assets import Asset
from metamend_core.model.people import Roster
from metamend_core.model.tasks import Task
from metamend_core.ports.tasks import Tasks
from metamend_storage.db.prepared import Rows, execute

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

Id = BigInteger().with_variant(Integer(), "sqlite")
MAX_ID = 2**62
"""Ids that users type are capped at this, as a larger one would raise an error instead of not matching."""
Key = Text().with_variant(Text(collation="C"), "postgresql")
"""Text that sorts by its bytes on both databases, so that a range finds a prefix."""

PerDialect = dict[str, Executable]
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]]
_MAX_PARAMETERS = 4_096


class LostRace(Exception):
    """A concurrent transaction won a race, so this one is retried."""


def upsert(build: Callable[[Any], Executable]) -> PerDialect:
    """Build an upsert for each database. `build` gets the dialect's own `insert`, which has ON CONFLICT."""
    return {"sqlite": build(sqlite.insert), "postgresql": build(postgresql.insert)}


def per_dialect(build: Callable[[str], Executable]) -> PerDialect:
    return {dialect: build(dialect) for dialect in ("sqlite", "postgresql")}


def shown(asset_id: Any, dialect: str, hidden: str = "[]") -> Any:
    """Return the condition that an asset is not hidden.

    The hidden ids are bound as one JSON array, as there may be more than fit in parameters.
    """
    ids = bindparam("hidden", hidden, type_=Text)
    each = func.json_each(ids) if dialect == "sqlite" else func.json_array_elements_text(cast(ids, JSON))
    among = select(cast(each.table_valued("value").c.value, BigInteger))
    return (ids == "[]") | asset_id.not_in(among)


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def moment(seconds: float) -> datetime:
    """Convert a stored time. Times are seconds since the epoch, which both databases handle alike."""
    return datetime.fromtimestamp(seconds, UTC)


def prefix_range(key: str) -> dict[str, str]:
    """The bounds `low` and `high` of all name keys that start with this one, which ends in a dot."""
    return {"low": key, "high": key[:-1] + "/"}


class RosterCache:
    def __init__(self) -> None:
        self.held: tuple[str | None, Roster] = (None, Roster())


class _SearchIndex(Protocol):
    def index(self, *, added: Sequence[Asset], removed: Sequence[Asset]) -> None: ...
    def flush(self) -> None: ...


class _CampaignProgress(Protocol):
    def follow(self, changed: Iterable[Task]) -> None: ...


class StoreTransaction(Protocol):
    """What a store may use of its transaction, including the few calls from one store to another."""

    connection: Connection
    rosters: RosterCache
    queued: bool

    @property
    def tasks(self) -> Tasks: ...
    @property
    def search(self) -> _SearchIndex: ...
    @property
    def campaigns(self) -> _CampaignProgress: ...


class Store:
    def __init__(self, transaction: StoreTransaction) -> None:
        self.transaction = transaction
        self.connection = transaction.connection
        self.dialect: str = transaction.connection.dialect.name

    def run(self, statement: Executable | PerDialect, parameters: Parameters | None = None) -> Rows:
        """Run a statement. It is compiled once per object, so define frequent ones at module level."""
        chosen = statement[self.dialect] if isinstance(statement, dict) else statement
        return execute(self.connection, chosen, {} if parameters is None else parameters)

    def run_each(self, statement: Executable | PerDialect, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.run(statement, rows)

    def rows_for(self, statement: Executable, values: Sequence[Any], **parameters: Any) -> list[Any]:
        """Run a statement whose expanding parameter is called `values`, on any number of them."""
        rows: list[Any] = []
        for at in range(0, len(values), _MAX_PARAMETERS):
            rows += self.run(statement, {"values": list(values[at : at + _MAX_PARAMETERS]), **parameters})
        return rows
