"""Who is asked about a task. It is worked out afresh each time, from ownership as it is now."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice

from metamend_core import ownership
from metamend_core.documents import PROPOSED, kind_of
from metamend_core.fields import TERM
from metamend_core.org import Org
from metamend_core.ownership import ADMIN, Capacities, Facts, standing
from metamend_core.rules import ORDINARY, REVIEWER, Quorum, quorum
from metamend_core.tasks import ChangeRequest, OpenTask, Route, Signature, Status, Task, basis_of

MOST_ASKED = 10
"""Of one level. The others keep their rights, and find the task among their team's."""
_QUARTER_HOUR = 900


def quorum_of(task: Task, facts: Facts) -> Quorum:
    return quorum(facts, task.change) if isinstance(task, ChangeRequest) else ORDINARY


def in_force(task: ChangeRequest, needed: Quorum, facts: Facts) -> tuple[Signature, ...]:
    """Where a rule applies, a signature counts for as long as its signer holds the seat."""
    if not needed.reserved:
        return task.signatures

    def stands(signature: Signature) -> bool:
        who, seat = signature.person, signature.seat
        if seat != REVIEWER:
            return (
                seat in needed.reserved and who in needed.reserved[seat].holders and facts.org.reachable(who)
            )
        return facts.org.reachable(who) and bool(authority(who, task, facts))

    return tuple(filter(stands, task.signatures))


def awaited_for(task: Task, facts: Facts) -> list[str]:
    needed = quorum_of(task, facts)
    return needed.awaited(in_force(task, needed, facts) if isinstance(task, ChangeRequest) else ())


def authority(handle: str, task: Task, facts: Facts) -> str | None:
    """Owners and stewards may decide, and so may whoever the task goes to in their place."""
    return standing(facts.org, handle, facts.document) or reviewers(task, facts).assignees.get(handle)


def route(task: Task, facts: Facts) -> Route:
    if not task.waiting:
        return Route()
    if not isinstance(task, ChangeRequest):
        return _route_open(task, facts)
    if task.own and task.status is not Status.OPEN:
        capacity = standing(facts.org, task.proposer, facts.document)
        if capacity and facts.org.reachable(task.proposer):
            return Route({task.proposer: capacity})
    needed = quorum(facts, task.change)
    signatures = () if task.status is Status.FAILED else in_force(task, needed, facts)
    if not (awaited := needed.awaited(signatures)):
        # All have signed and it still waits, as after a conflict. Any of them can send it on.
        signatures, awaited = (), needed.seats
    found = reviewers(task, facts) if REVIEWER in awaited else Route()
    if not needed.reserved:
        return found
    barred = {*task.askers, *(signature.person for signature in signatures)}
    asked = dict(found.assignees)
    for seat in (seat for seat in awaited if seat != REVIEWER):
        holders = _living(facts, needed.reserved[seat].holders, barred)
        if task.delegation and task.delegation.to in holders and not task.escalation:
            holders = {task.delegation.to: holders[task.delegation.to]}
        if needed.reserved[seat].in_turn and task.escalation < 2:
            nearest = next(iter(holders.values()), None)
            holders = {who: why for who, why in holders.items() if why == nearest}
        asked |= islice(holders.items(), MOST_ASKED)
    if asked:
        return Route(asked, found.because, found.channels)
    because = f"It needs {awaited[-1]}, and none can be reached. Name one in the policy file, or reject it."
    return Route(reviewers(task, facts).assignees, because)


def _route_open(task: OpenTask, facts: Facts) -> Route:
    """A campaign opens thousands of untouched tasks, and those of the same owners go the same way."""
    if task.askers or task.declined_by or task.delegation or task.escalation:
        return reviewers(task, facts)
    known = _usual_routes(facts.org, int(facts.now.timestamp()) // _QUARTER_HOUR)
    org, document = facts.org, facts.document
    key = (
        org.domain_of(document),
        org.policy.glossary_of(document),
        kind_of(document),
        org.owner_rule(document),
        *org.owners_of(document),
    )
    if key not in known:
        known[key] = reviewers(task, facts)
    return known[key]


@lru_cache(maxsize=2)
def _usual_routes(org: Org, quarter_hour: int) -> dict[tuple[str | None, ...], Route]:
    """Who is away changes at midnight, which falls on a quarter of an hour in every time zone."""
    return {}


def reviewers(task: Task, facts: Facts) -> Route:
    """The delegate, else the owners, else the stewards up the tree, else the workspace's admins."""
    if offered := _offered(task, facts):
        return Route(offered)
    org = facts.org
    barred = task.askers if isinstance(task, ChangeRequest) else (*task.askers, *task.declined_by)
    levels = [(because, level) for because, level in _levels(facts, barred) if level]
    if not levels:
        admins = _living(facts, dict.fromkeys(org.admins, ADMIN), barred)
        levels = [("No owner or steward can be reached.", admins)]
    delegate = _delegate(task, facts, barred)
    if delegate and not task.escalation and (present := _present(facts, delegate, barred)):
        return Route(present)
    # Being away passes a task on among those who have the right anyway, and never to an admin.
    there = [(because, present) for because, level in levels if (present := _present(facts, level, barred))]
    there = there or levels
    because, asked = there[0]
    if task.escalation:
        because = "It has waited too long."
        for _, level in there[1 : task.escalation]:
            asked = level | asked
        asked = delegate | asked
    teams = () if org.restriction(facts.document) else ownership.owning_teams(org, facts.document)
    channels = tuple(team.channel for team in teams if team.channel)
    return Route(asked, because, channels)


def _offered(task: Task, facts: Facts) -> Capacities:
    """The one case in which those named decide. An offer is withdrawn when its reason is gone."""
    basis, org = basis_of(task), facts.org
    if not (isinstance(task, ChangeRequest) and basis and basis.offered_to) or task.delegation:
        return {}
    if facts.document.get("owners") or ownership.owners(org, facts.document):
        return {}
    team = org.team(str(task.change.edits[0].member))
    people = (who for who in basis.offered_to if team is None or who in team.owners)
    return _living(facts, dict.fromkeys(people, "an owner of what produces it"), ())


def _levels(facts: Facts, barred: Collection[str]) -> Iterator[tuple[str, Capacities]]:
    org, document = facts.org, facts.document
    asked = _living(facts, ownership.named_owners(org, document), barred)
    members: Capacities = {}
    for team in ownership.owning_teams(org, document):
        others = _living(facts, ownership.team_members(team), barred)
        asked = (_living(facts, ownership.team_owners(team), barred) or others) | asked
        members |= others
    rule = org.owner_rule(document)
    yield f"It names no owner, so the rule for {rule} applies." if rule else "", asked
    if asked and all(org.away(handle, facts.now) for handle in asked):
        yield "Its owners are away.", members
    because = "No owner can take it." if org.owners_of(document) else "This asset has no owner."
    if PROPOSED in document:
        because = "Stewards decide what is created."
    elif kind_of(document) == TERM and not org.owners_of(document):
        because = "Stewards decide on terms."
    for level in ownership.stewards(org, document):
        yield because, _living(facts, level, barred)


def _delegate(task: Task, facts: Facts, barred: Collection[str]) -> Capacities:
    """A delegation lasts as long as the right that was lent."""
    org, lent = facts.org, task.delegation
    if lent is None:
        return {}
    if not standing(org, lent.by, facts.document):
        on_duty = lent.by in org.admins and not any(level for _, level in _levels(facts, barred))
        if not on_duty:
            return {}
    return _living(facts, {lent.to: f"the person whom {org.name(lent.by)} picked"}, barred)


def _living(facts: Facts, people: Capacities, barred: Collection[str]) -> Capacities:
    inside = facts.insiders(people)
    return {who: why for who, why in inside.items() if who not in barred and facts.org.reachable(who)}


def _present(facts: Facts, people: Capacities, barred: Collection[str]) -> Capacities:
    """Those who are here, and the stand-ins of those who are not."""
    org = facts.org
    present = {who: why for who, why in people.items() if not org.away(who, facts.now)}
    for who in people:
        person = None if who in present else org.person(who)
        if person and (other := person.preferences.stand_in) and not org.away(other, facts.now):
            present = _living(facts, {other: f"the stand-in for {person.name}"}, barred) | present
    return dict(islice(present.items(), MOST_ASKED))
