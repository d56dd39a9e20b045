"""The policy file's contents. Whatever is misspelt or dangling is an error, so it cannot widen rights."""

from functools import cached_property
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from metamend_core.fields import Fields
from metamend_core.people import TEAM, principal

DEFAULT_TIERS = {
    "Tier1": "Runs the business",
    "Tier2": "Important to several teams",
    "Tier3": "Used by a department",
    "Tier4": "Used by one team",
    "Tier5": "Private or unused",
}


def _principal(text: str) -> str:
    if (found := principal(text)) is None:
        raise ValueError(f"{text!r} is neither an e-mail address nor team:name")
    return found


def _handle(text: str) -> str:
    if (found := principal(text)) is None or found.startswith(TEAM):
        raise ValueError(f"{text!r} is not an e-mail address")
    return found


def _several(value: Any) -> Any:
    """People write one name without brackets, and leave a list empty."""
    return [value] if isinstance(value, str) else () if value is None else value


Handles = Annotated[tuple[Annotated[str, AfterValidator(_handle)], ...], BeforeValidator(_several)]
Principals = Annotated[tuple[Annotated[str, AfterValidator(_principal)], ...], BeforeValidator(_several)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_several)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class TeamPolicy(Section):
    owners: Handles = ()
    members: Handles = ()
    channel: str | None = None
    usergroup: str | None = None


class DomainPolicy(Section):
    parent: str | None = None
    stewards: Principals = ()
    assets: Patterns = ()


class Protection(Section):
    approvers: Principals = Field(min_length=1)


class Policy(Section):
    stewards: Principals = ()
    timezone: ZoneInfo = ZoneInfo("UTC")
    tiers: dict[str, str] = Field(default=DEFAULT_TIERS, min_length=1, max_length=20)
    teams: dict[str, TeamPolicy] = {}
    domains: dict[str, DomainPolicy] = {}
    protected_tags: dict[str, Protection] = {}
    sources: dict[str, dict[str, Any]] = Field(default={}, repr=False)
    """Each adapter checks its own settings."""

    @cached_property
    def fields(self) -> Fields:
        return Fields(self.tiers)

    @model_validator(mode="after")
    def _domains_form_a_tree(self) -> Self:
        for name, domain in self.domains.items():
            line = [name]
            while (parent := domain.parent) is not None:
                if parent not in self.domains:
                    raise ValueError(f"domains.{line[-1]}.parent: there is no domain {parent!r}")
                if parent in line:
                    raise ValueError(f"domains.{name}.parent: {' -> '.join([*line, parent])} is a circle")
                line.append(parent)
                domain = self.domains[parent]
        return self
