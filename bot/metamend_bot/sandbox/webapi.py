"""The methods of the Web API: their arguments, scopes and effects."""

import mimetypes
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from .delivery import Delivery
from .directory import BOT, BOT_ID, TEAM_DOMAIN, TEAM_ID, Channel, Json, Member
from .schema import length
from .surfaces import File, Message, View
from .workspace import Refused, Trigger, check_message, check_view

UPDATE_TEXT_CHARACTERS = 4000
# Slack may return fewer items than asked for, so a client has to follow the cursor.
PAGE_SIZE = 200

T = TypeVar("T")
Handler = Callable[["WebApi", Json], Json]


@dataclass(frozen=True)
class Method:
    handler: Handler
    required: frozenset[str]
    optional: frozenset[str]
    scope: str | None  # None where it takes none, or where that depends on the conversation


METHODS: dict[str, Method] = {}


def _method(
    name: str, required: str = "", optional: str = "", scope: str = ""
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        METHODS[name] = Method(
            handler, frozenset(required.split()), frozenset(optional.split()), scope or None
        )
        return handler

    return register


_CONTENT = "text blocks metadata parse link_names"
_RANGE = "cursor limit oldest latest inclusive include_all_metadata"


class WebApi:
    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery
        self.workspace = delivery.workspace
        self.directory = delivery.workspace.directory
        # Files that were announced and not yet completed: their name, and their bytes once those have come.
        self.uploads: dict[str, tuple[str, bytes | None]] = {}

    def call(self, name: str, args: Json) -> Json:
        if name not in METHODS:
            raise Refused("unknown_method")
        method = METHODS[name]
        problems = [f"{key} is required" for key in method.required if not args.get(key)]
        # The SDK adds team_id to every call made while it handles a request.
        unknown = args.keys() - method.required - method.optional - {"team_id"}
        if problems := problems + [f"{key} is not a known argument" for key in unknown]:
            raise Refused("invalid_arguments", sorted(problems))
        if method.scope:
            self.workspace.use_scope(method.scope)
        return {"ok": True, **method.handler(self, args)}

    @_method("auth.test")
    def _auth_test(self, args: Json) -> Json:
        team = {"url": f"{self.workspace.url}/", "team": TEAM_DOMAIN.title(), "team_id": TEAM_ID}
        return {
            **team,
            "user": BOT.handle,
            "user_id": BOT.id,
            "bot_id": BOT_ID,
            "is_enterprise_install": False,
        }

    @_method("apps.connections.open")
    def _open_connection(self, args: Json) -> Json:
        return {"url": self.delivery.socket_url()}

    @_method(
        "chat.postMessage",
        "channel",
        f"{_CONTENT} thread_ts reply_broadcast mrkdwn unfurl_links unfurl_media",
        "chat:write",
    )
    def _post_message(self, args: Json) -> Json:
        channel = self._destination(args["channel"])
        _check_content(args)
        message = self.workspace.post(channel.id, args, thread_ts=args.get("thread_ts"))
        self.delivery.echo_back(message)
        return {"channel": channel.id, "ts": message.ts, "message": message.as_json()}

    @_method("chat.postEphemeral", "channel user", f"{_CONTENT} thread_ts", "chat:write")
    def _post_ephemeral(self, args: Json) -> Json:
        channel, member = self._destination(args["channel"]), self._member(args["user"])
        if not channel.admits(member):
            raise Refused("user_not_in_channel")
        _check_content(args)
        message = self.workspace.post(channel.id, args, thread_ts=args.get("thread_ts"), only_for=member.id)
        return {"message_ts": message.ts}

    @_method("chat.update", "channel ts", _CONTENT, "chat:write")
    def _update(self, args: Json) -> Json:
        message = self._message(args["channel"], args["ts"])
        if message.author != BOT.id:
            raise Refused("cant_update_message")
        _check_content(args)
        if length(args.get("text") or "") > UPDATE_TEXT_CHARACTERS:
            raise Refused(
                "msg_too_long", [f"/text: at most {UPDATE_TEXT_CHARACTERS} characters in an update"]
            )
        # Blocks and `parse` are lost unless they are sent again.
        kept = {key: message.content[key] for key in ("text", "metadata", "files") if key in message.content}
        message.redraw(kept | args)
        self.delivery.echo_back(message, message.earlier[-1])
        return {"channel": message.channel, "ts": message.ts, "message": message.as_json()}

    @_method("chat.getPermalink", "channel message_ts")
    def _permalink(self, args: Json) -> Json:
        message = self._message(args["channel"], args["message_ts"])
        link = f"{self.workspace.url}/archives/{message.channel}/p{message.ts.replace('.', '')}"
        thread = f"?thread_ts={message.thread_ts}&cid={message.channel}" if message.parent else ""
        return {"channel": message.channel, "permalink": link + thread}

    @_method("reactions.add", "channel timestamp name", scope="reactions:write")
    def _react(self, args: Json) -> Json:
        message = self._message(args["channel"], args["timestamp"])
        if args["name"] in message.reactions:
            raise Refused("already_reacted")
        message.reactions.append(args["name"])
        return {}

    @_method("conversations.open", "users", "return_im", "im:write")
    def _open_conversation(self, args: Json) -> Json:
        member = self._member(args["users"])
        if member.deleted:
            raise Refused("user_disabled")
        return {"channel": self._destination(member.id).as_json()}

    @_method("conversations.info", "channel", "include_locale include_num_members")
    def _conversation(self, args: Json) -> Json:
        channel = self._channel(args["channel"])
        self.workspace.use_scope(channel.scope("read"))
        return {"channel": channel.as_json()}

    @_method("conversations.list", optional="cursor limit types exclude_archived")
    def _conversations(self, args: Json) -> Json:
        scopes = {"public_channel": "channels:read", "private_channel": "groups:read", "im": "im:read"}
        wanted = {scopes.get(kind, "mpim:read") for kind in args.get("types", "public_channel").split(",")}
        for scope in wanted:
            self.workspace.use_scope(scope)
        channels = [
            channel
            for channel in self.directory.channels.values()
            if channel.scope("read") in wanted
            and (channel.joined or not channel.private)
            and not (channel.archived and args.get("exclude_archived"))
        ]
        return _page("channels", channels, args, Channel.as_json)

    @_method("conversations.history", "channel", _RANGE)
    def _history(self, args: Json) -> Json:
        history = self.workspace.history[self._readable(args["channel"]).id]
        return _messages([message for message in reversed(history) if not message.parent], args)

    @_method("conversations.replies", "channel ts", _RANGE)
    def _replies(self, args: Json) -> Json:
        message = self.workspace.find(self._readable(args["channel"]).id, args["ts"])
        if not message:
            raise Refused("thread_not_found")
        # The parent comes first whatever the range.
        return _messages(message.replies, args, first=[message])

    @_method("users.list", optional="cursor limit include_locale", scope="users:read")
    def _users(self, args: Json) -> Json:
        members = [member for member in self.directory.members.values() if not member.external]
        return _page("members", members, args, self.describe)

    @_method("users.info", "user", "include_locale", "users:read")
    def _user(self, args: Json) -> Json:
        return {"user": self.describe(self._member(args["user"]))}

    @_method("users.lookupByEmail", "email", scope="users:read.email")
    def _user_by_email(self, args: Json) -> Json:
        for member in self.directory.members.values():
            if (member.email or "").lower() == args["email"].lower() and not (
                member.deleted or member.external
            ):
                return {"user": self.describe(member)}
        raise Refused("users_not_found")

    @_method(
        "usergroups.list", optional="include_users include_count include_disabled", scope="usergroups:read"
    )
    def _usergroups(self, args: Json) -> Json:
        return {
            "usergroups": [
                group.as_json() | ({"users": list(group.members)} if args.get("include_users") else {})
                for group in self.directory.usergroups.values()
            ]
        }

    @_method("usergroups.users.list", "usergroup", "include_disabled", "usergroups:read")
    def _usergroup_members(self, args: Json) -> Json:
        if args["usergroup"] not in self.directory.usergroups:
            raise Refused("no_such_subteam")
        return {"users": list(self.directory.usergroups[args["usergroup"]].members)}

    @_method("views.open", "trigger_id view")
    def _open_view(self, args: Json) -> Json:
        check_view(args["view"], "modal")
        trigger = self._exchange(args["trigger_id"])
        if trigger.modal:
            raise Refused("invalid_trigger_id", ["a click in a modal calls for views.push or views.update"])
        self.workspace.modals[trigger.member_id].clear()
        return {"view": self.workspace.push(trigger.member_id, args["view"]).as_json()}

    @_method("views.push", "trigger_id view")
    def _push_view(self, args: Json) -> Json:
        trigger = self._exchange(args["trigger_id"])
        if not self.workspace.modals[trigger.member_id]:
            raise Refused("not_found")
        return {"view": self.workspace.push(trigger.member_id, args["view"]).as_json()}

    @_method("views.update", "view", "view_id external_id hash")
    def _update_view(self, args: Json) -> Json:
        modals = [modal for stack in self.workspace.modals.values() for modal in stack]
        wanted = args.get("view_id") or args.get("external_id")
        for view in (*modals, *self.workspace.homes.values()):
            if wanted and wanted in (view.id, view.content.get("external_id")):
                return _redraw(view, args)
        raise Refused("not_found")

    @_method("views.publish", "user_id view", "hash")
    def _publish_view(self, args: Json) -> Json:
        member = self._member(args["user_id"])
        if member.id in self.workspace.homes:
            return _redraw(self.workspace.homes[member.id], args)
        check_view(args["view"], "home")
        home = self.workspace.homes[member.id] = View(self.workspace, member.id, args["view"])
        return {"view": home.as_json()}

    @_method("files.getUploadURLExternal", "filename length", "alt_txt snippet_type", "files:write")
    def _announce_upload(self, args: Json) -> Json:
        id = f"F{secrets.token_hex(8).upper()}"
        self.uploads[id] = args["filename"], None
        return {"file_id": id, "upload_url": f"{self.workspace.url}/upload/{id}"}

    @_method(
        "files.completeUploadExternal",
        "files",
        "channel_id channels thread_ts initial_comment blocks",
        "files:write",
    )
    def _complete_upload(self, args: Json) -> Json:
        channels = [self._destination(id) for id in args.get("channels", "").split(",") if id]
        if "channel_id" in args:
            channels.append(self._destination(self._channel(args["channel_id"]).id))
        content = {"text": args.get("initial_comment"), "blocks": args.get("blocks")}
        if any(content.values()):
            check_message(content)
        files = [self._store(each["id"], each.get("title")) for each in args["files"]]
        for channel in channels:
            self.workspace.post(channel.id, {**content, "files": files}, thread_ts=args.get("thread_ts"))
        return {"files": files}

    def _store(self, id: str, title: str | None) -> Json:
        name, content = self.uploads.pop(id, ("", None))
        if content is None:
            raise Refused("file_not_found")
        file = self.workspace.files[id] = File(id, name, title or name, content)
        url = f"{self.workspace.url}/files/{id}"
        facts = {
            "mimetype": mimetypes.guess_type(name)[0] or "application/octet-stream",
            "size": len(content),
        }
        return {"id": id, "name": name, "title": file.title, "url_private": url, "permalink": url, **facts}

    def describe(self, member: Member) -> Json:
        if with_email := self.workspace.grants("users:read.email"):
            self.workspace.use_scope("users:read.email")
        return member.as_json(with_email=with_email)

    def _member(self, id: str) -> Member:
        if id not in self.directory.members:
            raise Refused("user_not_found")
        return self.directory.members[id]

    def _channel(self, id: str) -> Channel:
        channel = self.directory.channels.get(id)
        if not channel or (channel.private and not channel.joined):
            raise Refused("channel_not_found")
        return channel

    def _readable(self, id: str) -> Channel:
        channel = self._channel(id)
        self.workspace.use_scope(channel.scope("history"))
        if not channel.joined:
            raise Refused("not_in_channel")
        return channel

    def _destination(self, key: str) -> Channel:
        """Where a post goes, which may also be given as a member's id or a channel's name."""
        try:
            found = self.directory.dm(key) if key in self.directory.members else self.directory.channel(key)
        except LookupError:
            raise Refused("channel_not_found") from None
        channel = self._channel(found.id)
        if channel.archived:
            raise Refused("is_archived")
        if channel.dm_of and self.directory.members[channel.dm_of].deleted:
            raise Refused("user_disabled")
        if channel.dm_of and self.directory.members[channel.dm_of].bot:
            raise Refused("cannot_dm_bot")
        if not channel.joined:
            if not self.workspace.grants("chat:write.public"):
                raise Refused("not_in_channel")
            self.workspace.use_scope("chat:write.public")
        return channel

    def _message(self, channel: str, ts: str) -> Message:
        if message := self.workspace.find(self._channel(channel).id, ts):
            return message
        raise Refused("message_not_found")

    def _exchange(self, trigger_id: str) -> Trigger:
        trigger = self.workspace.triggers.get(trigger_id)
        if not trigger:
            raise Refused("invalid_trigger_id")
        if trigger.used:
            raise Refused("exchanged_trigger_id")
        if time.monotonic() - trigger.issued > self.workspace.deadline:
            raise Refused("expired_trigger_id")
        trigger.used = True
        return trigger


def _check_content(args: Json) -> None:
    check_message(args)
    match args.get("metadata"):
        case None | {"event_type": str(), "event_payload": dict()}:
            return
    raise Refused("invalid_metadata_format", ["/metadata: needs event_type and event_payload"])


def _redraw(view: View, args: Json) -> Json:
    check_view(args["view"], view.content["type"])
    if args.get("hash", view.hash) != view.hash:
        raise Refused("hash_conflict")
    view.redraw(args["view"])
    return {"view": view.as_json()}


def _page(key: str, items: Sequence[T], args: Json, describe: Callable[[T], Any]) -> Json:
    cursor = args.get("cursor") or "at0"
    if not cursor.removeprefix("at").isdecimal():
        raise Refused("invalid_cursor")
    start = int(cursor.removeprefix("at"))
    end = start + min(int(args.get("limit") or 100), PAGE_SIZE)
    return {
        key: [describe(item) for item in items[start:end]],
        "has_more": end < len(items),
        "response_metadata": {"next_cursor": f"at{end}" if end < len(items) else ""},
    }


def _messages(messages: Sequence[Message], args: Json, first: Sequence[Message] = ()) -> Json:
    oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
    ends = (oldest, latest) if args.get("inclusive") else ()
    found = [
        message
        for message in messages
        if not message.ephemeral and (oldest < float(message.ts) < latest or float(message.ts) in ends)
    ]
    with_metadata = bool(args.get("include_all_metadata"))
    return _page("messages", [*first, *found], args, lambda each: each.as_json(with_metadata=with_metadata))
