"""Outbound webhooks: who receives them, and which events they hear of."""

import base64
import uuid
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import Struct
from pydantic import BeforeValidator, Field, SecretStr, field_validator

from metamend_core.events import Event, Happened
from metamend_core.jobs import Job
from metamend_core.section import Section, several, web_address
from metamend_core.tasks import Task

WEBHOOK = "webhook"
_SHORTEST_KEY = 24
_OPENS = (Happened.PROPOSED, Happened.REQUESTED, Happened.REOPENED)
_CLOSES = (Happened.APPLIED, Happened.REJECTED, Happened.WITHDRAWN, Happened.RESOLVED, Happened.DISMISSED)


class News(StrEnum):
    TASK_OPENED = "task.opened"
    TASK_REASSIGNED = "task.reassigned"
    TASK_CLOSED = "task.closed"
    METADATA_CHANGED = "metadata.changed"


class Receiver(Section):
    url: SecretStr
    """Many services put a key in the address."""
    secret: SecretStr
    events: Annotated[tuple[News, ...], BeforeValidator(several), Field(min_length=1)] = tuple(News)
    bulk: bool = False
    """Whether it also hears of what imports, syncs and campaigns do, which can be one event per asset."""

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: SecretStr) -> SecretStr:
        return SecretStr(web_address(url.get_secret_value()))

    @field_validator("secret")
    @classmethod
    def _is_a_key(cls, secret: SecretStr) -> SecretStr:
        try:
            usable = len(signing_key(secret.get_secret_value())) >= _SHORTEST_KEY
        except ValueError:
            usable = False
        if not usable:
            raise ValueError(
                f"a secret is whsec_ and {_SHORTEST_KEY} or more bytes in base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            )
        return secret


class Delivery(Struct, frozen=True):
    """One message for one receiver, as things stood at the event, so that every try says the same."""

    id: str
    receiver: str
    news: News
    event: Event
    asset: str
    task: Task | None


def signing_key(secret: str) -> bytes:
    return base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)


def news_of(event: Event, task: Task | None) -> list[News]:
    """`task` is the event's task as its transaction leaves it."""
    news = [News.METADATA_CHANGED] if event.what in (Happened.APPLIED, Happened.CHANGED) else []
    if event.what in _OPENS:
        news.append(News.TASK_OPENED)
    elif task and event.what in _CLOSES and not task.live:
        news.append(News.TASK_CLOSED)
    elif task and event.what in (Happened.REASSIGNED, Happened.DECLINED) and task.waiting:
        news.append(News.TASK_REASSIGNED)
    return news


def deliveries(receivers: Mapping[str, Receiver], event: Event, asset: str, task: Task | None) -> list[Job]:
    if not receivers:
        return []
    bulk = task is None or (task.bundled and not task.proposers)
    # Whoever opened the task, a person has approved this one change.
    approved = News.METADATA_CHANGED if event.what is Happened.APPLIED else None
    messages = {news: f"msg_{uuid.uuid4().hex}" for news in news_of(event, task)}
    return [
        Job(
            topic=WEBHOOK,
            key=f"{name}/{message}",
            lane=f"{WEBHOOK}/{name}",
            payload=Delivery(message, name, news, event, asset, task),
        )
        for news, message in messages.items()
        for name, receiver in receivers.items()
        if news in receiver.events and (receiver.bulk or not bulk or news is approved)
    ]
