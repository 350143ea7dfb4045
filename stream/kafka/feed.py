"""`replay --kafka`: produces records to the workers' input topic."""

from collections.abc import Iterable
from contextlib import closing

from tocsin.archive.references import find_references
from tocsin.ingest.parser import serialize_message
from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.records import DeadLetter, Parsed, Post, Skip
from tocsin.stream.dead_letters import build_oversize_dead_letter
from tocsin.stream.kafka.admin import AdminClient
from tocsin.stream.kafka.config import TopicConfig
from tocsin.stream.kafka.connection import Connection
from tocsin.stream.kafka.envelopes import DEAD_LETTER_HEADER
from tocsin.stream.kafka.errors import translate_kafka_errors
from tocsin.stream.kafka.producer import Producer


def produce_records(records: Iterable[Parsed], connection: Connection, topics: TopicConfig) -> None:
    """Send `records` to the raw topic, or to the dead topic, and wait for acknowledgment."""
    short_names = ["raw", "dead"]
    with translate_kafka_errors(connection):
        with AdminClient(connection) as admin:
            admin.create_topics(topics, short_names)
            topic_settings = admin.get_topic_settings(topics.get_names(short_names))
        with closing(Producer(connection, topics, topic_settings)) as producer:
            try:
                for record in records:
                    _send_record(producer, record)
            finally:
                producer.flush()  # also if reading `records` raised


def _send_record(producer: Producer, record: Parsed) -> None:
    if isinstance(record, DeadLetter):
        _send_dead_letter(producer, record)
    elif not isinstance(record, Skip):
        event = record.event if isinstance(record, Post) else None
        value = serialize_message(record)
        if producer.is_oversize("raw", record.key, value, event):
            _send_dead_letter(producer, build_oversize_dead_letter(record.key, value, "raw", record.key))
        else:
            producer.send_message("raw", record.key, value, {"event": event} if event else None)


def _send_dead_letter(producer: Producer, letter: DeadLetter) -> None:
    """A letter that names a post or an account goes through a worker, so that a deletion can find it."""
    topic, headers = ("raw", {DEAD_LETTER_HEADER: ""}) if find_references(letter.raw) else ("dead", {})
    value = producer.serialize_dead_letter(letter, topic)
    producer.send_message(topic, compute_fingerprint(value.decode()), value, headers)
