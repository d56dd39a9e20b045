"""Whose approval a change needs. Each needed approval is a *seat*, which one signature fills."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from metamend_core.changes import Change, Edit
from metamend_core.documents import PROPOSED, Document, Path
from metamend_core.lookalikes import is_under
from metamend_core.ownership import ADMIN, Capacities, Facts, owners, stewards
from metamend_core.people import TEAM
from metamend_core.rights_policy import Rule
from metamend_core.tasks import Signature
from metamend_core.triggers import caught, placed_after

REVIEWER = "an owner or steward"
"""The ordinary seat, and the one seat that can be delegated or left to a stand-in."""
OWNER = "an owner"


class Seat(Struct, frozen=True):
    """One that is reserved for certain people."""

    holders: Capacities
    by_proposing: bool = False
    """Whether a holder who proposes the change has filled it by that."""
    in_turn: bool = False
    """Whether just the nearest level of its holders is asked."""


class Quorum(Struct, frozen=True):
    reviewer: bool = True
    """Whether the ordinary seat is among those needed."""
    reserved: dict[str, Seat] = {}
    apart: tuple[tuple[str, ...], ...] = ()
    """Groups of seats, each of which takes as many people as it has seats."""

    @property
    def seats(self) -> list[str]:
        return [REVIEWER, *self.reserved] if self.reviewer else [*self.reserved]

    def awaited(self, signatures: Iterable[Signature]) -> list[str]:
        """The seats for which one more signature would bring the change nearer."""
        signers: dict[str, set[str]] = {seat: set() for seat in self.seats}
        for signature in signatures:
            signers.get(signature.seat, set()).add(signature.person)
        short = {
            seat
            for group in self.apart
            for seat in group
            if _most_filled([other for other in group if other != seat], signers)
            == _most_filled(group, signers)
        }
        return [seat for seat, people in signers.items() if not people or seat in short]


ORDINARY = Quorum()


def quorum(facts: Facts, change: Change) -> Quorum:
    """Worked out from the policy and the asset as they are now, so it is never stored."""
    reserved: dict[str, Seat] = {}
    apart: list[tuple[str, ...]] = []
    reviewed: list[Edit] = []
    """The edits for which a reserved seat stands in place of the ordinary one."""
    for edit in change.edits:
        if seats := dict(_stewards_for(facts, change, edit)):
            reserved |= seats
            reviewed.append(edit)
    for name, rule in facts.org.policy.rules:
        if not (edits := caught(rule, facts, change)):
            continue
        seats = dict(_approvers(facts, name, rule))
        reserved |= seats
        group = tuple(seats)
        labels = [edit for edit in edits if rule.tags and edit.member is not None]
        if any(edit.new is None for edit in labels):
            reserved[OWNER] = Seat(_owners_or_successors(facts), by_proposing=True)
            group += (OWNER,)
        # A look-alike, or a term that carries the tag, is the owner's business as well.
        tags = (edit for edit in labels if edit.field == "tags")
        reviewed += (edit for edit in tags if any(is_under(str(edit.member), tag) for tag in rule.tags))
        apart += [group] if len(group) > 1 else []
    if not reserved:
        return ORDINARY
    # Whatever a new asset comes with, that it exists at all is for its stewards to say.
    reviewer = PROPOSED in facts.document or any(edit not in reviewed for edit in change.edits)
    return Quorum(reviewer, reserved, tuple(apart))


def judged_by(handle: str, facts: Facts, change: Change, paths: Collection[Path]) -> str | None:
    """A rule under which this person would judge the values at these paths, and so may not write them."""
    for name, rule in facts.org.policy.rules:
        if any(edit.path in paths for edit in caught(rule, facts, change)) and any(
            handle in seat.holders and not seat.by_proposing for _, seat in _approvers(facts, name, rule)
        ):
            return name
    return None


def _approvers(facts: Facts, name: str, rule: Rule) -> Iterator[tuple[str, Seat]]:
    capacity, named = f"an approver of {name}", dict.fromkeys(rule.approvers)

    def holders(principals: Iterable[str]) -> Capacities:
        return facts.insiders(dict.fromkeys(facts.org.everyone_in(principals), capacity))

    if rule.require == "any" or len(named) == 1:
        yield capacity, Seat(holders(named))
        return
    for who in named:
        # Someone who is named in person has no substitute, and could otherwise never propose.
        seat = Seat(holders([who]), by_proposing=not who.startswith(TEAM))
        yield f"{who.replace(TEAM, 'team ', 1)} for {name}", seat


def _stewards_for(facts: Facts, change: Change, edit: Edit) -> Iterator[tuple[str, Seat]]:
    """A move changes who may decide, so it takes the stewards who lose the asset and those who gain it."""
    org, fields = facts.org, facts.org.policy.fields
    if edit.field == "domain":
        if home := org.restriction(facts.document):
            own = dict.fromkeys(org.everyone_in(home.stewards), f"a steward of domain {home.name}")
            yield f"one of domain {home.name}'s own stewards", Seat(own, by_proposing=True)
        else:
            yield _steward_over(facts, facts.document)
        # Without its kind, or a glossary's stewards would stand on both sides of a term's move.
        gaining = org.domain_of(placed_after(facts.document, change))
        yield _steward_over(facts, {"name": facts.document["name"], "domain": gaining})
    elif edit.new is not None and edit.field in fields and fields[edit.field].signed_by_steward:
        yield _steward_over(facts, facts.document)


def _steward_over(facts: Facts, document: Document) -> tuple[str, Seat]:
    org = facts.org
    holders: Capacities = {}
    for level in stewards(org, document):
        holders |= {who: capacity for who, capacity in level.items() if who not in holders}
    if not any(map(org.reachable, holders)):
        holders = dict.fromkeys(org.admins, ADMIN)
    domain = next(org.domains_over(document), None)
    seat = Seat(facts.insiders(holders), by_proposing=True, in_turn=True)
    return f"a steward of domain {domain.name}" if domain else "a steward", seat


def _owners_or_successors(facts: Facts) -> Capacities:
    org, document = facts.org, facts.document
    levels = (owners(org, document), *stewards(org, document), dict.fromkeys(org.admins, ADMIN))
    return next((level for level in map(facts.insiders, levels) if any(map(org.reachable, level))), {})


def _most_filled(seats: Sequence[str], signers: Mapping[str, set[str]]) -> int:
    """With one seat to a person: the size of a largest matching, by augmenting paths."""
    sitting: dict[str, str] = {}

    def fill(seat: str, tried: set[str]) -> bool:
        for person in signers[seat]:
            if person not in tried:
                tried.add(person)
                if person not in sitting or fill(sitting[person], tried):
                    sitting[person] = seat
                    return True
        return False

    return sum(fill(seat, set()) for seat in seats)
