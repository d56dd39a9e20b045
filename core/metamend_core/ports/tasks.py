"""The stores of tasks and of their events."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Protocol

from metamend_core.model.events import Event
from metamend_core.model.needs import Need
from metamend_core.model.tasks import OpenTask, Task
from metamend_core.ports.visibility import unfiltered, unrestricted_only


class Tasks(Protocol):
    """The store of change requests and open tasks."""

    def get(self, task_id: int) -> Task | None: ...

    def several(self, ids: Collection[int]) -> list[Task]: ...

    def twin(self, asset_id: int, fingerprint: str) -> Task | None:
        """Return the asset's live task with this fingerprint. A constraint allows one at most."""

    def live_on(self, asset_ids: Collection[int]) -> list[Task]:
        """Return the tasks of these assets that are not closed."""

    def live_answers(self, asset_ids: Collection[int], need: Need) -> list[Task]:
        """Return the change requests of these assets that are not closed, and give what `need` asks for."""

    def live_dependencies(self) -> list[OpenTask]:
        """Return the live tasks about something deprecated upstream. It reads every live task's key."""

    def after(self, task_id: int, limit: int, *, waiting: bool) -> list[Task]:
        """Return the next page of all tasks, or of those that wait for a person."""

    def applying_after(self, task_id: int, limit: int) -> list[Task]:
        """Return the next page of change requests that are approved and not yet applied."""

    def reviews_after(self, task_id: int, limit: int, made_by: datetime) -> list[Task]:
        """Return the next page of waiting change requests created by `made_by`, without suggestions."""

    def assigned(self, handle: str, limit: int, offset: int = 0, *, kind: str | None = None) -> list[Task]:
        """Return the tasks that wait for this person: change requests, then open tasks, each oldest first."""

    @unfiltered("Only people who see an asset are assigned its tasks.")
    def any_assigned(self, handle: str, kind: str) -> bool: ...

    @unfiltered("Only people who see an asset are assigned its tasks.")
    def count_assigned(self, handle: str) -> dict[str, int]:
        """Count the tasks that wait for this person, by kind."""

    def mentioning(self, handle: str) -> list[Task]:
        """Return the live tasks that contain this handle anywhere. It is a full scan, so use it rarely."""

    @unfiltered("It returns what it was given.")
    def save(self, tasks: Sequence[Task]) -> list[Task]:
        """Insert the tasks that have no id, and update the others with a compare-and-set on their version."""


class Events(Protocol):
    """The append-only store of events."""

    def append(self, events: Sequence[Event]) -> None: ...

    def with_note(self, asset_ids: Collection[int], notes: Collection[str]) -> list[Event]:
        """The events of these assets whose note is one of these."""

    def applied_to(self, asset_ids: Collection[int]) -> list[Event]:
        """Return the events of approved writes to these assets, oldest first for each asset."""

    @unrestricted_only
    def last_ingested(self, asset_ids: Collection[int]) -> dict[int, datetime]:
        """Return when a file or a source last added or changed each of these assets."""

    def of_task(self, task_id: int) -> list[Event]: ...

    def of_asset(self, asset_id: int, limit: int) -> list[Event]:
        """Return an asset's latest events, newest first."""
