"""Whose approval a change needs. Each needed approval is a *seat*, which one signature fills."""

from collections.abc import Iterable

from msgspec import Struct

from metamend_core.changes import Change, Edit
from metamend_core.ownership import ADMIN, Capacities, Facts, owners, stewards
from metamend_core.policy import Policy
from metamend_core.tasks import Signature

REVIEWER = "an owner or steward"
"""The ordinary seat, and the one seat that can be delegated or left to a stand-in."""
OWNER = "an owner"


class Quorum(Struct, frozen=True):
    reviewer: bool = True
    """Whether the ordinary seat is among those needed."""
    reserved: dict[str, Capacities] = {}
    """The further seats, each with the people who may fill it."""
    pairs: tuple[tuple[str, str], ...] = ()
    """Seats that one person cannot fill alone."""

    @property
    def seats(self) -> list[str]:
        return [REVIEWER, *self.reserved] if self.reviewer else [*self.reserved]

    def awaited(self, signatures: Iterable[Signature]) -> list[str]:
        signers: dict[str, set[str]] = {seat: set() for seat in self.seats}
        for signature in signatures:
            signers.get(signature.seat, set()).add(signature.person)
        alone = {
            seat
            for a, b in self.pairs
            if signers[a] == signers[b] and len(signers[a]) == 1
            for seat in (a, b)
        }
        return [seat for seat, people in signers.items() if not people or seat in alone]


ORDINARY = Quorum()


def quorum(facts: Facts, change: Change) -> Quorum:
    """Adding a protected tag takes one of its approvers. Removing one takes an owner as well."""
    policy = facts.org.policy
    if not policy.protected_tags:
        return ORDINARY
    reviewer = False
    reserved: dict[str, Capacities] = {}
    pairs = []
    for edit in change.edits:
        tags = _protected(policy, edit)
        reviewer = reviewer or not tags
        for tag in tags:
            seat = f"an approver of {tag}"
            reserved[seat] = dict.fromkeys(facts.org.everyone_in(policy.protected_tags[tag].approvers), seat)
            if edit.new is None:
                reserved[OWNER] = _owners_or_successors(facts)
                pairs.append((OWNER, seat))
    return Quorum(reviewer, reserved, tuple(pairs))


def _protected(policy: Policy, edit: Edit) -> list[str]:
    """Protecting PII protects PII.Sensitive too."""
    if edit.field != "tags":
        return []
    name = f"{edit.member}.".casefold()
    return [tag for tag in policy.protected_tags if name.startswith(f"{tag}.".casefold())]


def _owners_or_successors(facts: Facts) -> Capacities:
    org, document = facts.org, facts.document
    levels = (owners(org, document), *stewards(org, document), dict.fromkeys(org.admins, ADMIN))
    return next((level for level in levels if any(map(org.reachable, level))), {})
