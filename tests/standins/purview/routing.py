"""A route names its query parameters, and a request with any other is refused."""

import re
from dataclasses import dataclass
from typing import Any

from multidict import MultiDictProxy

ROUTES = []


class Rejection(Exception):
    def __init__(self, status, code, words="The request is not valid."):
        self.status, self.code, self.words = status, code, words


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: MultiDictProxy
    body: Any
    url: str

    @property
    def writes(self):
        return self.method != "GET" and "/atlas/" in self.path


def route(method, path, *parameters, version=None):
    def register(handler):
        pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))
        ROUTES.append((method, pattern, set(parameters), version, handler))
        return handler

    return register


def dispatch(account, call):
    for method, pattern, parameters, version, handler in ROUTES:
        if method == call.method and (match := pattern.fullmatch(call.path)):
            require(call.query.get("api-version") == version, "This api-version is not served here.")
            require(set(call.query) - {"api-version"} <= parameters, "Unknown query parameter.")
            return handler(account, call, **match.groupdict())
    raise Rejection(404, "NotFound", "No such route.")


def require(condition, words, status=400, code="ATLAS-400-00-01A"):
    if not condition:
        raise Rejection(status, code, words)
