"""`move`: many assets to a domain, after a preview."""

import base64
import uuid
from enum import StrEnum

import msgspec
from msgspec import Struct

from metamend_bot import move_words
from metamend_bot.slack import blocks as b
from metamend_bot.slack import replies, typed
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.calls import Call, Misuse
from metamend_bot.slack.desks import catch_up
from metamend_bot.slack.replies import Spot
from metamend_bot.slack.routes import Bot, Routes, Verb
from metamend_bot.slack.views import answers
from metamend_bot.slack.visit import Visit
from metamend_bot.worker import Closing
from metamend_core.context import Context
from metamend_core.jobs import Job
from metamend_core.people import Person
from metamend_core.ports.outbox import Claim
from metamend_core.refusals import Refusal
from metamend_core.usecases import moving
from metamend_core.usecases.moving import Preview

_CHANGED = "The catalog has changed since that preview, so nothing was moved. Look at this one."


class MoveAction(StrEnum):
    CONFIRM = "confirm_move"


class _Offer(Struct, frozen=True, array_like=True):
    """What the button holds, so that a preview writes nothing."""

    key: str
    user_id: str
    pattern: str
    domain: str
    digest: str


def register(routes: Routes) -> None:
    purpose = "many assets to a domain, after a preview"
    routes.verbs["move"] = Verb(_typed, "move shop.web.* to DOMAIN", purpose, "Organise")
    routes.actions[MoveAction.CONFIRM] = _confirmed
    routes.jobs[moving.MOVE] = _carry_out


def _typed(cx: Context, call: Call) -> Message:
    pattern, rest = typed.take_word(call.rest)
    word, more = typed.take_word(rest)
    domain = typed.name(more if word.casefold() in ("to", "into") else rest)
    if not domain:
        raise Misuse("Which assets, and to which domain?")
    # A star is part of a pattern here, and no mark of bold text.
    pattern = typed.unquote(typed.decode(pattern)).strip("`")
    return _preview(moving.preview(cx, call.actor, pattern, call.meant("domain", domain)), call.actor)


def _preview(preview: Preview, actor: Person) -> Message:
    offer = _Offer(uuid.uuid4().hex, actor.id, preview.pattern, preview.domain, preview.digest)
    value = base64.urlsafe_b64encode(msgspec.msgpack.encode(offer)).decode()
    more = len(preview.ids) - len(preview.names)
    names: list[list[b.Piece]] = [[b.code(name, 200)] for name in preview.names]
    names += [[f"and {more:,} more"]] if more else []
    words = move_words.headline(preview)
    label = f"{'Propose to move' if preview.awaited else 'Move'} {move_words.assets(len(preview.ids))}"
    return Message(
        words,
        [
            b.rich(b.paragraph(b.bold(words, 300)), b.bullets(names)),
            b.line(b.cut("\n".join(move_words.consequences(preview)), 2_500)),
            b.actions(b.button(label, MoveAction.CONFIRM, value, "primary")),
            b.context("This is a preview. Nothing has changed yet."),
        ],
    )


async def _confirmed(visit: Visit) -> None:
    offer = msgspec.msgpack.decode(base64.urlsafe_b64decode(visit.value), type=_Offer)
    if offer.user_id != visit.spot.user_id:
        raise Refusal("This preview is someone else's. Type the command to get your own.")
    now = await visit.read(moving.preview, offer.pattern, offer.domain)

    def start(cx: Context, actor: Person) -> None:
        if now.digest != offer.digest:
            replies.reply(cx, visit.spot, answers.before(_CHANGED, _preview(now, actor)), replaces=True)
        elif moving.start(cx, actor, offer.key, now):
            job = Job(topic=moving.MOVE, key=offer.key, lane=f"{moving.MOVE}/{actor.id}", payload=visit.spot)
            cx.db.outbox.put([job], cx.now)

    await visit.write(start)


async def _carry_out(bot: Bot, claim: Claim) -> Closing:
    spot = msgspec.json.decode(claim.payload, type=Spot)
    move = await moving.carry_out(bot.runner, claim.key)

    def tell(cx: Context) -> None:
        if move:
            replies.reply(cx, spot, Message(move_words.outcome(move)), replaces=True)
        catch_up(cx)

    return tell
