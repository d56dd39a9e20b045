"""A typed command, from its words to its answer."""

import difflib
import uuid
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from metamend_bot.slack import typed
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.routes import Routes
from metamend_bot.slack.views import answers
from metamend_bot.slack.views.card import card
from metamend_core.assets import Target
from metamend_core.context import Context
from metamend_core.people import TEAM, Person, principal
from metamend_core.refusals import Outdated, Refusal, Unclear, quoted
from metamend_core.tasks import Origin
from metamend_core.usecases.find import TARGET, find_target
from metamend_core.usecases.look import look_at_task

KEPT_FOR = timedelta(days=7)
LONGEST_COMMAND = 60_000
_VERB = "verb"
_QUICKLY_RETYPED = 60


class Call(Struct, frozen=True, omit_defaults=True):
    actor: Person
    verb: str
    rest: str
    """What follows the verb, raw as Slack sent it."""
    origin: Origin = Origin()
    task_ids: tuple[int, ...] = ()
    asset_id: int | None = None
    """What the thread that it was typed in is about."""
    public: bool = False
    """Others will read the answer."""
    posted: bool = False
    """The answer is a real message, which can have replies."""
    picked: dict[str, str] = {}
    """The choices made where something typed was unclear."""

    def meant(self, field: str, words: str) -> str:
        return self.picked.get(f"{field}/{words}", words)

    def target(self, cx: Context, word: str) -> Target:
        words = typed.name(word)
        try:
            return find_target(cx, self.meant(TARGET, words))
        except Unclear as unclear:
            unclear.typed = words
            raise

    def text(self, cx: Context, raw: str) -> str:
        people = cx.org.roster.people
        return typed.unquote(typed.decode(raw, lambda user: people[user].name if user in people else None))


class Kept(Struct, frozen=True):
    """A call that waits for a click, so that nothing typed is lost."""

    call: Call
    about: str = ""
    choices: tuple[str, ...] = ()


class Misuse(Refusal):
    """The words do not fit the verb. Its usage is added to the message."""


def verb_of(raw: str) -> str:
    return typed.name(typed.take_word(raw)[0]).casefold().rstrip(".!")


def parse(actor: Person, raw: str) -> Call:
    return Call(actor, verb_of(raw), typed.take_word(raw)[1])


def run(cx: Context, routes: Routes, call: Call) -> Message | Form | None:
    if len(call.rest) > LONGEST_COMMAND:
        raise Refusal(f"That is longer than {LONGEST_COMMAND:,} characters. Shorten it.")
    name = call.meant(_VERB, call.verb)
    if name not in routes.verbs:
        near = difflib.get_close_matches(name[:40], [verb for verb in routes.verbs if verb], n=3)
        message = f"There is no command {quoted(name, 40)}. Use “help” to see them all."
        raise Unclear(message, field=_VERB, typed=call.verb, choices=near)
    verb = routes.verbs[name]
    try:
        return verb.run(cx, replace(call, verb=name))
    except Misuse as misuse:
        raise Refusal(f"{misuse} Type it like this: {verb.usage}") from None


def explain(cx: Context, call: Call, refusal: Refusal) -> Message:
    """A refusal with its way forward. It may write."""
    if isinstance(refusal, Unclear) and refusal.choices:
        key = keep(cx, Kept(call, f"{refusal.field}/{refusal.typed}", refusal.choices))
        return answers.choices(str(refusal), refusal.choices, key)
    if isinstance(refusal, Outdated):
        viewer = "" if call.public else call.actor.handle
        return answers.before(str(refusal), card(look_at_task(cx, refusal.task_id), viewer))
    if not call.posted and len(call.rest) > _QUICKLY_RETYPED:
        # Slack has emptied the message box, and shows a slash command nowhere.
        return answers.with_typed(str(refusal), f"{call.verb} {typed.decode(call.rest)}")
    return answers.refusal(str(refusal))


def keep(cx: Context, kept: Kept) -> str:
    key = uuid.uuid4().hex
    cx.db.memos.put(f"call/{key}", cx.now + KEPT_FOR, kept)
    return key


def recall(cx: Context, actor: Person, key: str, choice: int) -> Call:
    kept = cx.db.memos.get(f"call/{key}", Kept)
    if kept is None:
        raise Refusal("That was answered already, or is more than a week old. Type the command again.")
    if kept.call.actor.id != actor.id:
        raise Refusal(f"This question is for {kept.call.actor.name}. Type your own command.")
    picked = {kept.about: kept.choices[choice]} if kept.choices else {}
    return replace(kept.call, actor=actor, picked=kept.call.picked | picked)


def forget(cx: Context, key: str) -> None:
    if not cx.db.memos.forget(f"call/{key}"):
        raise Refusal("That was answered already.")


def principal_in(cx: Context, word: str) -> str | None:
    """The person or team that one word names: a mention, a user group, an address or team:name."""
    if user_id := typed.mentioned(word):
        if person := cx.org.roster.people.get(user_id):
            return person.handle
        raise Refusal("I do not know that person yet. Ask them to open Metamend once, then try again.")
    words = typed.name(word)
    if word.startswith("<!subteam^"):
        names = {words.lstrip("@").lower(), word[len("<!subteam^") :].rstrip(">").partition("|")[0].lower()}
        teams = (
            n for n, team in cx.policy.teams.items() if (team.usergroup or n).lstrip("@").lower() in names
        )
        return TEAM + next(teams, words.lstrip("@"))
    return principal(words)
