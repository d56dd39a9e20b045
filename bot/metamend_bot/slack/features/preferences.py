"""A person's preferences, by modal or command: cards or digest, an away date, and a stand-in."""

import re
from datetime import date, timedelta
from typing import Any

from msgspec.structs import replace

from metamend_bot.slack.actions import Action
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.home_updates import update_homes
from metamend_bot.slack.interaction import Interaction
from metamend_bot.slack.parsing import commands, slack_text
from metamend_bot.slack.parsing.commands import Command, UsageError, Verb
from metamend_bot.slack.parsing.dates import read_day
from metamend_bot.slack.routes import Routes
from metamend_bot.slack.views import preferences
from metamend_core.access.roster import set_preferences
from metamend_core.context import Context
from metamend_core.model.days import DURATION, NEXT_WEEK
from metamend_core.model.people import Person, Preferences

_FILLERS = {"on", "with", "stand-in", "standin", "the", "of", "and", ""}
_LINK = re.compile(
    r"(\b(?:until|till|back|for|to|through|thru)\b|–| - |(?<=[a-z])-|(?<!-\d\d)(?<!-\d)-(?=\d\d? [a-z]))"
)
"""What stands between the first and the last day. The dashes of `2030-08-19` do not."""
_WEEKS = {"this week": "monday", "all week": "monday", "all next week": "next week for 1 week"}
_SURELY_MEANT = timedelta(days=183)
"""A date without a year that lies further ahead is nearer in the past, and may be a slip."""


def register(routes: Routes) -> None:
    routes.verbs |= {
        "notify": Verb(_notify, "notify now|digest", "get requests at once or in a digest", "Organise", True),
        "away": Verb(
            _away, "away [from DAY] until DAY [@person]", "pass tasks on until you are back", "Organise", True
        ),
        "back": Verb(_back, "back", "end your absence", "Organise", True),
        "preferences": Verb(
            lambda cx, command: _form(cx, command.actor), "preferences", "set all that in a form", "Organise"
        ),
    }
    routes.actions[Action.PREFERENCES] = _clicked
    routes.submissions[Action.PREFERENCES] = _submitted


def _current(cx: Context, actor: Person) -> Preferences:
    """Return the person's preferences, without an away date that has passed."""
    held = actor.preferences
    return held if cx.org.away(actor.handle, cx.now) else replace(held, away_until=None)


def _form(cx: Context, actor: Person) -> Form:
    return preferences.form(_current(cx, actor), cx.org)


def _set(cx: Context, actor: Person, /, **changed: Any) -> Message:
    now = set_preferences(cx, actor, replace(_current(cx, actor), **changed)).preferences
    update_homes(cx, [actor.handle])
    return Message(preferences.in_words(now, cx.org, away=now.away_until is not None))


def _notify(cx: Context, command: Command) -> Message | Form:
    words = set(re.findall(r"\w+", command.rest.casefold())) - {"me", "at", "in", "a", "my"}
    if not words:
        return _form(cx, command.actor)
    if words not in ({"now"}, {"once"}, {"immediately"}, {preferences.DIGEST}):
        raise UsageError("At once, or in a digest?")
    return _set(cx, command.actor, digest_only=preferences.DIGEST in words)


def _away(cx: Context, command: Command) -> Message | Form:
    if not command.rest:
        return _form(cx, command.actor)
    said: list[str] = []
    people, rest = [], command.rest
    while rest and len(said) < 20:
        word, rest = slack_text.take_word(rest)
        if person := commands.principal_in(cx, word):
            people.append(person)
        elif (word := slack_text.name(word).rstrip(".").casefold()) not in _FILLERS:
            said.append(word)
    words = re.sub(rf"(?:\A| )in(?= |\Z)(?! {DURATION})", "", " ".join(said)).strip()
    parts = [part.strip(" ,") for part in _LINK.split(_WEEKS.get(words, words))]
    days = [part for part in parts[::2] if part]
    no_return = days[-1:] == parts[:1] and words.startswith("in ")
    if not 0 < len(days) < 3 or len(people) > 1 or days[-1].startswith("from") or no_return:
        raise UsageError("Name the day on which you are back, and one stand-in at most.")
    today = cx.org.today(command.actor.handle, cx.now)
    if command.rest[:3].casefold() == "on " and parts == days[:1]:
        # `on friday` is that one day.
        first = read_day(command, days[0], today, "Away on", _SURELY_MEANT)
        until = first + timedelta(days=first < date.max)
    elif len(days) == 1:
        first, until = today, read_day(command, days[0], today, "Away until", _SURELY_MEANT)
    else:
        inclusive = not set(parts) & {"until", "till", "back", "for"}
        first, until = _absence(command, days[0].removeprefix("from "), days[1], today, inclusive=inclusive)
    when = {"away_until": until} if first <= today else {"planned": (first, until)}
    answer = _set(
        cx, command.actor, stand_in=people[0] if people else command.actor.preferences.stand_in, **when
    )
    if days == [NEXT_WEEK]:
        return Message(f"{answer.text} To stay away all that week, type “away {until + timedelta(weeks=1)}”.")
    return answer


def _absence(command: Command, start: str, end: str, today: date, *, inclusive: bool) -> tuple[date, date]:
    """Return the first day away and the day back. `to friday` includes Friday, unlike `until friday`."""
    if re.fullmatch(r"\d\d?(?:st|nd|rd|th)?", start):
        # `12 to 16 July`
        start += re.sub(r"\b\d\d?(?:st|nd|rd|th)?\b", "", f" {end}")
    first = read_day(command, start, today, "Away from", _SURELY_MEANT)
    if start.isalpha() and first - today == timedelta(weeks=1):
        days = {"From today": today, f"From {first.day} {first:%B}": first}
        first = command.pick("first", f"Today is {today:%A}. Do you mean today, or in a week?", days)
    counted_from = today if end.startswith(("tomorrow", "in ")) else first
    last = read_day(command, end, counted_from, "Away until", _SURELY_MEANT)
    until = last + timedelta(days=inclusive and last < date.max)
    if until <= first:
        raise UsageError("The absence has to end after it begins.")
    return first, until


def _back(cx: Context, command: Command) -> Message:
    if command.rest.strip(".! "):
        raise UsageError("To name the day on which you are back, use “away”. “back” means now.")
    if cx.org.away(command.actor.handle, cx.now):
        return Message(f"Welcome back. {_set(cx, command.actor, away_until=None).text}")
    news = "Your absence is cancelled." if command.actor.preferences.planned else "You were not away."
    return Message(f"{news} {_set(cx, command.actor, planned=None).text}")


async def _clicked(interaction: Interaction) -> None:
    await interaction.open(await interaction.read(_form))


async def _submitted(interaction: Interaction) -> None:
    given = interaction.inputs()
    await interaction.write(
        _set,
        digest_only=given["pace"] == preferences.DIGEST,
        away_until=date.fromisoformat(given["away_until"]) if given["away_until"] else None,
        stand_in=(await interaction.person(given["stand_in"])).handle if given["stand_in"] else None,
    )
