"""Resolves the spellings of labels in files to the names in a taxonomy."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from difflib import get_close_matches

from tocsin.model.datasets.examples import Example
from tocsin.schemas import trecis_types
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.taxonomy import LabelPath, Taxonomy

PATH_SEPARATOR = " > "


def _normalize_case(spelling: str) -> str:
    """Fold case, Unicode compatibility forms and padding."""
    return " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())


def _normalize_punctuation(spelling: str) -> str:
    """Fold case, and remove spaces, separators, quotes, brackets and trailing periods."""
    return re.sub(r"[\s_/>:\"'\[\]-]", "", _normalize_case(spelling)).rstrip(".")


# Strictest first.
_NORMALIZERS: tuple[Callable[[str], str], ...] = (str, _normalize_case, _normalize_punctuation)


class _NameIndex:
    """Maps spellings to names, using the strictest normalization under which a spelling matches."""

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self._names_by_key: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
        for spelling, name in entries:
            for tier, normalize in enumerate(_NORMALIZERS):
                self._names_by_key[tier, normalize(spelling)].add(name)

    def find_name(self, spelling: str, position: str) -> str | None:
        for tier, normalize in enumerate(_NORMALIZERS):
            names = self._names_by_key.get((tier, normalize(spelling)), set())
            if len(names) > 1:
                candidates = " or ".join(map(repr, sorted(names)))
                raise TocsinError(f"{position}: label {spelling[:100]!r} is ambiguous; write {candidates}")
            if names:
                return min(names)
        return None


def infer_taxonomy(examples: Iterable[Example]) -> Taxonomy:
    """Build a taxonomy from label paths. Of names that differ only in case or padding, the first is kept."""
    first_spellings: dict[str, str] = {}
    cells = (cell for example in examples for cell in example.labels)
    labels = (label for cell in cells for label in re.split("[;|\n]", cell) if _normalize_punctuation(label))
    return Taxonomy.from_paths(
        tuple(first_spellings.setdefault(_normalize_case(name), name.strip()) for name in path)
        for path in (label.split(PATH_SEPARATOR) for label in labels)
    )


class LabelResolver:
    """Accepts a type's name, its full path, `#n` for the type at index n, and any TREC-IS edition's name."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._types = _NameIndex(
            (spelling, leaf.name)
            for index, leaf in enumerate(taxonomy.leaves)
            for spelling in (leaf.name, PATH_SEPARATOR.join(leaf.path), f"#{index}")
        )
        self._levels = [_NameIndex((label.name, label.name) for label in level) for level in taxonomy.levels]
        self._trecis_aliases = _build_trecis_aliases(taxonomy)

    def resolve_examples(self, examples: Iterable[Example]) -> list[Example]:
        return [
            replace(example, labels=self._resolve_types(example.labels, example.position))
            for example in examples
        ]

    def resolve_path(self, spellings: LabelPath, position: str, allow_unknown: bool) -> LabelPath:
        """Match each level separately, since a system may predict them separately.

        A single type expands to its full path. With `allow_unknown`, an unmatched label is kept as spelled.
        """
        if len(spellings) == 1 and (name := self._find_type(spellings[0], position)):
            return self.taxonomy.paths_by_type[name]
        if len(spellings) > len(self._levels):
            raise TocsinError(
                f"{position}: the path has {len(spellings)} levels and the taxonomy has {len(self._levels)}; "
                "shorten it, or pass the full taxonomy with --taxonomy"
            )
        path = []
        for depth, spelling in enumerate(spellings):
            name = self._levels[depth].find_name(spelling, position)
            if name is None and not allow_unknown:
                raise TocsinError(
                    f"{position}: taxonomy level {depth + 1} has no label {spelling[:100]!r}; correct it"
                )
            path.append(name or spelling)
        return tuple(path)

    def _resolve_types(self, cells: Iterable[str], position: str) -> tuple[str, ...]:
        """A cell that is not the name of one type is split into a list."""
        names = []
        for cell in cells:
            spellings = [cell] if self._find_type(cell, position) else re.split("[;,|\n]", cell)
            spellings = [spelling.strip() for spelling in spellings if _normalize_punctuation(spelling)]
            names += [self._resolve_type(spelling, position) for spelling in spellings]
        return tuple(dict.fromkeys(filter(None, names)))

    def _find_type(self, spelling: str, position: str) -> str | None:
        name = self._types.find_name(spelling, position)
        return name or self._trecis_aliases.get(_normalize_punctuation(spelling))

    def _resolve_type(self, spelling: str, position: str) -> str | None:
        """Return None for a TREC-IS type that the taxonomy's edition lacks."""
        name = self._find_type(spelling, position)
        if name or _normalize_punctuation(spelling) in self._trecis_aliases:
            return name
        if any(level.find_name(spelling, position) for level in self._levels):
            raise TocsinError(f"{position}: label {spelling!r} is not a leaf; use one of the types under it")
        suggestions = get_close_matches(spelling[:100], self.taxonomy.types, 1)
        hint = f"did you mean {suggestions[0]}?" if suggestions else "add it to the taxonomy, or correct it"
        raise TocsinError(f"{position}: label {spelling[:100]!r} is not in the taxonomy; {hint}")


def _build_trecis_aliases(taxonomy: Taxonomy) -> dict[str, str | None]:
    """Map each edition's type names to those of `taxonomy`, if it is a TREC-IS ontology."""
    aliases: dict[str, str | None] = {}
    if trecis_types.is_ontology(taxonomy.types):
        for full_name in trecis_types.CURRENT_TYPES + trecis_types.TYPES_2018:
            name = trecis_types.strip_intent(full_name)
            edition_name = trecis_types.find_edition_name(name, taxonomy.types)
            if edition_name or name in trecis_types.EDITION_SPECIFIC_TYPES:
                aliases |= dict.fromkeys(map(_normalize_punctuation, (full_name, name)), edition_name)
    return aliases
