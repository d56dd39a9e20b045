"""Parses the text in a file into a document's values, in the same way for every format."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

from metamend_core.errors import Ambiguous, Refusal, quoted
from metamend_core.model.assets import NAME_LIMIT, name_key
from metamend_core.model.documents import CONFIRMED, Document, key_in
from metamend_core.model.fields import Field, Fields, ValueType
from metamend_core.model.needs import FAILED_FORMULA, is_meaningful
from metamend_core.model.people import principal

FILE_LIMIT = 1 << 30
TEXT_LIMIT = 100_000
COLUMN_LIMIT = 50_000
MEMBER_LIMIT = 1_000
PickDomain = Callable[[Sequence[str]], str]
"""Picks an asset's domain where a file gives it several, as `Org.strictest` does."""
FIRST: PickDomain = itemgetter(0)
_RETURN = re.compile("\r\n?")
_QUOTED, _BARE = r'"((?:[^"]|"")*+)"\s*(?=[;,\n]|$)', r"[^;,\n]+"
_WORD = r"[^\W\d_](?:[^\W\d_]|[.'’\u0300-\u036f-])*+"
_WORDS = rf"(?:{_WORD}[^\S\n]*+)++"
_MEMBER = re.compile(rf"\s*(?:{_QUOTED}|({_BARE}))")
_OWNER = re.compile(
    rf"\s*(?:{_QUOTED}|("
    # `"Lee, Ann" <ann@example.com>`, and the same without quotes, perhaps with an initial.
    rf'(?:"[^"]*+"|{_WORDS}, *{_WORD}(?: \w\.?)?) *<{_BARE}|'
    # `Lee, Ann` may be one name or two, so it stays whole for the policy file to match.
    rf"{_WORDS}(?:, *{_WORDS}){{1,9}}(?:\[[^;,\n]*)?(?=[;,\n]|$)|"
    rf"{_BARE}))"
)
_NO_NAME = re.compile(rf"[-–—?]+|#?[nN]/[aA]|{FAILED_FORMULA.pattern}")
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


class Values:
    """Reads values, and remembers those that it had to leave out."""

    def __init__(self, fields: Fields, pick_domain: PickDomain = FIRST) -> None:
        self.fields = fields
        self.pick_domain = pick_domain
        self.unread_owners: Counter[str] = Counter()
        self.unread_tiers: Counter[str] = Counter()
        self.unreadable: dict[str, list[tuple[str, str]]] = {}
        """By name key, the column (or "") and the field of each placeholder, odd owner and unknown tier."""
        self.table_ids: dict[str, str] = {}
        """By name key, the warehouse's ids in the file that is being read."""
        self.notes: list[str] = []
        """Whatever else the person who imports should hear of."""
        self._tiers: dict[str, str] = {}
        self._kinds: dict[str, str] = {}

    def leave_out(self, file: Path, spelt: str, other: str) -> None:
        """Note that a name was skipped because it differs from another only by letter case."""
        self.notes.append(f"{file}: {quoted(spelt)} was left out, as {quoted(other)} goes by the same name.")

    def add_owner(self, document: Document, written: str, roles: Sequence[str] = ()) -> None:
        """Add an owner. A role, a handle or a name stays as it is written, for the policy file to match."""
        owner = _principal_in(written)
        if owner is None:
            self.unread_owners[written] += 1
            self.note_unreadable(document, "owners")
            if len(owner := " ".join(written.split())) > NAME_LIMIT or not is_meaningful(owner):
                return
        owners = document.setdefault("owners", {})
        owner = key_in(owners, name(owner)) or owner
        held = owners.get(owner, {}).get("roles", ())
        owners[owner] = {"roles": list(dict.fromkeys([*held, *map(name, roles)]))}
        _limit("owners", owners)
        _limit("roles", owners[owner]["roles"])

    def one(self, field: Field, written: str) -> str:
        """Parse a field's value, or one member of its set."""
        if field.name == "tier":
            return self.tier(written)
        if field.value_type is ValueType.CHOICE:
            return field.choose(written)
        if field.value_type is not ValueType.PRINCIPAL:
            return written if field.prose else name(written)
        if found := _principal_in(written):
            return name(found)
        raise Refusal(f"The {field.noun} {quoted(written)} is neither an e-mail address nor team:name.")

    def kind(self, written: str) -> str:
        """Parse an asset kind: `Data Product` is data_product."""
        if written not in self._kinds:
            word = unicodedata.normalize("NFKC", written).lower().removesuffix(".")
            joined = "_".join(word.replace("-", " ").split())
            self._kinds[written] = joined if joined in self.fields.kinds else name(word)
        return self._kinds[written]

    def tier(self, written: str) -> str:
        if written not in self._tiers:
            # A column of numbers with gaps comes out of a data frame as 1.0, 2.0.
            self._tiers[written] = self.fields["tier"].choose(written.removesuffix(".0"))
        return self._tiers[written]

    def offer_tier(self, document: Document, written: str) -> None:
        """Set the tier if it is one of ours, or else count it as unread.

        Other programs may use other scales.
        """
        try:
            document["tier"] = self.tier(written)
        except Ambiguous:
            self.unread_tiers[written] += 1
            self.note_unreadable(document, "tier")

    def note_unreadable(self, document: Document, field: str, column: str = "") -> None:
        self.unreadable.setdefault(name_key(document.get("name", "")), []).append((column, field))

    def is_placeholder(self, field: Field | None, cell: str) -> bool:
        """Whether a cell that should hold names or a choice holds none, as with `n/a` or `#REF!`.

        That is less than for a text: `NA` may be a domain, `wip` a tag, and `None` one of the choices.
        """
        if field and field.value_type is ValueType.CHOICE:
            return not is_meaningful(cell) and not any(_is_choice(field, each) for each in split(cell))
        if field and field.value_type is ValueType.PRINCIPAL:
            return not is_meaningful(cell)
        return not (field and field.prose) and bool(_NO_NAME.fullmatch(cell))


def _is_choice(field: Field, written: str) -> bool:
    try:
        return bool(field.choose(written))
    except Ambiguous:
        return False


@lru_cache(maxsize=8192)
def _principal_in(written: str) -> str | None:
    # Address books and mail programs write `Ann Lee <ann@example.com>`.
    address = written.removesuffix(">").rpartition("<")[2] if written.count("@") == 1 else written
    return principal(address.removeprefix("mailto:"))


def split(cell: str, *, owners: bool = False) -> list[str]:
    """Return the entries of a list. Among `owners`, a comma between plain names does not separate them."""
    found = (_OWNER if owners else _MEMBER).findall(cell)
    return [stripped for quoted, bare in found if (stripped := (quoted.replace('""', '"') or bare).strip())]


def add_members(holder: Document, field: str, names: Iterable[str], details: Document | None = None) -> None:
    """Add labels, upstream assets or other names to a set, each once whatever its letter case."""
    members = holder.get(field, {})
    known = {member.casefold() for member in members}
    for member in map(name, names):
        if (folded := member.casefold()) not in known:
            known.add(folded)
            members[member] = {} if field == "upstream" else details or CONFIRMED
    _limit(field, members)
    if members:
        holder[field] = members


def _limit(field: str, members: Sized) -> None:
    if len(members) > MEMBER_LIMIT:
        raise Refusal(f"There are more than {MEMBER_LIMIT:,} entries under {field}, which is the limit.")


def text(written: str) -> str:
    if len(written) > TEXT_LIMIT:
        raise Refusal(f"{quoted(written, 40)} is longer than {TEXT_LIMIT:,} characters, which is the limit.")
    if "\0" in written:
        raise Refusal(f"{quoted(written, 40)} holds a NUL character. Remove it.")
    if not written.isascii() and _HALF_A_PAIR.search(written):
        raise Refusal(f"{written[:40]!a} holds half of a surrogate pair, which is not text. Remove it.")
    return (_RETURN.sub("\n", written) if "\r" in written else written).strip()


def count(written: str) -> int:
    """Parse a whole number as spreadsheets write it: 12345, 12,345, 12.345, 12 345, 12345.0 or 1.2345E+04."""
    if re.fullmatch(r"[0-9](?:[.,][0-9]{1,15})?[eE]\+?(?:0?[0-9]|1[0-4])", written):
        return round(float(written.replace(",", ".")))
    digits = re.sub(r"[.,]0{1,2}$", "", written)
    if not re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}(?:[.,'’\s][0-9]{3}){1,4}", digits):
        raise Refusal(
            f"{quoted(written, 40)} is no number of queries. Write a whole number, or leave it empty."
        )
    return int(re.sub(r"\D", "", digits))


def check_size(path: Path) -> None:
    if path.stat().st_size > FILE_LIMIT:
        raise Refusal(f"{path} is larger than {FILE_LIMIT >> 30} GB, which is the limit.")


@lru_cache(maxsize=8192)
def name(written: str) -> str:
    """Clean and normalise the name of an asset, a column, a label or a domain."""
    if len(written) > NAME_LIMIT:
        raise Refusal(f"The name {quoted(written, 40)} is longer than {NAME_LIMIT} characters, the limit.")
    if written.isascii() and written.isidentifier():
        return written
    if not (cleaned := text(written)):
        raise Refusal("A name is empty.")
    # An accent is one character or two, depending on the program that wrote it.
    return unicodedata.normalize("NFC", cleaned)
