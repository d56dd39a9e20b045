"""Labels that a catalog's own classifier has suggested, brought to the owners for review."""

from collections.abc import Collection

from metamend_core import outcomes
from metamend_core.assets import Asset
from metamend_core.changes import Edit
from metamend_core.context import Context
from metamend_core.decisions import Step
from metamend_core.documents import Document, counted, leaves, value_at
from metamend_core.events import Happened
from metamend_core.refusals import Refusal
from metamend_core.tasks import ChangeRequest, Task
from metamend_core.usecases.draft import Wish, draft
from metamend_core.usecases.record import record_all

RETRACTED = "The catalog no longer suggests it."


def suggestions(document: Document) -> list[Edit]:
    return [Edit(path, value) for path, value in leaves(document) if value and counted(value) is None]


def bring_in(cx: Context, asset_ids: Collection[int]) -> int:
    """One bundled change request per suggestion, once: a rejected one does not return. Says how many."""
    assets = {asset.id: asset for asset in cx.db.assets.several(asset_ids, lock=True) if not asset.gone}
    steps: list[tuple[Step[Task], Asset]] = []
    for task in cx.db.tasks.live_on(assets):
        asset = assets[task.asset_id]
        if isinstance(task, ChangeRequest) and task.waiting and not task.askers:
            edit = task.change.edits[0]
            if value_at(asset.document, edit.path) is None and cx.db.memos.forget(_key(asset, edit)):
                steps.append((outcomes.lapsed(task, RETRACTED, cx.facts(asset)), asset))
    new = [(step, a) for a in assets.values() for e in suggestions(a.document) if (step := _ask(cx, a, e))]
    record_all(cx, steps + new, silent=True)
    return len(new)


def _ask(cx: Context, asset: Asset, edit: Edit) -> Step[Task] | None:
    if edit.field not in cx.fields or cx.db.memos.get(_key(asset, edit), bool):
        return None
    try:
        change = draft(cx, asset, [Wish(edit.field, edit.member, edit.column)])
    except Refusal:
        # Nobody is asked about what could not be confirmed.
        return None
    cx.db.memos.put(_key(asset, edit), None, True)
    if cx.db.tasks.twin(asset.id, change.fingerprint):
        return None
    task = ChangeRequest(
        asset_id=asset.id, asset=asset.name, created_at=cx.now, updated_at=cx.now, bundled=True, change=change
    )
    return Step(task).then(cx.facts(asset), Happened.PROPOSED, by=asset.source, shows=change)


def _key(asset: Asset, edit: Edit) -> str:
    return f"suggested/{asset.id}{edit.pointer.casefold()}"
