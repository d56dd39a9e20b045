"""The ids of the buttons on cards and answers. Old messages keep theirs, so an id never changes meaning."""

from enum import StrEnum

# The block of a card's buttons, which tells a click where it happened.
CARD_BUTTONS = "card"
STORED_CARD_BUTTONS = "stored_card"


class Action(StrEnum):
    # The value is `task:revision`.
    APPROVE = "approve"
    REJECT = "reject"
    KEEP = "keep"
    REASSIGN = "reassign"
    WITHDRAW = "withdraw"
    EDIT = "edit"
    REVISE = "revise"
    UNDO = "undo"
    DECLINE = "decline"
    ANSWER = "answer"
    WHOLE = "whole"
    SHOW_TASK = "show_task"
    # The value is an asset's id, or `asset:column` with the column as a token.
    SHOW_ASSET = "show_asset"
    SUGGEST = "suggest"
    ASK = "ask"
    POST = "post_asset"
    # The value is `key:choice` of a kept call.
    RESUME = "resume"
    # No value.
    INBOX = "inbox"
    PREFERENCES = "preferences"


def task_and_revision(value: str) -> tuple[int, int]:
    task_id, _, revision = value.partition(":")
    return int(task_id), int(revision or 0)
