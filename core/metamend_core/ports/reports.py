from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Protocol

from metamend_core.audit import Logged, Selection
from metamend_core.coverage import Summary
from metamend_core.reports import Cohort, Lull


class Reports(Protocol):
    """`hidden` holds the ids of assets to leave out."""

    def summaries(self) -> Iterator[tuple[int, str, Summary]]:
        """The id, name and summary of every asset that is not gone."""

    def gone(self) -> Iterator[tuple[int, str, Summary]]:
        """The same of those that are. Their decisions still count."""

    def decision_times(
        self, since: datetime, fractions: Sequence[float], hidden: Collection[int]
    ) -> tuple[int, list[float | None]]:
        """How many decisions there were, and those quantiles of their waits in seconds, interpolated."""

    def waiting(self, hidden: Collection[int]) -> tuple[int, int | None]:
        """How many tasks that a person asked for await an answer, and the id of the oldest."""

    def cohorts(self, campaign_id: int, hidden: Collection[int]) -> list[Cohort]: ...

    def lulls(self, campaign_id: int, hidden: Collection[int]) -> list[Lull]: ...

    def trail(self, wanted: Selection, after: int, limit: int) -> list[Logged]:
        """The audited events after this id that may fit. `audit.entries` has the last word."""
