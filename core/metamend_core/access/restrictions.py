"""Keeping assets in their restricted domain.

Only a steward's approval moves one out, never a sync or import.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from metamend_core.access.org import Org
from metamend_core.context import Context
from metamend_core.model.assets import BUILT_IN, Asset
from metamend_core.model.changes import Change, Edit
from metamend_core.model.events import EventType
from metamend_core.model.people import Domain
from metamend_core.model.tasks import ChangeRequest
from metamend_core.reviews import outcomes
from metamend_core.reviews.decisions import Step
from metamend_core.reviews.save import save_tasks
from metamend_core.sync import local_fields

_DOMAIN = ("domain",)
_ORIGIN = "policy:restricted"
_WOULD_LEAVE = " would take it out of a restricted domain. It stays hidden unless you agree."
_LOOKALIKE = "It may be one of this domain’s assets, renamed or copied."
_OUTDATED = "The file or source no longer asks for this move."


def add(cx: Context, new: Sequence[Asset], namesakes: Mapping[str | None, Asset]) -> list[Asset]:
    """Store new assets. One that matches a restricted pattern starts in that domain, not an open one.

    So does one whose namesake, given by the new asset's ref, is restricted: it may be the same table.
    """
    remember(cx)
    held = [_pinned(asset, _starting_in(cx.org, asset, namesakes.get(asset.ref))) for asset in new]
    added = cx.db.assets.add(held)
    for said, kept, asset in zip(new, held, added, strict=True):
        if kept is not said:
            _ask_stewards(cx, asset, said)
    return added


def keep_restricted(cx: Context, before: Asset, after: Asset) -> Asset:
    """Return what a file or source says of a locked asset, without any move out of its restricted domain.

    Such a move becomes a change request for the domain's stewards.
    """
    held = _pinned(after, staying_in(cx.org, before, after))
    if held is not after and not held.gone:
        _ask_stewards(cx, held, after)
    elif said_before := local_fields.with_source_domain(before):
        said, home = local_fields.with_source_domain(held) or held, cx.org.restriction(held.document)
        if home is None or cx.org.restriction(said.document) is home:
            withdraw_moves(cx, [held])
        elif cx.org.domain_key(said.document) != cx.org.domain_key(said_before.document) and not held.gone:
            _ask_stewards(cx, held, said)
    return held


def withdraw_moves(cx: Context, assets: Collection[Asset]) -> None:
    """Withdraw the waiting moves that `hold` opened on these locked assets, unless a person joined."""
    by_id = {asset.id: asset for asset in assets}
    steps = [
        (outcomes.lapsed(task, _OUTDATED, cx.facts(by_id[task.asset_id])), by_id[task.asset_id])
        for task in (cx.db.tasks.live_on(by_id) if by_id else ())
        if isinstance(task, ChangeRequest) and task.waiting and not task.proposers
        if any(note.endswith(_WOULD_LEAVE) for note in task.change.notes)
    ]
    if steps:
        save_tasks(cx, steps, silent=True)


def hold_by_pattern(cx: Context, asset: Asset) -> Asset:
    """Return a locked asset in the restricted domain that its name fits, as `add` would have stored it."""
    held = _pinned(asset, home_by_name(cx.org, asset))
    if held is not asset:
        _ask_stewards(cx, held, asset)
    return held


def hold_like(cx: Context, asset: Asset, former: Asset) -> Asset:
    """Return an open asset in the restricted domain of the one that it seems to replace, if there is one."""
    if cx.org.restriction(asset.document) or not cx.org.restriction(former.document):
        return asset
    return _pinned(asset, cx.org.domain_of(former.document))


def ask_to_release(cx: Context, versions: Sequence[tuple[Asset, Asset]]) -> None:
    """Ask the stewards whether the assets of `hold_like` may be where their file or source has them."""
    for said, held in versions:
        _ask_stewards(cx, held, said, _LOOKALIKE)


def staying_in(org: Org, before: Asset | None, after: Asset) -> str | None:
    """Return the restricted domain that the new version would leave, and must stay in, or None."""
    if not org.restricts or (before and before.proposed):
        return None
    if before and (home := org.restriction(before.document)):
        return None if org.restriction(after.document) is home else org.domain_of(before.document)
    was_let_out = before and (before.name == after.name or home_by_name(org, before))
    return None if was_let_out else home_by_name(org, after)


def remember(cx: Context) -> None:
    """Store the names of the restricted domains, so that their assets stay hidden if the policy drops one."""
    org = cx.org
    declared = (name for name in org.policy.domains if org.restriction({"domain": name}))
    names = sorted((*declared, *(domain.name for domain in org.retired.values())))
    if names != [domain.name for domain in org.roster.domains if domain.members is not None]:
        cx.db.people.replace_groups(_ORIGIN, (), [Domain(name, members=()) for name in names])
        cx.reread_org()


def with_restricted_parents(org: Org, domains: Sequence[Domain]) -> list[Domain]:
    """Return a catalog's domains, with those that lie in a restricted one still under the same parent.

    Otherwise moving or deleting a domain in the catalog would reveal all its assets at once.
    """
    said = {domain.name.casefold(): domain for domain in domains}
    for key, parent in org.catalog_parents.items():
        if parent and org.restriction({"domain": parent}):
            said[key] = replace(said.get(key, Domain(org.domains[key].name)), parent=parent)
    return list(said.values())


def _starting_in(org: Org, asset: Asset, namesake: Asset | None) -> str | None:
    by_namesake = namesake and not org.restriction(asset.document) and staying_in(org, namesake, asset)
    return by_namesake or staying_in(org, None, asset)


def home_by_name(org: Org, asset: Asset) -> str | None:
    """Return the restricted domain that the asset's name matches, if its `domain` field names an open one."""
    if "domain" not in asset.document or org.restriction(asset.document):
        return None
    by_name = {"name": asset.name, "kind": asset.kind}
    return org.domain_of(by_name) if org.restriction(by_name) else None


def _pinned(asset: Asset, domain: str | None) -> Asset:
    if domain is None:
        return asset
    change = Change((Edit(_DOMAIN, asset.document.get("domain"), domain),), local_paths=(_DOMAIN,))
    if asset.source == BUILT_IN:
        return replace(asset, document=change.apply(asset.document))
    return local_fields.with_domain_held(asset, change)


def _ask_stewards(cx: Context, held: Asset, said: Asset, *why: str) -> None:
    origin = "An import" if held.source == BUILT_IN else f"The source {held.source}"
    change = Change(
        (Edit(_DOMAIN, held.document.get("domain"), cx.org.domain_of(said.document)),),
        notes=(*why, origin + _WOULD_LEAVE),
        local_paths=() if held.source == BUILT_IN else (_DOMAIN,),
    )
    live = (task for task in cx.db.tasks.live_on([held.id]) if isinstance(task, ChangeRequest))
    if all(task.change.fingerprint != change.fingerprint for task in live):
        withdraw_moves(cx, [held])
        task = ChangeRequest(
            asset_id=held.id, asset=held.name, created_at=cx.now, updated_at=cx.now, change=change
        )
        # One file can move thousands of assets, so send no cards: the digest and the Home tab list them.
        step = Step(task).then(cx.facts(held), EventType.PROPOSED, shows=change)
        save_tasks(cx, [(step, held)], silent=True)
