"""One transaction, with the stores that work in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError, InvalidRequestError

from metamend_storage.db.prepared import execute
from metamend_storage.db.sql import RosterCache
from metamend_storage.stores.assets import SqlAssets
from metamend_storage.stores.batches import SqlBatches
from metamend_storage.stores.campaigns import SqlCampaigns
from metamend_storage.stores.checks import SqlChecks
from metamend_storage.stores.events import SqlEvents
from metamend_storage.stores.inbox import SqlInbox
from metamend_storage.stores.issue_requests import SqlIssueRequests
from metamend_storage.stores.key_values import SqlKeyValues
from metamend_storage.stores.labels import SqlLabels
from metamend_storage.stores.links import SqlLinks
from metamend_storage.stores.listings import SqlListings
from metamend_storage.stores.merges import SqlMerges
from metamend_storage.stores.messages import SqlMessages
from metamend_storage.stores.outbox import SqlOutbox
from metamend_storage.stores.overwrites import SqlOverwrites
from metamend_storage.stores.people import SqlPeople
from metamend_storage.stores.placements import SqlPlacements
from metamend_storage.stores.policies import SqlPolicies
from metamend_storage.stores.questions import SqlQuestions
from metamend_storage.stores.reports import SqlReports
from metamend_storage.stores.seals import SqlSeals
from metamend_storage.stores.search import SqlSearch
from metamend_storage.stores.suggestions import SqlSuggestions
from metamend_storage.stores.syncs import SqlSyncs
from metamend_storage.stores.tasks import SqlTasks
from metamend_storage.stores.tokens import SqlTokens

T = TypeVar("T")

# One name for all savepoints: they nest, and the driver can keep the statements prepared.
_SAVE, _UNDO, _RELEASE = (text(f"{verb} attempt") for verb in ("SAVEPOINT", "ROLLBACK TO", "RELEASE"))


class SqlTransaction:
    def __init__(self, connection: Connection, rosters: RosterCache) -> None:
        self.connection = connection
        self.rosters = rosters
        self.queued = False
        """Whether it put a job in the outbox, so that the worker is woken on commit."""

    assets = cached_property(SqlAssets)
    labels = cached_property(SqlLabels)
    placements = cached_property(SqlPlacements)
    search = cached_property(SqlSearch)
    tasks = cached_property(SqlTasks)
    inbox = cached_property(SqlInbox)
    events = cached_property(SqlEvents)
    seals = cached_property(SqlSeals)
    people = cached_property(SqlPeople)
    outbox = cached_property(SqlOutbox)
    batches = cached_property(SqlBatches)
    overwrites = cached_property(SqlOverwrites)
    issue_requests = cached_property(SqlIssueRequests)
    syncs = cached_property(SqlSyncs)
    key_values = cached_property(SqlKeyValues)
    messages = cached_property(SqlMessages)
    listings = cached_property(SqlListings)
    merges = cached_property(SqlMerges)
    campaigns = cached_property(SqlCampaigns)
    questions = cached_property(SqlQuestions)
    reports = cached_property(SqlReports)
    checks = cached_property(SqlChecks)
    links = cached_property(SqlLinks)
    policies = cached_property(SqlPolicies)
    tokens = cached_property(SqlTokens)
    suggestions = cached_property(SqlSuggestions)

    def run(self, work: Callable[["SqlTransaction"], T]) -> T:
        """Do some work, and then the writes that stores have put off."""
        result = work(self)
        self.search.flush()
        return result

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self.search.flush()
        execute(self.connection, _SAVE, {})
        try:
            yield
        except Exception:
            self.search.pending.clear()
            # This fails where the database has ended the whole transaction, and the cause matters more.
            with suppress(DBAPIError, InvalidRequestError):
                execute(self.connection, _UNDO, {})
                execute(self.connection, _RELEASE, {})
            raise
        execute(self.connection, _RELEASE, {})
