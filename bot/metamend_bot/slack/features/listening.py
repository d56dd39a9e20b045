"""Messages: commands after a mention or in a direct message, and replies under our cards."""

import re
from datetime import timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from metamend_bot.slack import calls, typed
from metamend_bot.slack.actions import Action
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.calls import Call, Kept
from metamend_bot.slack.replies import Spot, reply
from metamend_bot.slack.routes import Bot, Routes
from metamend_bot.slack.views import answers
from metamend_bot.slack.visit import Visit
from metamend_core.context import Context
from metamend_core.documents import COLUMNS, key_in
from metamend_core.fields import Holds
from metamend_core.people import Person
from metamend_core.refusals import Refusal
from metamend_core.tasks import Origin, Place
from metamend_core.usecases import review

REMEMBERED_FOR = timedelta(days=3)
"""Slack sends an event again for up to a day."""
_FROM_PEOPLE = (None, "thread_broadcast", "file_share")
_NUMBER = r"(?:\s+#?\d+)?"
_PLAINLY = re.compile(
    rf"(?:approve|withdraw){_NUMBER}[.!]*"
    rf"|reject{_NUMBER}(?:[.!]*|\s*[:,–—].*|\s+-+\s.*|\s+because\s.*)"
    rf"|reassign{_NUMBER}\s+(?:to\s+)?<@[^<>]+>[.!]*",
    re.IGNORECASE | re.DOTALL,
)
_EDITED = "Editing a message does not change what I did with it. Send a new one."


class Heard(Struct, frozen=True):
    user_id: str
    channel: str
    ts: str
    thread: str
    text: str
    edit: str
    direct: bool
    addressed: bool
    """It mentions us, or is a direct message outside a thread."""
    shared: bool
    """People of another company read the channel."""
    link: str


def register(routes: Routes) -> None:
    routes.events["message"] = routes.events["app_mention"] = _message_posted
    routes.actions[Action.RESUME] = _choice_made


async def _message_posted(bot: Bot, body: dict[str, Any]) -> None:
    heard = _heard(bot, body)
    if heard is None or not (heard.addressed or heard.thread):
        return
    # We hear every reply in our channels. Those outside our threads cost a read, and are not stored.
    ours = heard.addressed or heard.direct
    if not ours and await bot.runner.read(_subjects, heard) == ((), None):
        return
    spot = Spot(heard.user_id, heard.channel, heard.thread)
    try:
        await Visit(bot, spot, {}).write(_take, bot.routes, heard)
    except Refusal as refusal:
        if heard.addressed or _PLAINLY.fullmatch(heard.text):
            await bot.runner.write(_turn_away, heard, spot, refusal)


def _heard(bot: Bot, body: dict[str, Any]) -> Heard | None:
    event = message = body["event"]
    if event.get("subtype") == "message_changed":
        message = event["message"]
        if message.get("text") == event.get("previous_message", {}).get("text"):
            return None
    if message.get("subtype") not in _FROM_PEOPLE or message.get("bot_id") or not message.get("user"):
        return None
    channel, ts, text = event["channel"], message["ts"], (message.get("text") or "").strip()
    thread = "" if message.get("thread_ts") in (None, ts) else message["thread_ts"]
    command = typed.after_mention(text, bot.workspace.bot_user_id)
    direct = event.get("channel_type") == "im"
    return Heard(
        user_id=message["user"],
        channel=channel,
        ts=ts,
        thread=thread,
        text=text if command is None else command,
        edit=(message.get("edited") or {}).get("ts", ""),
        direct=direct,
        addressed=command is not None or (direct and not thread),
        shared=bool(body.get("is_ext_shared_channel")),
        link="" if direct else bot.workspace.permalink(channel, ts, thread),
    )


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
    task_ids, asset_id = _subjects(cx, heard)
    public = not heard.direct and not heard.shared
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
    is_command = _is_command(cx, routes, heard, call)
    acted = f"acted/{heard.channel}/{heard.ts}"
    acted_before = cx.db.memos.get(acted, bool) if heard.edit else None
    if acted_before:
        if is_command:
            reply(cx, spot, answers.refusal(_EDITED))
        return
    answer: Message | Form | None = None
    try:
        with cx.db.attempt():
            if is_command:
                answer = calls.run(cx, routes, call)
            else:
                _comment(cx, call, heard, spot)
            if not is_command or routes.verbs[call.verb].writes:
                cx.db.memos.put(acted, cx.now + 10 * REMEMBERED_FOR, True)
    except Refusal as refusal:
        answer = calls.explain(cx, call, refusal)
    if isinstance(answer, Form):
        answer = answers.offer(
            "Slack lets me open a form after a click.", "Open the form", calls.keep(cx, Kept(call))
        )
    if answer:
        reply(cx, spot, answer, public=not heard.shared)


def _is_command(cx: Context, routes: Routes, heard: Heard, call: Call) -> bool:
    """A reply that does not address us is a command only where it can be nothing else."""
    if heard.addressed:
        return call.verb in routes.verbs or not call.task_ids
    if call.task_ids:
        number = typed.take_number(call.rest)[0]
        if number is None and _PLAINLY.fullmatch(heard.text):
            return True
        if number in call.task_ids and (call.verb == "reject" or _PLAINLY.fullmatch(heard.text)):
            return True
    elif call.asset_id is None:
        return True
    field = next((f for f in cx.fields if call.verb in (f.verb, f.remove_verb)), None)
    if call.asset_id is None or not call.rest or heard.text.endswith("?"):
        return False
    if field is None:
        return call.verb == "request"
    if field.holds is Holds.TEXT:
        return True
    if field.holds is Holds.PRINCIPAL:
        return calls.principal_in(cx, typed.take_word(call.rest)[0]) is not None
    # `tag pii` and `tag email pii` are commands, and `tag me when it is done` is not.
    word, rest = typed.take_word(call.rest)
    columns = cx.db.assets.get(call.asset_id).document.get(COLUMNS, {})
    values = rest if rest and key_in(columns, typed.name(word).removeprefix(".")) else call.rest
    return all(not typed.take_word(item)[1] for item in typed.items(values))


def _comment(cx: Context, call: Call, heard: Heard, spot: Spot) -> None:
    if not call.task_ids or not (words := call.text(cx, heard.text)):
        return
    review.comment(cx, call.actor, call.task_ids[-1], words)
    if call.verb == "reject":
        words = "I kept that as a comment. Did you mean to reject the proposal, with that as the reason?"
        key = calls.keep(cx, Kept(replace(call, public=False)))
        reply(cx, spot, answers.offer(words, "Reject", key))


async def _choice_made(visit: Visit) -> None:
    key, _, choice = visit.value.partition(":")

    def run(cx: Context, actor: Person) -> Form | None:
        call = calls.recall(cx, actor, key, int(choice))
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
        if answer and answer.asset_id and call.posted:
            # Replies are heard under a card that we posted, and not under one that replaced a question.
            reply(cx, visit.spot, answer, public=True)
            answer = None
        reply(cx, visit.spot, answer or picked, replaces=True)
        return None

    if form := await visit.write(run):
        await visit.open(form)
