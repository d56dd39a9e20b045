import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metamend_bot.sandbox import message_problems, options_problems, view_problems
from tests.bot.sandbox.kit import actions, button, element, field, home, modal, mrkdwn, option, plain, section


def x(count):
    return "x" * count


def many(kind, count):
    return element(kind, *(f"o{number}" for number in range(count)))


def confirm(**parts):
    whole = dict.fromkeys(("title", "text", "confirm", "deny"), "x") | parts
    return button("Go", confirm={key: plain(text) for key, text in whole.items()})


def in_menu(**parts):
    return modal(actions(element("static_select", options=[option("A") | parts])))


# Each limit under its path in the published table, with a view that takes a size.
LIMITS = {
    "view.blocks.max_items": (100, lambda n: modal(*[section("x")] * n)),
    "view.title.max_length": (24, lambda n: modal(section("x"), title=x(n))),
    "view.submit.max_length": (24, lambda n: modal(section("x"), submit=plain(x(n)))),
    "view.private_metadata.max_length": (3000, lambda n: modal(section("x"), private_metadata=x(n))),
    "view.callback_id.max_length": (255, lambda n: modal(section("x"), callback_id=x(n))),
    "block_id.max_length": (255, lambda n: modal(section("x", block_id=x(n)))),
    "action_id.max_length": (255, lambda n: modal(actions(button("Go", action_id=x(n))))),
    "section.text.max_length": (3000, lambda n: modal(section(x(n)))),
    "section.fields.max_items": (10, lambda n: modal(section("x", fields=[mrkdwn("x")] * n))),
    "section.fields.item_max_length": (2000, lambda n: modal(section("x", fields=[mrkdwn(x(n))]))),
    "header.text.max_length": (150, lambda n: modal({"type": "header", "text": plain(x(n))})),
    "context.elements.max_items": (10, lambda n: modal({"type": "context", "elements": [plain("x")] * n})),
    "actions.elements.max_items": (25, lambda n: modal(actions(*(button(f"b{i}") for i in range(n))))),
    "button.text.max_length": (75, lambda n: modal(actions(button(x(n))))),
    "button.value.max_length": (2000, lambda n: modal(actions(button("Go", value=x(n))))),
    "button.url.max_length": (3000, lambda n: modal(actions(button("Go", url=x(n))))),
    "option.text.max_length": (75, lambda n: in_menu(text=plain(x(n)))),
    "option.description.max_length": (75, lambda n: in_menu(description=plain(x(n)))),
    "option.value.max_length": (150, lambda n: in_menu(value=x(n))),
    "select.options.max_items": (100, lambda n: modal(actions(many("static_select", n)))),
    "select.placeholder.max_length": (
        150,
        lambda n: modal(actions(element("users_select", placeholder=plain(x(n))))),
    ),
    "overflow.options.max_items": (5, lambda n: modal(actions(many("overflow", n)))),
    "checkboxes.options.max_items": (10, lambda n: modal(actions(many("checkboxes", n)))),
    "radio_buttons.options.max_items": (10, lambda n: modal(actions(many("radio_buttons", n)))),
    "confirmation.title.max_length": (100, lambda n: modal(actions(confirm(title=x(n))))),
    "confirmation.text.max_length": (300, lambda n: modal(actions(confirm(text=x(n))))),
    "confirmation.deny.max_length": (30, lambda n: modal(actions(confirm(deny=x(n))))),
    "input.label.max_length": (2000, lambda n: modal(field(x(n), block_id="b"))),
    "input.hint.max_length": (2000, lambda n: modal(field("A", hint=plain(x(n))))),
    "plain_text_input.max_length.max": (
        3000,
        lambda n: modal(field("A", element("plain_text_input", max_length=n))),
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_exact(name):
    most, view = LIMITS[name]
    assert view_problems(view(most)) == []
    assert len(view_problems(view(most + 1))) == 1


def test_the_limits_are_the_published_ones(shared):
    table = json.loads((shared / "slack/block-limits/limits.json").read_text())
    for name, (most, _) in LIMITS.items():
        published = table
        for key in name.split("."):
            published = published[key]
        assert published == most, name


def test_a_message_has_fifty_blocks_counted_in_utf16():
    assert message_problems({"blocks": [section("😀" * 1500), *[section("x")] * 49]}) == []
    assert message_problems({"blocks": [section("😀" * 1501), *[section("x")] * 50]}) == [
        "/blocks: has 51 items, and at most 50 are allowed",
        "/blocks/0/text/text: has 3002 characters, and at most 3000 are allowed",
    ]


@pytest.mark.parametrize(
    ("view", "problem"),
    [
        (modal(section("x", colour="red")), "/view/blocks/0/colour: is not a known key"),
        (modal({"type": "carousel"}), "must be an object of type section"),
        (modal({"type": "section"}), "needs text or fields"),
        (modal({"type": "header", "text": mrkdwn("x")}), "of type plain_text"),
        (modal(section("x", accessory=None)), "must be an object"),
        (modal(field("A"), field("A")), "block_id 'a' is used twice"),
        (modal(actions(button("Go"), button("Go"))), "action_id 'go' is used twice"),
        (modal(actions(button("Go", value=""))), "must not be empty"),
        (modal(actions(element("multi_users_select"))), "must be an object of type"),
        (modal(actions(element("checkboxes", "A", initial_options=[]))), "must not be empty"),
        (modal(actions(element("static_select", "A", initial_option=option("B")))), "not among the options"),
        (modal(field("A", element("plain_text_input", max_length=1, initial_value="xx"))), "longer than"),
        ({"type": "modal", "title": plain("x"), "blocks": [field("A")]}, "needs a submit button"),
        (home(*[section("é" * 3000)] * 50), "bytes"),
    ],
)
def test_a_malformed_view_is_named(view, problem):
    [found] = view_problems(view)
    assert problem in found


def test_suggestions_may_be_empty_but_not_too_many():
    assert options_problems({"options": []}) == []
    assert options_problems({"options": many("static_select", 101)["options"]})


WORDS = st.sampled_from(["type", "text", "elements", "element", "options", "section", "actions", "button"])
JUNK = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner),
    max_leaves=8,
)


@given(JUNK)
def test_junk_in_any_place_is_refused_without_a_crash(junk):
    blocks = [
        junk,
        actions(junk),
        section("x", accessory=junk),
        field("A", element("static_select", options=junk)),
    ]
    assert view_problems(modal(*blocks))
    assert message_problems({"blocks": blocks})
