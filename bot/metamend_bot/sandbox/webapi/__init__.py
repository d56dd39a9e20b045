"""The methods of the Web API. Importing a module declares its methods."""

from . import chat, conversations, files, identity, views
from .base import METHODS, WebApi

__all__ = ["METHODS", "WebApi", "chat", "conversations", "files", "identity", "views"]
