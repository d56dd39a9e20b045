"""The store of campaigns, and the queries behind their progress and digests."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import Protocol

from msgspec import Struct

from metamend_core.campaigns.model import Campaign, Membership, Progress
from metamend_core.model.documents import Document
from metamend_core.model.events import Event
from metamend_core.model.tasks import Task
from metamend_core.ports.visibility import unfiltered


class OpenTaskRow(Struct, frozen=True, gc=False):
    """The few attributes of an open task that counting and grouping need."""

    task_id: int
    asset_id: int
    need: str
    """The fingerprint of the task's need."""
    schema: str
    campaign_id: int | None
    """The oldest running campaign that includes the task, or `DEPARTURES`. None for a plain request."""


class PastEvent(Struct, frozen=True):
    asset_id: int
    event: Event
    document: Document | None
    """The asset as it was, where it was added or confirmed."""


class Campaigns(Protocol):
    """The store of campaigns and of the assets that belong to them."""

    def get(self, campaign_id: int, *, lock: bool = False) -> Campaign | None: ...

    def all(self) -> list[Campaign]:
        """Return all campaigns, oldest first."""

    def unclosed(self) -> list[Campaign]: ...

    @unfiltered("It returns what it was given.")
    def save(self, campaign: Campaign) -> Campaign:
        """Update a campaign, or insert one that has no id."""

    def memberships(self, asset_ids: Collection[int]) -> list[Membership]:
        """Return these assets' campaign memberships, including those of closed campaigns."""

    def save_memberships(self, memberships: Sequence[Membership], now: datetime) -> None:
        """Store memberships. One that exists already keeps the time at which its asset joined."""

    def remove_memberships(self, memberships: Sequence[Membership]) -> None: ...

    def progress(self, campaign_id: int, hidden: Collection[int] = ()) -> dict[str, Progress]:
        """Count a campaign's progress by team, from the current state of its tasks."""

    def dismissed(self, campaign_id: int, limit: int) -> list[Task]:
        """Return the campaign's tasks that were closed without a value."""

    def open_tasks(self, handle: str, today: date) -> list[OpenTaskRow]:
        """Return a person's open tasks, except those that are snoozed, paused or already being answered."""

    @unfiltered("It only decides whose digest is rendered, and each digest is filtered.")
    def people_asked(self, campaign_id: int | None = None) -> list[str]:
        """Return everyone who is assigned a waiting task, optionally only of this campaign."""

    def past(self, asset_ids: Collection[int]) -> list[PastEvent]:
        """Return when these assets were added, approved, confirmed, and changed by Metamend itself.

        Each asset's events come oldest first.
        """

    @unfiltered("It returns some of the ids that it was given.")
    def with_question(self, task_ids: Collection[int]) -> set[int]:
        """Return the open tasks that have a question. A confirmation's says what has changed."""

    def dependents(self, asset_ids: Collection[int], hidden: Collection[int] = ()) -> dict[int, int]:
        """Count the direct downstream assets of each asset. Assets with none are left out."""

    @unfiltered("It only decides whether to trace lineage, which is filtered.")
    def feeding(self, schemas: Collection[str]) -> set[str]:
        """Return those of these schemas from which anything is built. The empty name is the whole catalog."""
