"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


def parse_duration_option(text: str) -> int:
    """Return the seconds in a duration such as `30d`."""
    from tocsin.archive.filters import InvalidFilterError, parse_duration

    try:
        return parse_duration(text)
    except InvalidFilterError as error:
        raise BadParameter(str(error)) from None


ModelOption = Annotated[
    Path | None, Option("--model", metavar="DIR", help="A model directory.", show_default="the bundled model")
]
DeviceOption = Annotated[
    Device, Option("--device", help="Where the model runs; auto uses a GPU if available.")
]
_EXPLAIN_HELP = "Add each type's supporting words, as `evidence`."
_SENSITIVITY_HELP = "Shift all thresholds: above 0 for recall, below for precision."
ExplainOption = Annotated[bool, Option("--explain", help=_EXPLAIN_HELP)]
SensitivityOption = Annotated[float, Option("--sensitivity", min=-3, max=3, help=_SENSITIVITY_HELP)]

# For commands that default to what the archive was last scored with.
SavedModelOption = Annotated[
    Path | None,
    Option(
        "--model",
        metavar="DIR",
        help="A model directory, or `bundled`.",
        show_default="the archive's, else bundled",
    ),
]
SavedExplainOption = Annotated[
    bool | None, Option("--explain/--no-explain", help=_EXPLAIN_HELP, show_default="the archive's, else off")
]
SavedSensitivityOption = Annotated[
    float | None,
    Option("--sensitivity", min=-3, max=3, help=_SENSITIVITY_HELP, show_default="the archive's, else 0"),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]

# Kafka. TLS and SASL are environment variables, so they need no options.
PrefixOption = Annotated[str, Option("--prefix", metavar="NAME", help="The prefix of Tocsin's topic names.")]
PartitionsOption = Annotated[
    int | None,
    Option(
        "--partitions",
        metavar="N",
        min=1,
        help="The partition count of new topics.",
        show_default="the broker's default",
    ),
]
ReplicationOption = Annotated[
    int | None,
    Option(
        "--replication",
        metavar="N",
        min=1,
        help="The replication factor of new topics.",
        show_default="one per broker, up to 3",
    ),
]
KafkaOption = Annotated[
    str,
    Option(
        "--kafka",
        metavar="HOST:PORT",
        help="Comma-separated brokers. For TLS and SASL set TOCSIN_KAFKA_TLS, _CA_FILE, _USERNAME, "
        "_PASSWORD or _PASSWORD_FILE, and _SASL_MECHANISM.",
    ),
]
GroupOption = Annotated[str, Option("--group", metavar="NAME", help="The workers' consumer group.")]
InputTopicOption = Annotated[
    list[str] | None,
    Option(
        "--input-topic",
        metavar="TOPIC",
        help="An existing topic that the workers read. Repeatable.",
        show_default="PREFIX.raw",
    ),
]
MetricsPortOption = Annotated[
    int | None,
    Option(
        "--metrics-port",
        metavar="PORT",
        min=0,
        max=65535,
        help="Serve /metrics, /healthz and /readyz.",
        show_default="off",
    ),
]
MetricsHostOption = Annotated[
    str, Option("--metrics-host", metavar="HOST", help="The bind address of --metrics-port.")
]

ArchiveOption = Annotated[
    str,
    Option(
        "--archive",
        metavar="URL|DIR",
        help="postgresql://USER:PASSWORD@HOST/DB, or a replay's output directory.",
    ),
]
SchemaOption = Annotated[
    str | None, Option("--schema", metavar="NAME", help="The Postgres schema of Tocsin's tables.")
]

EventOption = Annotated[
    str | None, Option("--event", metavar="NAME", help="The event of posts that have no event field.")
]
EncodingOption = Annotated[
    str | None,
    Option(
        "--encoding",
        metavar="NAME",
        help="The encoding of files with no byte-order mark.",
        show_default="utf-8",
    ),
]
TextColumnOption = Annotated[
    str | None, Option("--text-column", metavar="NAME", help="The column or field that contains the text.")
]
DatesOption = Annotated[
    Literal["day-first", "month-first"] | None, Option("--dates", help="How to parse a date like 01/02/2024.")
]
LabelColumnOption = Annotated[
    str | None, Option("--label-column", metavar="NAME", help="The column or field that contains the labels.")
]
