"""Previewing suggestions, switching them, and sweeping for them. An actor of None is the command line."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta

from msgspec import Struct, field

from metamend_core.campaigns import may_steer, steered_domains, steers_all
from metamend_core.context import Context, Runner
from metamend_core.jobs import Job, Priority
from metamend_core.people import Person
from metamend_core.refusals import Refusal, Unclear, listed, quoted
from metamend_core.routing import route
from metamend_core.suggestions import Kind, Switch
from metamend_core.tasks import ChangeRequest
from metamend_core.usecases import suggested
from metamend_core.usecases.suggested import SWITCHES, Load, switches

SWEEP = "suggestions_sweep"
EXAMPLES = 5
_READ_AT_ONCE = 200
_WRITTEN_AT_ONCE = 20


class Preview(Struct):
    switch: Switch
    new: int = 0
    standing: int = 0
    held_back: int = 0
    people: Counter[str] = field(default_factory=Counter)
    impossible: Counter[str] = field(default_factory=Counter)
    examples: list[ChangeRequest] = []


def make_switch(cx: Context, actor: Person | None, kind: str, domain: str = "") -> Switch:
    """From what someone typed. A steward of just one domain need not name it."""
    if actor and not domain and len(places := own_places(cx, actor)) == 1:
        domain = places[0]
    known = cx.org.domains.get(domain.strip().casefold())
    # A domain can leave the policy file while its switch is on.
    left = next((s.domain for s in switches(cx) if s.domain.casefold() == domain.strip().casefold()), "")
    switch = Switch(Kind.called(kind), known.name if known else left)
    require_steward(cx, actor, switch)
    if domain and not switch.domain:
        names = [each.name for each in cx.org.domains.values()][:40]
        raise Unclear(f"There is no domain {quoted(domain)}.", field="domain", typed=domain, choices=names)
    return switch


def own_places(cx: Context, actor: Person) -> list[str]:
    """The widest domains that this person is a steward of. The empty name is the whole catalog."""
    if steers_all(cx.org, actor.handle):
        return [""]
    own = steered_domains(cx.org, actor.handle)
    return [name for name in own if cx.org.domains[name.casefold()].parent not in own]


def shown_switches(cx: Context, actor: Person) -> list[Switch]:
    hidden = cx.org.hidden_from(actor.handle)
    return [switch for switch in switches(cx) if switch.domain.casefold() not in hidden]


def require_steward(cx: Context, actor: Person | None, switch: Switch) -> None:
    if actor is None or may_steer(cx.org, actor.handle, switch.scope):
        return
    if domains := steered_domains(cx.org, actor.handle):
        raise Refusal(f"You can switch suggestions in domain {listed(domains[:10], 'or')} alone. Name it.")
    stewards = cx.org.everyone_in(cx.policy.stewards) or cx.org.admins
    advice = f" Ask {listed(map(cx.org.name, stewards[:3]), 'or')}." if stewards else ""
    raise Refusal(f"Only stewards can switch suggestions.{advice}")


def switch_on(cx: Context, actor: Person | None, switch: Switch) -> None:
    require_steward(cx, actor, switch)
    on = cx.db.memos.lock(SWITCHES, None, list[Switch]) or []
    cx.db.memos.put(SWITCHES, None, [*dict.fromkeys((*on, switch))])
    _sweep_for(cx, actor)


def switch_off(cx: Context, actor: Person | None, switch: Switch) -> None:
    """Also in the domains under it. A job withdraws those that wait."""
    require_steward(cx, actor, switch)
    on = cx.db.memos.lock(SWITCHES, None, list[Switch]) or []
    if wider := next((each for each in on if each != switch and _includes(cx, each, switch)), None):
        raise Refusal(f"Suggested {switch.kind} are on for {wider.scope.words}. Switch them off there.")
    cx.db.memos.put(SWITCHES, None, [each for each in on if not _includes(cx, switch, each)])
    _sweep_for(cx, actor)


async def preview(
    runner: Runner, actor: Person | None, switch: Switch, seen: Callable[[int], None] = lambda _: None
) -> Preview:
    """What switching it on would do now. It writes nothing."""
    whole, load = Preview(switch), Load()

    def look(cx: Context, last: int) -> list[int]:
        if actor:
            cx.narrow(actor.handle)
        assets = cx.db.assets.after(last, _READ_AT_ONCE)
        found = suggested.survey(cx, assets, [switch], load)
        whole.new += len(found.new)
        whole.standing += found.standing
        whole.held_back += found.held_back
        whole.impossible += found.impossible
        for task, asset in found.new:
            whole.people.update([*route(task, cx.facts(asset)).assignees])
            if len(whole.examples) < EXAMPLES and sum(t.asset_id == asset.id for t in whole.examples) < 2:
                whole.examples.append(task)
        return [asset.id for asset in assets]

    last = count = 0
    while ids := await runner.read(look, last):
        last, count = ids[-1], count + len(ids)
        seen(count)
    return whole


async def sweep(runner: Runner, seen: Callable[[int], None] = lambda _: None) -> int:
    """Read every asset, and write only where something is due. Says how many suggestions it made."""
    last = count = made = 0
    while ids := await runner.read(
        lambda cx, after: cx.db.suggestions.assets_after(after, _READ_AT_ONCE), last
    ):
        made += await _update(runner, ids)
        last, count = ids[-1], count + len(ids)
        seen(count)
    return made


async def look_at(runner: Runner, asset_ids: Collection[int]) -> None:
    """The handler of `suggested.LOOK`. A description reaches two steps down."""

    def affected(cx: Context) -> list[int]:
        below = set(cx.db.suggestions.built_from(asset_ids))
        return sorted({*asset_ids, *below, *cx.db.suggestions.built_from(below)})

    ids = await runner.read(affected)
    for start in range(0, len(ids), _READ_AT_ONCE):
        await _update(runner, ids[start : start + _READ_AT_ONCE])


def sweep_soon(cx: Context, after: timedelta = timedelta()) -> None:
    job = Job(topic=SWEEP, key="all", lane=SWEEP, priority=Priority.BULK, not_before=cx.now + after)
    cx.db.outbox.put([job], cx.now)


def sweep_if_due(cx: Context) -> None:
    """Once a day, for those held back, and as soon as the policy file says something else."""
    if switches(cx):
        policy = cx.policy.model_dump_json(include={"classifications", "domains", "teams", "default_owners"})
        state = f"{cx.now.date()}/{hashlib.blake2b(policy.encode(), digest_size=8).hexdigest()}"
        if cx.db.memos.get(SWEEP, str) != state:
            cx.db.memos.put(SWEEP, None, state)
            sweep_soon(cx)


async def _update(runner: Runner, asset_ids: Sequence[int]) -> int:
    def stale(cx: Context) -> list[int]:
        found = suggested.survey(cx, cx.db.assets.several(asset_ids), switches(cx), Load())
        return sorted(found.asset_ids)

    due, made = await runner.read(stale), 0
    for start in range(0, len(due), _WRITTEN_AT_ONCE):
        made += await runner.write(suggested.reconcile, due[start : start + _WRITTEN_AT_ONCE])
    return made


def _sweep_for(cx: Context, actor: Person | None) -> None:
    """The command line sweeps by itself, and leaves the job in case it is cut off."""
    sweep_soon(cx, timedelta(minutes=0 if actor else 1))


def _includes(cx: Context, wide: Switch, narrow: Switch) -> bool:
    over = (domain.name for domain in cx.org.domains_over({"name": "", "domain": narrow.domain}))
    return wide.kind is narrow.kind and wide.domain in ("", narrow.domain, *(over if narrow.domain else ()))
