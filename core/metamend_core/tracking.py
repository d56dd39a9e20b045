"""What the progress of a linked issue or pull request does to a task. These functions are pure."""

from collections.abc import Iterable

from msgspec.structs import replace

from metamend_core import rights
from metamend_core.decisions import Step
from metamend_core.events import Happened
from metamend_core.links import Item, Link, Progress
from metamend_core.ownership import Facts
from metamend_core.tasks import OpenTask, Status, Task


def may_close(handle: str, task: Task, facts: Facts) -> bool:
    """A link lends its tracker the right of whoever attached it. No tracker decides a change request."""
    if not isinstance(task, OpenTask):
        return False
    return (task.proposers == (handle,) and not task.campaign_id) or bool(rights.say_in(handle, task, facts))


def updated(known: Item, heard: Item) -> Item:
    """The item as we hold it after this news, which may be late or a repeat."""
    if known.as_of and heard.as_of and heard.as_of < known.as_of:
        return known
    # Neither is undone: a merge, which GitHub stamps to the second only, or work that was done and tidied up.
    if known.merged or (known.progress is Progress.DONE and heard.deleted):
        return known
    return heard


def closed(step: Step[OpenTask], link: Link, facts: Facts, *, in_campaign: bool) -> Step[Task]:
    """A campaign counts only what the catalog holds, and does not ask again after a dismissal."""
    note = link.item.news
    if in_campaign:
        note = f"{note} The catalog does not have the value yet, so it does not count as done."
    return step.then(
        facts,
        Happened.DISMISSED if in_campaign else Happened.RESOLVED,
        by=link.item.source,
        authority=f"linked by {facts.org.name(link.by)}",
        saying=note,
        status=Status.DISMISSED if in_campaign else Status.RESOLVED,
        decided_by=link.item.source,
        note=note,
        closed_by_link=link.id,
    )


def finisher(links: Iterable[Link]) -> Link | None:
    return next((link for link in links if link.closes and link.item.progress is Progress.DONE), None)


def arrived_late(task: OpenTask, facts: Facts) -> Step[Task] | None:
    """For a campaign's task that a tracker closed before the value reached the catalog."""
    if task.closed_by_link and task.status is Status.DISMISSED and task.need.is_met_by(facts.document):
        done = replace(task, closed_by_link=None, decided_by="", note="")
        return Step(done).then(facts, Happened.RESOLVED, status=Status.RESOLVED)
    return None
