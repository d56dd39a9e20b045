"""How a use case is run: one transaction, one moment, and the organisation as of that moment."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Concatenate, ParamSpec, TypeVar

from metamend_core.assets import Asset
from metamend_core.fields import Fields
from metamend_core.org import Org
from metamend_core.ownership import Facts
from metamend_core.people import Roster
from metamend_core.policy import Policy
from metamend_core.ports.database import Database, Transaction
from metamend_core.ports.source import Source

P = ParamSpec("P")
T = TypeVar("T")
Clock = Callable[[], datetime]


class Context:
    """The first argument of every use case."""

    def __init__(self, runner: "Runner", db: Transaction) -> None:
        self.db = db
        self.now = runner.clock()
        self.policy: Policy = runner.policy
        self.fields: Fields = runner.policy.fields
        self.sources: Mapping[str, Source] = runner.sources
        self._runner = runner

    @cached_property
    def org(self) -> Org:
        return self._runner.org_of(self.db.people.roster())

    def reread_org(self) -> None:
        """For a use case that has just changed the roster."""
        self.__dict__.pop("org", None)

    def facts(self, asset: Asset) -> Facts:
        return Facts(self.org, asset.document, self.now)


class Runner:
    """What Slack, the command line and the workers hold in order to call use cases."""

    def __init__(
        self, database: Database, policy: Policy, sources: Mapping[str, Source], clock: Clock
    ) -> None:
        self.policy = policy
        self.sources = sources
        self.clock = clock
        self._database = database
        self._org = Org(policy, Roster())

    async def write(self, case: Callable[Concatenate[Context, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.write(lambda db: case(Context(self, db), *args, **kwargs))

    async def read(self, case: Callable[Concatenate[Context, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.read(lambda db: case(Context(self, db), *args, **kwargs))

    def org_of(self, roster: Roster) -> Org:
        org = self._org
        if org.roster is not roster:
            org = self._org = Org(self.policy, roster)
        return org
