"""What a person does reaches a real Bolt app as Slack would send it, over both transports."""

import asyncio
from datetime import date

import pytest

from metamend_bot.sandbox import Member, NotOnScreen
from tests.bot.sandbox.kit import actions, button, element, field, home, modal, option, plain, record, section


async def open_form(app, user, view):
    @app.shortcut("open")
    async def open_it(ack, body, client):
        await client.views_open(trigger_id=body["trigger_id"], view=view)
        await ack()

    await user.shortcut("open")
    return await user.form()


async def test_a_command_is_escaped_and_linked_and_its_answer_is_private(app, slack, ann, bob):
    heard = record(app.command("/meta"), {"text": "Sent to <@U0BOB>: *a &lt; b*"})

    reply = await ann.command("/meta owner a.b.co @bob & <x> in #data, cc bob@example.com @sales", "#data")

    assert heard[0]["text"] == (
        "owner <http://a.b.co|a.b.co> <@U0BOB|bob> &amp; &lt;x&gt; in <#C0DATA|data>, "
        "cc <mailto:bob@example.com|bob@example.com> <!subteam^S0SALES|@sales>"
    )
    assert (reply.status, reply.text) == (200, "Sent to @Bob Roy: a < b")
    assert await ann.sees("Sent to") is reply.message
    assert bob.messages == []
    assert not slack.violations


async def test_a_mention_fires_two_events_and_a_dm_one(app, slack, ann):
    mentions, messages = record(app.event("app_mention")), record(app.event("message"))

    asked = await ann.say("#data", "@Metamend tag *orders*")
    await ann.reply(asked, "please")
    await ann.dm_bot("@Metamend help")
    await ann.say("#random", "@Metamend is not here")

    assert [body["event"]["text"] for body in mentions] == ["<@U0METAMEND> tag *orders*"]
    assert [(body["event"]["channel_type"], body["event"].get("thread_ts")) for body in messages] == [
        ("channel", None),
        ("channel", asked.ts),
        ("im", None),
    ]
    assert mentions[0]["event"]["blocks"][0]["elements"][0]["elements"] == [
        {"type": "user", "user_id": "U0METAMEND"},
        {"type": "text", "text": " tag "},
        {"type": "text", "text": "orders", "style": {"bold": True}},
    ]


async def test_an_edit_fires_message_changed_and_the_mention_again(app, ann):
    mentions, messages = record(app.event("app_mention")), record(app.event("message"))

    await ann.edit(await ann.say("#data", "@Metamend tga"), "@Metamend tag")

    change = messages[1]["event"]
    assert (change["previous_message"]["text"][-3:], change["message"]["text"][-3:]) == ("tga", "tag")
    assert ["edited" in body["event"] for body in mentions] == [False, True]


async def test_a_card_follows_updates_and_its_snapshot_can_still_be_clicked(app, slack, api, ann):
    clicks = record(app.action("approve"))
    blocks = [section("Review"), actions(button("Approve", value="12", text=plain("Approve & go")))]
    posted = await api.chat_postMessage(channel=ann.id, text="Review", blocks=blocks)
    card = await ann.sees("Review")
    stale = card.snapshot()

    await api.chat_update(channel=posted["channel"], ts=posted["ts"], text="Applied")
    await card.shows("Applied")
    await ann.click(stale, "Approve")

    assert (card.buttons, card.updates, stale.buttons, ann.inbox) == ([], 1, ["Approve & go"], [card])
    action = clicks[0]["actions"][0]
    assert (action["value"], action["text"]["text"]) == ("12", "Approve &amp; go")
    with pytest.raises(NotOnScreen, match="found 0"):
        await ann.click(card, "Approve")


async def test_a_response_url_replaces_by_default_and_works_five_times(app, slack, api, ann):
    statuses = []

    @app.action("go")
    async def go(ack, respond):
        await respond("Replaced")
        statuses.extend([(await respond("Aside", replace_original=False)).status_code for _ in range(5)])
        await ack()

    await api.chat_postMessage(channel="#data", text="Card", blocks=[actions(button("Go"))])
    await ann.click(await ann.sees("Go"), "Go")

    assert [(each.text, each.ephemeral) for each in ann.messages] == [("Replaced", False)] + [
        ("Aside", True)
    ] * 4
    assert statuses == [200, 200, 200, 200, 404]
    assert slack.violations == ["response_url: used_url"]


async def test_a_form_is_checked_filled_in_by_label_and_closed(app, slack, ann):
    submitted = record(app.view("form"))
    record(app.options("it"), {"options": [option("orders"), option("orders_v2")]})
    form = await open_form(
        app,
        ann,
        modal(
            field("Reason", element("plain_text_input", max_length=5)),
            field("Asset", element("external_select")),
            field("Who", element("multi_users_select")),
            field("Due", element("datepicker")),
            field("Tier", element("radio_buttons", "One", "Two", initial_option=option("Two"))),
            field("Note", optional=True),
        ),
    )

    refused = await ann.submit({"Reason": "too long", "Who": ["bob"], "Due": date(2027, 1, 31)})
    assert (list(refused.errors), submitted) == (["Reason", "Asset"], [])
    assert await ann.suggest(form, "Asset", "or") == []
    assert await ann.suggest(form, "Asset", "ord") == ["orders", "orders_v2"]
    assert (await ann.submit({"Reason": "a<b", "Asset": "orders"})).ok

    assert {id: state["it"] for id, state in submitted[0]["view"]["state"]["values"].items()} == {
        "reason": {"type": "plain_text_input", "value": "a<b"},
        "asset": {"type": "external_select", "selected_option": option("orders")},
        "who": {"type": "multi_users_select", "selected_users": ["U0BOB"]},
        "due": {"type": "datepicker", "selected_date": "2027-01-31"},
        "tier": {"type": "radio_buttons", "selected_option": option("Two")},
        "note": {"type": "plain_text_input", "value": None},
    }
    assert (ann.modals, slack.violations) == ([], [])


async def test_response_actions_show_errors_update_push_and_clear(app, slack, ann):
    answer = {}
    record(app.view("form"), answer)
    await open_form(app, ann, modal(field("Reason", optional=True)))

    async def submit(response_action, **more):
        answer.clear()
        answer.update(response_action=response_action, **more)
        return await ann.submit()

    assert (await submit("errors", errors={"reason": "Say more"})).errors == {"Reason": "Say more"}
    assert not (await submit("errors", errors={"nowhere": "Lost"})).ok
    await submit("update", view=modal(section("x"), title="One"))
    for title in ("Two", "Three", "Four"):
        await submit("push", view=modal(section("x"), title=title))
    assert [view.title for view in ann.modals] == ["One", "Two", "Three"]
    await ann.cancel()
    assert ann.modal.title == "Two"
    await submit("clear")
    assert ann.modals == []
    assert [each.split()[3] for each in slack.violations] == ["invalid_errors", "push_limit_reached"]


async def test_an_input_keeps_its_value_until_its_ids_change(app, ann):
    def view(initial):
        prefilled = element("plain_text_input", initial_value=initial)
        return modal(
            field("Pick", element("static_select", "A", "B"), dispatch_action=True),
            field("Same", prefilled),
            field("Fresh", prefilled, block_id=initial),
        )

    @app.action("it")
    async def picked(ack, body, client):
        await client.views_update(view_id=body["view"]["id"], hash=body["view"]["hash"], view=view("new"))
        await ack()

    form = await open_form(app, ann, view("old"))
    await ann.choose(form, "Pick", "B")

    assert form.values == {"Pick": "B", "Same": "old", "Fresh": "new"}


async def test_a_click_in_home_has_no_channel_and_carries_the_ticks(app, ann):
    clicks = record(app.action("approve"))
    record(app.action("it"))

    @app.event("app_home_opened")
    async def opened(event, client):
        rows = [section(name, accessory=button("Approve", value=name)) for name in ("orders", "users")]
        ticks = actions(element("checkboxes", "A", "B"), block_id="ticks")
        await client.views_publish(user_id=event["user"], view=home(*rows, ticks))

    tab = await ann.open_home("orders")
    await ann.choose(tab, "checkboxes", ["B"])
    with pytest.raises(NotOnScreen, match="found 2"):
        await ann.click(tab, "Approve")
    await ann.click(tab, "Approve", near="users")

    assert clicks[0]["actions"][0]["value"] == "users"
    assert clicks[0]["view"]["state"]["values"]["ticks"]["it"]["selected_options"] == [option("B")]
    assert not {"channel", "message", "response_url"} & clicks[0].keys()


async def test_a_message_shortcut_from_a_shared_channel(app, slack, ann):
    events, used = record(app.event("message")), record(app.shortcut("propose"))

    await ann.shortcut("propose", await slack.user("eve").say("#partner", "One row per order"))

    assert events[0]["is_ext_shared_channel"]
    assert (used[0]["message"]["text"], used[0]["message"]["team"]) == ("One row per order", "T0OUTSIDE")


@pytest.mark.parametrize("settings", [{"deadline": 0.3, "retry_delays": (0, 0, 0)}])
async def test_a_failed_event_is_retried_with_the_same_id(app, slack, ann):
    attempts = []

    @app.event("message")
    async def fail_once(body, request):
        attempts.append((body["event_id"], int(request.headers.get("x-slack-retry-num", [0])[0])))
        if len(attempts) == 1:
            raise RuntimeError("the commit failed")

    message = await ann.dm_bot("hello")
    await slack.until(lambda: message.events[0].acks[-1].ok)
    await slack.redeliver(message, retry=3)
    await ann.say(ann.dm, "late", retry=2)

    assert [retry for _, retry in attempts] == [0, 1, 3, 2]
    assert len({id for id, _ in attempts[:3]}) == 1
    assert len(slack.violations) == 1


@pytest.mark.parametrize("settings", [{"deadline": 0.1}])
async def test_a_late_app_misses_both_the_acknowledgement_and_the_trigger(app, slack, ann):
    late = asyncio.Event()

    @app.command("/meta")
    async def dawdle(ack, body, client):
        await late.wait()
        await client.views_open(trigger_id=body["trigger_id"], view=modal(section("x")))

    reply = await ann.command("/meta")
    late.set()
    await slack.until(lambda: len(slack.violations) == 2)

    assert reply.failure == "http_timeout"
    assert slack.violations == ["command: not acknowledged within 0.1 s", "views.open: expired_trigger_id"]


async def test_people_join_and_leave(app, slack, api):
    joined, changed = record(app.event("team_join")), record(app.event("user_change"))

    await slack.team_join(Member("U0NEW", "Nia New", "nia@example.com"))
    await slack.deactivate("nia")

    assert joined[0]["event"]["user"]["profile"]["email"] == "nia@example.com"
    assert changed[0]["event"]["user"]["deleted"]
    assert (await api.users_info(user="U0NEW"))["user"]["deleted"]


@pytest.mark.parametrize("transport", ["socket"])
async def test_the_app_recovers_from_cut_and_refreshed_sockets(app, slack, ann):
    record(app.command("/meta"), {"text": "Here"})

    slack.cut_sockets()
    assert (await ann.command("/meta")).failure == "connection_failed"
    await slack.connected()
    assert (await ann.command("/meta")).text == "Here"
    await slack.refresh_sockets()
    await slack.until(lambda: len(slack.calls_to("apps.connections.open")) >= 3)

    assert not slack.violations


async def test_the_app_hears_its_own_posts_and_updates(app, slack, api):
    posted = await api.chat_postMessage(channel="#data", text="one")
    await api.chat_update(channel=posted["channel"], ts=posted["ts"], text="two")

    await slack.until(lambda: [len(event.acks) for event in slack.events] == [1, 1])

    new, changed = (event.payload["event"] for event in slack.events)
    assert (new["user"], changed["message"]["text"]) == (slack.bot_user_id, "two")
    assert (slack.scopes_used, slack.violations) == ({"chat:write"}, [])
