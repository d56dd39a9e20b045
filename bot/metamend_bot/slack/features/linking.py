"""`link` and `unlink`, and the button that creates a Jira issue."""

from metamend_bot.slack import blocks as b
from metamend_bot.slack import typed
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.calls import Call, Misuse
from metamend_bot.slack.routes import Bot, Routes, Verb
from metamend_bot.slack.views.card import gist
from metamend_bot.slack.views.work import WorkAction, failure_words
from metamend_bot.slack.visit import Visit
from metamend_bot.trackers import jobs
from metamend_bot.trackers.configured import item_at
from metamend_bot.trackers.jira import verbatim
from metamend_bot.worker import Closing
from metamend_core.assets import Asset
from metamend_core.context import Context
from metamend_core.links import Item, Link
from metamend_core.ports.outbox import Claim
from metamend_core.tasks import OpenTask, Task
from metamend_core.usecases import filing, linking
from metamend_core.usecases.find import find_task
from metamend_core.usecases.look import look_at_task


def register(routes: Routes) -> None:
    routes.verbs["link"] = Verb(
        _link, "link 12|ASSET URL", "attach an issue or a pull request", "Organise", True
    )
    routes.verbs["unlink"] = Verb(_unlink, "unlink 12|ASSET URL", "take it off again", "Organise", True)
    routes.actions[WorkAction.CREATE_ISSUE] = _create_clicked
    routes.jobs[filing.FILE_ISSUE] = _file_issue


def _link(cx: Context, call: Call) -> Message:
    subject, item = _arguments(cx, call)
    if isinstance(subject, Asset):
        link = linking.link_asset(cx, call.actor, subject.id, item)
        place, effect = subject.name, "Its card shows it."
        if waiting := [task.id for task in cx.db.tasks.live_on([subject.id]) if isinstance(task, OpenTask)]:
            effect += f" To have it close a task, link it to that task, such as #{waiting[0]}."
    else:
        link = linking.link_task(cx, call.actor, subject, item)
        place, effect = f"#{subject}", _effect(link, find_task(cx, subject))
    policy = linking.policy_of(cx, item.tracker)
    if not (policy and (policy.token or policy.webhook_secret)):
        effect = "It is only shown: Metamend is not set up to follow that page."
    pieces = (
        "Linked ",
        b.link(link.item.url, b.cut(link.item.key, 100)),
        f" to {b.cut(place, 300)}. {effect}",
    )
    return Message(f"Linked {link.item.key} to {place}.", [b.line(*pieces)])


def _effect(link: Link, task: Task) -> str:
    if not isinstance(task, OpenTask):
        return "The proposal still needs its review here."
    if not task.live:
        return task.note
    if link.closes:
        return "The task closes when that is done."
    return "It closes the task only if someone who may decide the task links it too."


def _unlink(cx: Context, call: Call) -> Message:
    subject, item = _arguments(cx, call)
    if isinstance(subject, Asset):
        linking.unlink_asset(cx, call.actor, subject.id, item)
    else:
        linking.unlink_task(cx, call.actor, subject, item)
    return Message(
        f"Unlinked {item.key} from {subject.name if isinstance(subject, Asset) else f'#{subject}'}."
    )


def _arguments(cx: Context, call: Call) -> tuple[int | Asset, Item]:
    """Under a card, the task or the asset may be left out."""
    first, rest = typed.take_word(call.rest)
    address, more = typed.take_word(rest or first)
    if more or not address:
        raise Misuse("Name a task or an asset, and then one address.")
    # Slack wraps an address, and may have shortened the words that it shows.
    pasted = address[1:].partition(">")[0].partition("|")[0] if address.startswith("<") else address
    item = item_at(cx.policy, typed.name(pasted))
    if rest:
        number = typed.take_number(first)[0]
        return call.target(cx, first).asset if number is None else number, item
    if len(call.task_ids) == 1:
        return call.task_ids[0], item
    if call.asset_id:
        return cx.db.assets.get(call.asset_id), item
    raise Misuse("Which task or asset is it for?")


async def _create_clicked(visit: Visit) -> None:
    task = await visit.write(filing.order, int(visit.value))
    await visit.tell(
        Message(f"I am creating the Jira issue for #{task.id}. It will show on the task's card.")
    )


async def _file_issue(bot: Bot, claim: Claim) -> Closing | None:
    view = await bot.runner.read(look_at_task, int(claim.payload))
    task, words = view.task, gist(view.task, view.org)
    lines = [f"{task.asset}: {gist(task, view.org, 3_000)}"]
    if isinstance(task, OpenTask):
        lines += (f"- {outcome.name}  {failure_words(outcome)}".rstrip() for outcome in task.failing)
        lines += [task.question] if task.question else []
    ending = "closes when this issue is done" if isinstance(task, OpenTask) else "is reviewed in Slack"
    description = f"{verbatim(chr(10).join(lines))}\nFrom task #{task.id} in Metamend, which {ending}."
    return await jobs.file_issue(bot.runner, task.id, f"{b.cut(task.asset, 150)}: {words}", description)
