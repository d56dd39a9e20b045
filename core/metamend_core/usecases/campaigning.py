"""Starting and steering campaigns. An actor of None is the command line, which may do all of it."""

import re
from collections.abc import Collection
from datetime import date, timedelta

from msgspec import Struct
from msgspec.structs import replace

from metamend_core.assets import BUILT_IN
from metamend_core.campaigns import Campaign, Plan, Progress, Scope, State, require_steward
from metamend_core.context import Context
from metamend_core.needs import Need
from metamend_core.people import TEAM, Person
from metamend_core.refusals import BadValue, Refusal, Unclear, quoted
from metamend_core.usecases import enrol

NAME_LIMIT = 80
MOST_UNCLOSED = 50
_MOST_PATTERNS = 20
_PATTERN_LIMIT = 200
_OF_COLUMNS = re.compile(r"columns?[\s._-]+(.+)", re.IGNORECASE)


class Standing(Struct, frozen=True):
    campaign: Campaign
    teams: dict[str, Progress]

    @property
    def progress(self) -> Progress:
        return sum(self.teams.values(), Progress())


def make_plan(cx: Context, missing: str, scope: Scope, due: date | None = None, name: str = "") -> Plan:
    """From what someone typed. `missing` is a field, or "column" and a field."""
    of_columns = _OF_COLUMNS.fullmatch(missing.strip())
    field = cx.fields.called(of_columns[1] if of_columns else missing.strip())
    if of_columns and not field.on_columns:
        raise BadValue(f"A column has no {field.noun} of its own. Ask for “{field.noun}”.", field="field")
    if due and due < cx.now.astimezone(cx.policy.timezone).date():
        raise BadValue(f"{due} has passed. Pick a later due date.", field="due")
    if len(name := " ".join(name.split())) > NAME_LIMIT:
        raise BadValue(f"Shorten the name to {NAME_LIMIT} characters.", field="name")
    need, scope = Need(field.name, every_column=bool(of_columns)), _checked(cx, scope)
    default = f"Missing {need.plural(cx.fields)}" + ("" if scope == Scope() else f" in {scope.words}")
    default = default if len(default) <= NAME_LIMIT else default[: NAME_LIMIT - 1] + "…"
    return Plan(name=name or default, need=need, scope=scope, due=due)


def start(cx: Context, actor: Person | None, plan: Plan) -> tuple[Campaign, bool]:
    """Returns the campaign, and whether it is new: the same need and scope make the same campaign.

    Its tasks are opened by a job. The command line does that job itself, and leaves it in case it is cut off.
    """
    if actor:
        require_steward(cx.org, actor.handle, plan.scope)
    # There is no row to lock yet, so two starts take turns on the roster.
    cx.db.people.lock()
    unclosed = cx.db.campaigns.unclosed()
    if same := next((c for c in unclosed if (c.need, c.scope) == (plan.need, plan.scope)), None):
        same = find_campaign(cx, same.id, lock=True)
        return cx.db.campaigns.save(replace(same, due=plan.due or same.due)), False
    if len(unclosed) >= MOST_UNCLOSED:
        raise Refusal(f"{MOST_UNCLOSED} campaigns are open, which is the limit. Close one.")
    enrol.sweep_soon(cx, timedelta(minutes=0 if actor else 1))
    campaign = Campaign(
        name=plan.name,
        need=plan.need,
        scope=plan.scope,
        due=plan.due,
        started_by=actor.handle if actor else "",
        started_at=cx.now,
    )
    return cx.db.campaigns.save(campaign), True


def steer(cx: Context, actor: Person | None, campaign_id: int, state: State) -> Campaign:
    """Pause, resume or close. Digests follow at once, and a job closes the tasks that nothing else wants."""
    campaign = find_campaign(cx, campaign_id, lock=True)
    if actor:
        require_steward(cx.org, actor.handle, campaign.scope)
    if campaign.state is state:
        return campaign
    if campaign.state is State.CLOSED:
        raise Refusal(f"Campaign {campaign_id} is closed for good. Start a new one.")
    if state is State.CLOSED:
        campaign = replace(campaign, closed_at=cx.now, final=cx.whole.db.campaigns.progress(campaign_id))
        enrol.sweep_soon(cx, timedelta(minutes=0 if actor else 1))
    return cx.db.campaigns.save(replace(campaign, state=state))


def find_campaign(cx: Context, campaign_id: int, *, lock: bool = False) -> Campaign:
    if campaign := cx.db.campaigns.get(campaign_id, lock=lock):
        return campaign
    raise Refusal(f"There is no campaign {campaign_id}. Use “campaign list” to see them.")


def standing(cx: Context, campaign: Campaign) -> Standing:
    """The final figures count every asset, so a viewer from whom some are hidden gets today's."""
    final = None if cx.veil else campaign.final
    return Standing(campaign, cx.db.campaigns.progress(campaign.id) if final is None else final)


def _checked(cx: Context, scope: Scope) -> Scope:
    """In one spelling, so that equal scopes compare equal."""
    patterns = {pattern.strip().lower() for pattern in scope.patterns} - {""}
    if len(patterns) > _MOST_PATTERNS or any(len(pattern) > _PATTERN_LIMIT for pattern in patterns):
        message = f"Use at most {_MOST_PATTERNS} patterns, of {_PATTERN_LIMIT} characters each."
        raise BadValue(message, field="patterns")
    # An asset may name a domain that nobody declared.
    domain = cx.org.domains.get(scope.domain.strip().casefold())
    teams = [team.name for team in cx.org.teams.values()]
    return Scope(
        tuple(sorted(patterns)),
        domain.name if domain else scope.domain.strip(),
        scope.source and _one_of("source", scope.source, [BUILT_IN, *cx.policy.sources]),
        tuple(sorted({kind.strip().casefold() for kind in scope.kinds} - {""})),
        tuple(sorted({_one_of("team", name.strip().removeprefix(TEAM), teams) for name in scope.teams})),
    )


def _one_of(noun: str, typed: str, names: Collection[str]) -> str:
    if found := next((name for name in names if name.casefold() == typed.casefold()), None):
        return found
    advice = "Pick one that exists." if names else "The policy file names none."
    raise Unclear(
        f"There is no {noun} {quoted(typed)}. {advice}", field=noun, typed=typed, choices=[*names][:40]
    )
