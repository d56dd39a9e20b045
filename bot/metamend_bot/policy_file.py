"""Reading the policy file. A mistake is reported with its line, and stops the start."""

import difflib
import os
import re
from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from metamend_bot.settings import SetupError
from metamend_core.policy import Policy

DEFAULT_PATH = Path("metamend.yml")
LARGEST_FILE = 2**21
_MOST_VALUES = 200_000
_DEEPEST = 20
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CURLY = re.compile(r"[“”„‘’][^“”„‘’]*[“”‘’]")
_STRAY = {
    "\t": "Indent with spaces, not tabs.",
    "@": 'Put a name that starts with @ in quotes: "@sales".',
    "`": "Leave out the backticks.",
}
_NEVER_EMPTY = ("restricted", "require", "parent", "domain", "assets")
"""Dropped in silence, these would leave something unguarded."""
Location = tuple[str | int, ...]


class PolicyFile:
    """The policy, and where in the file each of its values stands."""

    def __init__(self, path: Path | None) -> None:
        self.path = path or DEFAULT_PATH
        self._lines: dict[Location, int] = {}
        misnamed = DEFAULT_PATH.with_suffix(".yaml")
        if not path and not DEFAULT_PATH.exists() and misnamed.exists():
            raise SetupError(
                f"{misnamed} would not be read. Rename it to {DEFAULT_PATH}, or set METAMEND_CONFIG."
            )
        self.policy = self._read() if path or DEFAULT_PATH.exists() else Policy()

    def mistake(self, location: Sequence[str | int], problem: str) -> SetupError:
        place = tuple(location)
        line = next((self._lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self._lines), 1)
        name = ".".join(str(step) for step in place if not isinstance(step, int))
        return SetupError(f"{self.path}, line {line}: {name + ': ' if name else ''}{problem}")

    def mistakes(self, error: ValidationError, under: Location = ()) -> SetupError:
        found = []
        for each in error.errors():
            location, problem = (*under, *each["loc"]), each["msg"].removeprefix("Value error, ")
            if each["type"] == "extra_forbidden":
                settings = [field.alias or name for name, field in Policy.model_fields.items()]
                known = settings if len(location) == 1 else ()
                near = difflib.get_close_matches(str(location[-1]).lower(), known, n=1)
                problem = "there is no such setting" + (f". Did you mean {near[0]}?" if near else "")
            elif named := re.match(r"([\w.-]+\.[\w.-]+): (.*)", problem):
                # A check of the whole policy names its own place.
                location, problem = (*location, *named[1].split(".")), named[2]
            found.append(str(self.mistake(location, problem)))
        return SetupError("\n".join(found))

    def _read(self) -> Policy:
        try:
            if self.path.stat().st_size > LARGEST_FILE:
                raise SetupError(
                    f"{self.path} is larger than {LARGEST_FILE // 2**20} MB. Is it the policy file?"
                )
            root = yaml.compose(self.path.read_bytes(), yaml.SafeLoader)
        except OSError as error:
            raise SetupError(
                f"{self.path} cannot be read: {error.strerror}. Check METAMEND_CONFIG."
            ) from None
        except yaml.MarkedYAMLError as error:
            raise self._not_yaml(error) from None
        except yaml.YAMLError:
            raise SetupError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise SetupError(f"{self.path} nests deeper than {_DEEPEST} levels.") from None
        values = self._value(root, ()) if root else None
        if not isinstance(values, dict | None):
            raise self.mistake((), "the file should hold settings such as “stewards: [sam@example.com]”")
        try:
            return Policy.model_validate(values or {})
        except ValidationError as error:
            raise self.mistakes(error) from None

    def _not_yaml(self, error: yaml.MarkedYAMLError) -> SetupError:
        mark, advice = error.problem_mark, ""
        if mark and mark.buffer and mark.pointer is not None:
            advice = _STRAY.get(mark.buffer[mark.pointer :][:1], "")
            if not advice and (at := mark.buffer.find("\u00a0")) >= 0:
                advice = f"Line {mark.buffer.count(chr(10), 0, at) + 1} has a no-break space. Retype it."
        where = f"{self.path}, line {mark.line + 1 if mark else 1}"
        return SetupError(f"{where}: this is not valid YAML: {error.problem}" + (advice and f". {advice}"))

    def _text(self, node: yaml.Node, location: Location) -> str:
        """Taken as they stand, a word processor's quotes or spaces would make a rule that matches nothing."""
        if not isinstance(node, yaml.ScalarNode):
            raise self.mistake(location, "a name is expected before the colon")
        if node.style:
            return str(node.value)
        text = str(node.value).strip()
        if _CURLY.fullmatch(text):
            raise self.mistake(location, f'{text} has curly quotes. Use straight ones: "{text[1:-1]}"')
        return text

    def _value(self, node: yaml.Node, location: Location) -> Any:
        """Scalars stay text, for the policy to convert: a team called `no` or `010` keeps its name."""
        self._lines.setdefault(location, node.start_mark.line + 1)
        if len(self._lines) > _MOST_VALUES or len(location) > _DEEPEST:
            raise self.mistake(location[:1], f"more than {_MOST_VALUES:,} values or {_DEEPEST} levels")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        if node.tag.endswith(":null"):
            return None
        return _VARIABLE.sub(lambda match: self._variable(match[1], location), self._text(node, location))

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        seen = set()
        for key, child in node.value:
            name = self._text(key, location)
            self._lines[(*location, name)] = key.start_mark.line + 1
            if name.casefold() in seen:
                raise self.mistake((*location, name), "this appears twice. Keep one of them")
            seen.add(name.casefold())
            value = self._value(child, (*location, name))
            others = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(other, dict) for other in others):
                merged = dict(ChainMap(*others))
            elif value is not None:
                values[name] = value
            elif name in _NEVER_EMPTY or location[:1] == ("approval_rules",):
                raise self.mistake((*location, name), "this is empty. Give it a value, or leave it out")
            elif name == "channel":
                raise self.mistake((*location, name), '# starts a comment. Put the name in quotes: "#sales"')
            elif len(location) == 1:
                # An entry with nothing under it, such as a protected tag, must not vanish unnoticed.
                values[name] = {}
        return merged | values

    def _variable(self, name: str, location: Location) -> str:
        if not os.environ.get(name):
            raise self.mistake(location, f"the environment variable {name} is not set")
        return os.environ[name]
