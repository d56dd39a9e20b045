"""Messages: commands after a mention or in a direct message, and replies under our cards."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from metamend_bot.slack import calls, intent, typed
from metamend_bot.slack.actions import Action
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.calls import Call, Kept
from metamend_bot.slack.courier import viewer_in
from metamend_bot.slack.heard import Heard, heard_in
from metamend_bot.slack.intent import Intent
from metamend_bot.slack.replies import Spot, reply
from metamend_bot.slack.routes import Bot, Routes
from metamend_bot.slack.views import answers
from metamend_bot.slack.visit import Visit
from metamend_core.context import Context
from metamend_core.jobs import Job, Priority, TryLater
from metamend_core.org import EVERYONE
from metamend_core.people import Person
from metamend_core.ports.outbox import Claim
from metamend_core.refusals import Refusal, quoted
from metamend_core.tasks import ChangeRequest, Origin, Place
from metamend_core.usecases import review

REMEMBERED_FOR = timedelta(days=3)
"""Slack sends an event again for up to a day."""
_EARLY = "early_reply"
_ROW_AWAITED_FOR = timedelta(minutes=1)
_NOT_IN_CHANNELS = "In a channel I know nothing of restricted domains. For those, use /meta or message me."
_EDITED = "Editing a message does not change what I did with it. Send a new one."


class Early(Struct, frozen=True):
    """A reply under a message of ours that is posted, and not yet stored."""

    heard: Heard
    until: datetime


def register(routes: Routes) -> None:
    routes.jobs[_EARLY] = _hear_again
    routes.events["message"] = routes.events["app_mention"] = _message_posted
    routes.actions[Action.RESUME] = _choice_made


async def _message_posted(bot: Bot, body: dict[str, Any]) -> None:
    heard = heard_in(bot, body)
    if heard is None or not (heard.addressed or heard.thread):
        return
    if heard.under_ours and await bot.runner.read(_is_unknown, heard):
        await bot.runner.write(_put_off, heard)
    else:
        await _hear(bot, heard)


def _is_unknown(cx: Context, heard: Heard) -> bool:
    return all(m.ts != heard.thread for m in cx.db.messages.in_thread(heard.channel, heard.thread))


def _put_off(cx: Context, heard: Heard) -> None:
    key, lane = f"{heard.channel}/{heard.ts}/{heard.edit}", f"{_EARLY}/{heard.channel}/{heard.thread}"
    early = Early(heard, cx.now + _ROW_AWAITED_FOR)
    cx.db.outbox.put([Job(topic=_EARLY, key=key, lane=lane, priority=Priority.REPLY, payload=early)], cx.now)


async def _hear_again(bot: Bot, claim: Claim) -> None:
    early = msgspec.json.decode(claim.payload, type=Early)
    if await bot.runner.read(lambda cx: cx.now < early.until and _is_unknown(cx, early.heard)):
        raise TryLater("the message above it is not stored yet", seconds=1)
    await _hear(bot, early.heard)


async def _hear(bot: Bot, heard: Heard) -> None:
    # We hear every reply in our channels. Those outside our threads cost a read, and are not stored.
    ours = heard.addressed or heard.direct
    if not ours and await bot.runner.read(_subjects, heard) == ((), None):
        return
    spot = Spot(heard.user_id, heard.channel, heard.thread)
    try:
        await Visit(bot, spot, {}).write(_take, bot.routes, heard)
    except Refusal as refusal:
        if heard.addressed or intent.plainly_decides(heard.text):
            await bot.runner.write(_turn_away, heard, spot, refusal)


def _subjects(cx: Context, heard: Heard) -> tuple[tuple[int, ...], int | None]:
    """The tasks and the asset whose cards stand above the message, in its thread."""
    above = (
        [m for m in cx.db.messages.in_thread(heard.channel, heard.thread) if m.ts < heard.ts]
        if heard.thread
        else []
    )
    tasks = cx.db.tasks.several({m.task_id for m in above if m.task_id})
    heads = {m.task_id for m in above if m.ts == heard.thread}
    # A card in someone else's thread stops listening once it is settled.
    task_ids = tuple(task.id for task in tasks if task.live or task.id in heads)
    return task_ids, next((m.asset_id for m in reversed(above) if m.asset_id), None)


def _is_new(cx: Context, heard: Heard) -> bool:
    """One message arrives as `message` and as `app_mention`, each of them perhaps several times."""
    return cx.db.memos.claim(f"heard/{heard.channel}/{heard.ts}/{heard.edit}", cx.now + REMEMBERED_FOR)


def _turn_away(cx: Context, heard: Heard, spot: Spot, refusal: Refusal) -> None:
    if _is_new(cx, heard):
        reply(cx, spot, answers.refusal(str(refusal)))


def _take(cx: Context, actor: Person, routes: Routes, heard: Heard) -> None:
    if not _is_new(cx, heard):
        return
    public = not heard.direct and not heard.shared
    if public:
        cx.narrow(EVERYONE)
    task_ids, asset_id = _subjects(cx, heard)
    thread = heard.thread or (heard.ts if public else "")
    call = replace(
        calls.parse(actor, heard.text),
        origin=Origin(Place(channel=heard.channel, thread=thread) if public else None, heard.link),
        task_ids=task_ids,
        asset_id=asset_id,
        public=public,
        posted=not heard.shared,
    )
    spot = Spot(heard.user_id, heard.channel, thread)
    if heard.addressed:
        meant = intent.of_address(routes, call, heard.text, in_passing=heard.in_passing)
    else:
        meant = intent.of_reply(cx, call, heard.text, direct=heard.direct)
    acted = f"acted/{heard.channel}/{heard.ts}"
    # Events come in any order, so this may also be the original of an edit that we have acted on.
    acted_before = cx.db.memos.get(acted, bool)
    if acted_before:
        if heard.edit and (meant is Intent.COMMAND or call.task_ids):
            reply(cx, spot, answers.refusal(_EDITED))
        return
    answer: Message | Form | None = None
    try:
        with cx.db.attempt():
            if meant is Intent.COMMAND:
                answer = calls.run(cx, routes, call)
            else:
                answer = _talk(cx, call, heard, doubtful=meant is Intent.DOUBTFUL)
            if routes.verbs[call.verb].writes if meant is Intent.COMMAND else answer or call.task_ids:
                cx.db.memos.put(acted, cx.now + 10 * REMEMBERED_FOR, True)
    except Refusal as refusal:
        answer = calls.explain(cx, call, refusal)
        if cx.veil and cx.veil.domains != cx.org.hidden_from(actor.handle):
            reply(cx, Spot(heard.user_id, heard.channel, heard.thread), answers.refusal(_NOT_IN_CHANNELS))
    if isinstance(answer, Form):
        answer = answers.offer(
            "Slack lets me open a form after a click.", "Open the form", calls.keep(cx, Kept(call))
        )
    if answer:
        # Nobody else needs to watch us misunderstand a conversation.
        aside = meant is not Intent.COMMAND or (heard.in_passing and call.verb not in routes.verbs)
        reply(
            cx,
            Spot(heard.user_id, heard.channel, heard.thread) if aside else spot,
            answer,
            public=not (heard.shared or aside),
        )


def _talk(cx: Context, call: Call, heard: Heard, *, doubtful: bool) -> Message | None:
    """Keeps a comment. Where more may have been meant, that is one click away."""
    kept = "I have done nothing with that."
    if call.task_ids and (words := call.text(cx, heard.said)):
        task = review.comment(cx, call.actor, call.task_ids[-1], words)
        kept = "I kept that as a comment."
        asked = isinstance(task, ChangeRequest) and call.actor.handle in task.route.assignees
        if asked and intent.agrees(heard.text):
            approval = replace(call, verb="approve", rest=str(task.id), public=False)
            return answers.offer(
                f"{kept} Did you mean to approve #{task.id}?", "Approve", calls.keep(cx, Kept(approval))
            )
        if call.verb == "reject" and not task.waiting:
            return None
    if not doubtful:
        return answers.refusal(f"{kept} Use “help” to see my commands.") if heard.addressed else None
    if call.verb == "reject":
        question = "Did you mean to reject the proposal, with that as the reason?"
    else:
        question = f"Did you mean the command {quoted(typed.decode(heard.text), 200)}?"
    key = calls.keep(cx, Kept(replace(call, public=False)))
    return answers.offer(f"{kept} {question}", call.verb.capitalize(), key)


async def _choice_made(visit: Visit) -> None:
    key, _, choice = visit.value.partition(":")

    def run(cx: Context, actor: Person) -> Form | None:
        call = calls.recall(cx, actor, key, int(choice))
        if call.posted:
            cx.narrow(viewer_in(visit.spot.channel, actor.handle))
        answer: Message | Form | None
        try:
            with cx.db.attempt():
                answer = calls.run(cx, visit.bot.routes, call)
        except Refusal as refusal:
            answer = calls.explain(cx, call, refusal)
        if isinstance(answer, Form):
            return answer
        calls.forget(cx, key)
        picked = answers.refusal(
            f"{actor.name} picked {[*call.picked.values(), call.verb][len(call.picked) - 1]}."
        )
        if answer and (answer.asset_id or answer.shows) and call.posted:
            # Replies are heard under a card that we posted, and not under one that replaced a question.
            reply(cx, visit.spot, answer, public=True)
            answer = None
        reply(cx, visit.spot, answer or picked, replaces=True)
        return None

    if form := await visit.write(run):
        await visit.open(form)
