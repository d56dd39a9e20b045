"""The organisation: the policy file joined with what the workspace and the catalogs know."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from zoneinfo import ZoneInfo

from metamend_core.documents import Document
from metamend_core.people import TEAM, Domain, Person, Roster, Team
from metamend_core.policy import Policy
from metamend_core.tokens import TOKEN


class Org:
    def __init__(self, policy: Policy, roster: Roster) -> None:
        self.policy = policy
        self.roster = roster
        # A deactivated account may share its address with a living one, which then wins.
        self._people = {p.handle: p for p in sorted(roster.people.values(), key=lambda p: p.active)}
        self.admins = sorted(p.handle for p in self._people.values() if p.admin and p.active)
        self.teams = _joined_teams(policy, roster)
        self.domains = _joined_domains(policy, roster)
        patterns = [(pattern, name) for name, d in policy.domains.items() for pattern in d.assets]
        # The pattern with the most fixed characters is the most specific one.
        patterns.sort(key=lambda pair: -len(pair[0].replace("*", "")))
        self._patterns = [(re.compile(fnmatch.translate(p), re.IGNORECASE), name) for p, name in patterns]

    def person(self, handle: str) -> Person | None:
        return self._people.get(handle)

    def name(self, principal: str) -> str:
        """What to call a person, a team or a token in a sentence."""
        if principal.startswith(TOKEN):
            return f"API token {principal.removeprefix(TOKEN)}"
        if principal.startswith(TEAM):
            return f"team {principal.removeprefix(TEAM)}"
        person = self.person(principal)
        return person.name if person else principal

    def reachable(self, handle: str) -> bool:
        """Until the workspace has been read once, every address is taken on trust, to be rerouted then."""
        person = self.person(handle)
        return person.active if person else "@" in handle and not self._people

    def timezone(self, handle: str) -> ZoneInfo:
        person = self.person(handle)
        return ZoneInfo(person.timezone) if person and person.timezone else self.policy.timezone

    def today(self, handle: str, now: datetime) -> date:
        return now.astimezone(self.timezone(handle)).date()

    def away(self, handle: str, now: datetime) -> bool:
        person = self.person(handle)
        until = person.preferences.away_until if person else None
        return until is not None and self.today(handle, now) < until

    def team(self, principal: str) -> Team | None:
        return self.teams.get(principal[len(TEAM) :].casefold()) if principal.startswith(TEAM) else None

    def everyone_in(self, principals: Iterable[str]) -> list[str]:
        """Handles, with each team replaced by its owners and members."""
        handles: list[str] = []
        for principal in principals:
            if team := self.team(principal):
                handles += team.owners + team.members
            elif not principal.startswith(TEAM):
                handles.append(principal)
        return list(dict.fromkeys(handles))

    def domain_of(self, document: Document) -> str | None:
        if named := document.get("domain"):
            return str(named)
        return next((name for pattern, name in self._patterns if pattern.match(document["name"])), None)

    def domains_over(self, document: Document) -> Iterator[Domain]:
        """The asset's domain, then its parents up the tree."""
        name, passed = self.domain_of(document), set()
        while name and (domain := self.domains.get(name.casefold())) and domain.name not in passed:
            yield domain
            passed.add(domain.name)
            name = domain.parent


def _joined_teams(policy: Policy, roster: Roster) -> dict[str, Team]:
    """Anyone may be able to join a catalog's team, so it adds nobody to one that the policy file staffs."""
    teams = {name.casefold(): Team(name, t.owners, t.members, t.channel) for name, t in policy.teams.items()}
    staffed = {name.casefold() for name, t in policy.teams.items() if t.owners or t.members or t.usergroup}
    tied = {name.casefold() for name, t in policy.teams.items() if t.usergroup}
    learnt: dict[str, Team] = {}
    for team in roster.teams:
        key = team.name.casefold()
        if key in tied if team.usergroup else key not in staffed:
            # Whoever runs one catalog's team must not gain the rights of its namesake in another.
            other = learnt.get(key, team)
            owners, everyone = _both(other.owners, team.owners), other.owners + other.members
            shared = _both(everyone, team.owners + team.members)
            members = tuple(who for who in shared if who not in owners or who in team.members)
            learnt[key] = Team(other.name, owners, members, other.channel or team.channel)
    for key, team in learnt.items():
        known = teams.get(key, team)
        teams[key] = Team(
            known.name,
            tuple(dict.fromkeys(known.owners + team.owners)),
            tuple(dict.fromkeys(known.members + team.members)),
            known.channel or team.channel,
        )
    return teams


def _joined_domains(policy: Policy, roster: Roster) -> dict[str, Domain]:
    """A catalog fills in what the policy file leaves out of a domain, and adds nothing to what it says."""
    domains = {name.casefold(): Domain(name, d.parent, d.stewards) for name, d in policy.domains.items()}
    learnt: dict[str, Domain] = {}
    for domain in roster.domains:
        other = learnt.get(key := domain.name.casefold(), domain)
        parent = other.parent if other.parent == domain.parent else None
        learnt[key] = Domain(other.name, parent, _both(other.stewards, domain.stewards))
    for key, domain in learnt.items():
        known = domains.get(key, domain)
        domains[key] = Domain(known.name, known.parent or domain.parent, known.stewards or domain.stewards)
    return domains


def _both(some: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    among = set(others)
    return tuple(who for who in dict.fromkeys(some) if who in among)
