"""People who keep proposing and deciding, and who remember what they were told."""

import asyncio
import itertools
import re
from dataclasses import dataclass, field

from tests.faults.rig import COLUMNS, built_in, in_catalog

BROKEN = "Something went wrong"
_PAUSE = 0.15
_TRIES = 3


@dataclass
class Proposal:
    words: str
    """Its description, which no other has."""
    asset: str
    column: str
    owner: str
    proposer: str
    thread: str | None = None
    sent: int = 0
    acknowledged: bool = False
    number: int | None = None
    verdict: str | None = None
    """What the owner wants: "approved" or "rejected"."""
    decision_acknowledged: bool = False
    click: str | None = None
    """When the acknowledged click was made. Should it fail, that is said after the acknowledgement."""
    events: list = field(default_factory=list, repr=False)


class People:
    def __init__(self, site, random):
        self.proposals = []
        self._slack, self._owners, self._random = site.slack, site.owners, random
        targets = [(o, name(o), c) for o in site.owners for name in (built_in, in_catalog) for c in COLUMNS]
        # The first owners are asked early and often, so that they see bursts.
        self._targets = sorted(
            targets, key=lambda t: random.random() * (0.1 if t[0] in site.owners[:2] else 1)
        )
        self._undecided = []

    async def work(self, until):
        async with asyncio.TaskGroup() as group:
            for number in itertools.count():
                await asyncio.sleep(self._random.expovariate(1 / _PAUSE))
                if until.is_set():
                    return
                if self._random.random() < 0.6 and (chosen := self._next_to_decide()):
                    group.create_task(self._decide(*chosen))
                elif self._targets:
                    group.create_task(self._propose(f"Note{number}x", *self._targets.pop(0)))

    async def _propose(self, words, owner, asset, column):
        proposer = self._random.choice([name for name in self._owners if name != owner])
        proposal, person = Proposal(words, asset, column, owner, proposer), self._slack.user(proposer)
        self.proposals.append(proposal)
        typed = f"describe {asset}.{column} {words}"
        if self._random.random() < 0.3:
            proposal.sent = 1
            said = await person.say("#data", f"@Metamend {typed}")
            proposal.thread, proposal.events = said.ts, said.events
        else:
            for proposal.sent in range(1, _TRIES + 1):
                ack = await person.command(f"/meta {typed}")
                if ack.ok and BROKEN not in ack.text:
                    proposal.acknowledged, proposal.number = True, number_in(ack.text)
                    break
                await asyncio.sleep(1)
        if proposal.thread or proposal.acknowledged:
            self._undecided.append(proposal)

    def _next_to_decide(self):
        """One whose owner has its card, or can be told its number."""
        for proposal in self._random.sample(self._undecided, min(len(self._undecided), 10)):
            inbox = self._slack.user(proposal.owner).inbox
            cards = [m for m in inbox if " proposes: " in m.fallback and proposal.words in m.text]
            card = next((m for m in cards if proposal.number in (None, number_in(m.text))), None)
            if card or (proposal.number and self._random.random() < 0.1):
                self._undecided.remove(proposal)
                return proposal, card and card.snapshot()
        return None

    async def _decide(self, proposal, card):
        person = self._slack.user(proposal.owner)
        proposal.number = proposal.number or number_in(card.text)
        proposal.verdict = proposal.verdict or ("approved" if self._random.random() < 0.8 else "rejected")
        if card and self._random.random() < 0.2:
            await person.reply(card, "Is that so for every row?")
        clicked = card if proposal.verdict == "approved" else None
        typed = "approve {}" if proposal.verdict == "approved" else "reject {} Not so"
        for _ in range(_TRIES):
            proposal.click = clicked and clicked.workspace.next_ts()
            if clicked:
                ack = await person.click(clicked, "Approve")
            else:
                ack = await person.command(f"/meta {typed.format(proposal.number)}")
            if ack.ok and BROKEN not in ack.text:
                proposal.decision_acknowledged = True
                break
            await asyncio.sleep(1)
        else:
            self._undecided.append(proposal)

    def recall(self):
        """With what was heard late: Slack retries events, and a click's answer follows its ack."""
        for proposal in self.proposals:
            # Both `app_mention` and `message` carry the mention, and either is enough.
            proposal.acknowledged |= any(ack.ok for event in proposal.events for ack in event.acks)
            heard = self._slack.user(proposal.owner).messages if proposal.click else []
            if any(BROKEN in message.text and message.ts > proposal.click for message in heard):
                proposal.decision_acknowledged = False
        return self.proposals


def number_in(text):
    return int(re.search(r"#(\d+)", text)[1])
