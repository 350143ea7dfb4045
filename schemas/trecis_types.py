"""The information types of the TREC Incident Streams track, across its editions."""

from collections.abc import Collection, Iterable

ACTIONABLE_TYPES = (
    "GoodsServices",
    "SearchAndRescue",
    "MovePeople",
    "EmergingThreats",
    "NewSubEvent",
    "ServiceAvailable",
)

# In the order of the 2021 ontology, which its run files follow.
CURRENT_TYPES = """
    CallToAction-Donations CallToAction-MovePeople CallToAction-Volunteer
    Other-Advice Other-ContextualInformation Other-Discussion Other-Irrelevant Other-Sentiment
    Report-CleanUp Report-EmergingThreats Report-Factoid Report-FirstPartyObservation Report-Hashtags
    Report-Location Report-MultimediaShare Report-News Report-NewSubEvent Report-Official Report-OriginalEvent
    Report-ServiceAvailable Report-ThirdPartyObservation Report-Weather
    Request-GoodsServices Request-InformationWanted Request-SearchAndRescue
""".split()  # noqa: SIM905
_NAMES_IN_2018 = {
    "Report-NewSubEvent": "Report-SignificantEventChange",
    "Report-News": "Other-ContinuingNews",
    "Report-OriginalEvent": "Other-KnownAlready",
    "Other-ContextualInformation": "Other-PastNews",
}
TYPES_2018 = [_NAMES_IN_2018.get(name, name) for name in CURRENT_TYPES if name != "Report-Location"] + [
    "Other-Unknown"
]
EVENTS_2019A = {
    "floodChoco2019",
    "fireAndover2019",
    "earthquakeCalifornia2014",
    "earthquakeBohol2013",
    "hurricaneFlorence2018",
    "shootingDallas2017",
    "fireYMM2016",
}


def strip_intent(name: str) -> str:
    """Convert `Request-GoodsServices` to `GoodsServices`."""
    return name.rpartition("-")[2]


KNOWN_TYPES = frozenset(map(strip_intent, CURRENT_TYPES + TYPES_2018))
EDITION_SPECIFIC_TYPES = ("Unknown", "Location")
_ALIASES = {
    strip_intent(a): strip_intent(b) for pair in _NAMES_IN_2018.items() for a, b in (pair, pair[::-1])
}


def find_edition_name(name: str, types: Collection[str]) -> str | None:
    """Return `name` or its alias from another edition, whichever is in `types`."""
    return next((candidate for candidate in (name, _ALIASES.get(name)) if candidate in types), None)


def map_to_edition(names: Iterable[str], types: Collection[str]) -> list[str]:
    """Convert `names` to their names in `types`, omitting those that `types` lacks."""
    return list(filter(None, (find_edition_name(name, types) for name in names)))


def is_ontology(types: Iterable[str]) -> bool:
    return len(KNOWN_TYPES.intersection(types)) > len(CURRENT_TYPES) / 2


def get_edition_types(edition: int) -> list[str]:
    return TYPES_2018 if edition == 2018 else CURRENT_TYPES
