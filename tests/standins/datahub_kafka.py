"""DataHub's topic of proposals, on the mock cluster that is built into librdkafka."""

import io
import time

TOPIC = "MetadataChangeProposal_v1"
SCHEMA_ID = 7


def _optional(name, kind):
    return {"name": name, "type": ["null", kind], "default": None}


def _record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields)}


_TEXTS = {"type": "map", "values": "string"}
_CHANGES = ["UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY"]
# Enough of DataHub's schema for these tests. The oracle's tests put the real one in its place.
SCHEMA = _record(
    "MetadataChangeProposal",
    {"name": "entityType", "type": "string"},
    _optional("entityUrn", "string"),
    {"name": "changeType", "type": {"type": "enum", "name": "ChangeType", "symbols": _CHANGES}},
    _optional("aspectName", "string"),
    _optional(
        "aspect",
        _record(
            "GenericAspect", {"name": "value", "type": "bytes"}, {"name": "contentType", "type": "string"}
        ),
    ),
    _optional("systemMetadata", _record("SystemMetadata", _optional("properties", _TEXTS))),
    _optional("headers", _TEXTS),
)


class Topic:
    def __init__(self):
        from confluent_kafka import Consumer, Producer, TopicPartition

        # The cluster lives as long as the client that asked for it.
        self._host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        cluster = self._host.list_topics(TOPIC, timeout=10)
        [broker] = cluster.brokers.values()
        self.bootstrap = f"{broker.host}:{broker.port}"
        settings = {"bootstrap.servers": self.bootstrap, "group.id": "gms", "fetch.wait.max.ms": 10}
        self._consumer = Consumer(settings | {"enable.auto.commit": False})
        self._partitions = [TopicPartition(TOPIC, number, 0) for number in cluster.topics[TOPIC].partitions]
        self._consumer.assign(self._partitions)
        self._taken = 0

    def take(self):
        """The messages that have come since the last call."""
        written = sum(self._consumer.get_watermark_offsets(p, timeout=10)[1] for p in self._partitions)
        messages, deadline = [], time.monotonic() + 10
        while self._taken + len(messages) < written:
            assert time.monotonic() < deadline
            messages += self._consumer.consume(written - self._taken - len(messages), timeout=1)
        self._taken = written
        return messages

    def deliver(self, server):
        """As DataHub's consumer does."""
        from fastavro import schemaless_reader

        for message in self.take():
            assert message.value()[:5] == b"\0" + SCHEMA_ID.to_bytes(4, "big")
            proposal = schemaless_reader(io.BytesIO(message.value()[5:]), server.schema)
            assert message.key().decode() == proposal["entityUrn"]
            proposal["aspect"]["value"] = proposal["aspect"]["value"].decode("latin-1")
            server.consume([proposal])

    def close(self):
        self._consumer.close()
        self._host = None
