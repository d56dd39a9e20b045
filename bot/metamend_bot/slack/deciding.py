"""Running a decision from a click or a form, and showing its result where the person is."""

from typing import Any, ParamSpec

from metamend_bot.slack import replies
from metamend_bot.slack.actions import Action
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.desks import catch_up_with
from metamend_bot.slack.views.card import card
from metamend_bot.slack.visit import Case, Visit
from metamend_core.context import Context
from metamend_core.people import Person
from metamend_core.tasks import Task
from metamend_core.usecases.look import look_at_task

P = ParamSpec("P")


async def decide(
    visit: Visit, case: Case[P, Task], *args: P.args, **kwargs: P.kwargs
) -> dict[str, Any] | None:
    """Stored cards are redrawn by the use case. This sees to the copies that are not stored."""
    spot = visit.spot
    submitted = visit.body["type"] == "view_submission"
    # The inbox's modal is redrawn with Home.
    at_card_in_form = visit.in_form and not submitted and visit.view["callback_id"] != Action.INBOX

    def run(cx: Context, actor: Person) -> tuple[Message | None, str]:
        task = case(cx, actor, *args, **kwargs)
        if spot.home:
            replies.redraw_home(cx, actor.id)
        catch_up_with(cx, task, actor.handle)
        if spot.response_url and not spot.kept_fresh and not at_card_in_form:
            shown = card(look_at_task(cx, task.id), actor.handle)
            replies.reply(cx, spot, shown, replaces=spot.fleeting and spot.at_card)
        desk = cx.db.inbox.desk(actor.id) if spot.home else None
        redrawn = card(look_at_task(cx, task.id), actor.handle) if at_card_in_form else None
        return redrawn, desk.window if desk else ""

    shown, inbox = await visit.write(run)
    if shown:
        await visit.redraw(Form(f"Task #{shown.task_id}", shown.blocks))
    # Any other form under this one shows the task as it was.
    stale = submitted and visit.view.get("previous_view_id") not in (None, inbox)
    return {"response_action": "clear"} if stale else None
