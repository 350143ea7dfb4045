"""Reads a taxonomy: a nested tree, a list of labels with paths or parents, or a TREC-IS ontology.

JSON is parsed as YAML. The parser yields nodes, not values, to preserve line numbers and duplicate keys.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import yaml
from pydantic import ValidationError
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from tocsin.ingest.files.source import open_text
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.taxonomy import InvalidLabelError, Label, LabelPath, Taxonomy
from tocsin.schemas.trecis_types import ACTIONABLE_TYPES

DESCRIPTION_KEYS = ("description", "definition", "desc")
CHILDREN_KEYS = ("children", "types", "labels")
FIELD_KEYS = {"name", "path", "parent", "actionable", *DESCRIPTION_KEYS, *CHILDREN_KEYS}
MAX_LABEL_COUNT = 10_000
type _LabelWithNode = tuple[Label, Node]


class _NodeError(Exception):
    def __init__(self, node: Node, message: str) -> None:
        super().__init__(f"{node.start_mark.line + 1}: {message}")


def read_taxonomy(path: Path) -> Taxonomy:
    with open_text(path) as file:
        text = file.read().replace("\t", "  ")  # YAML forbids tabs as indentation
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if root is None:
            raise TocsinError(f"{path} is empty; list the labels in it")
        return _parse_taxonomy(root)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TocsinError(f"{path}:{line_number}: invalid YAML or JSON: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise TocsinError(f"{path} is not a YAML or JSON taxonomy") from error
    except _NodeError as error:
        raise TocsinError(f"{path}:{error}") from error


def _parse_taxonomy(root: Node) -> Taxonomy:
    fields = _get_fields(root)
    if "informationtypes" in fields:
        labels_with_nodes = list(_iter_ontology_labels(fields["informationtypes"]))
    else:
        top_level = next((fields[key] for key in CHILDREN_KEYS if key in fields), root)
        labels_with_nodes = list(
            islice(
                _iter_tree_labels(top_level, (), (root,) if top_level is not root else ()),
                MAX_LABEL_COUNT + 1,
            )
        )
    if not 0 < len(labels_with_nodes) <= MAX_LABEL_COUNT:
        raise _NodeError(root, f"a taxonomy must have between 1 and {MAX_LABEL_COUNT:,} labels")
    labels_with_nodes.sort(key=lambda pair: len(pair[0].path))
    try:
        return Taxonomy(labels=tuple(label for label, _ in labels_with_nodes))
    except ValidationError as error:
        cause: InvalidLabelError = error.errors()[0]["ctx"]["error"]
        raise _NodeError(labels_with_nodes[cause.index][1], str(cause)) from error


def _iter_ontology_labels(types_node: Node) -> Iterator[_LabelWithNode]:
    intents = set()
    for node in types_node.value if isinstance(types_node, SequenceNode) else []:
        fields = _get_fields(node)
        intent, _, name = _get_text(fields.get("id", node)).partition("-")
        if intent not in intents:
            intents.add(intent)
            yield Label(path=(intent,)), node
        yield (
            Label(
                path=(intent, name), description=_get_description(fields), actionable=name in ACTIONABLE_TYPES
            ),
            node,
        )


def _iter_tree_labels(
    siblings: Node, parent: LabelPath, ancestors: tuple[Node, ...]
) -> Iterator[_LabelWithNode]:
    if siblings in ancestors:
        raise _NodeError(
            siblings, f"{parent[-1] if parent else 'the taxonomy'} contains itself; remove the cycle"
        )
    entries = list(_iter_entries(siblings))
    parents = {_get_text(name): _get_text(_get_fields(body).get("parent")) for name, body in entries}
    for name, body in entries:
        fields = _get_fields(body)
        if isinstance(fields.get("path"), SequenceNode):
            path = tuple(map(_get_text, fields["path"].value))
        else:
            path = (*parent, *_resolve_parent_path(name, parents))
        if not (path and all(path)):
            raise _NodeError(name, "a label has an empty name or path; fill it in")
        description = _get_text(body) if isinstance(body, ScalarNode) else _get_description(fields)
        actionable = _parse_actionable(fields.get("actionable"))
        yield Label(path=path, description=description, actionable=actionable), name
        for children in _get_child_nodes(body, fields):
            yield from _iter_tree_labels(children, path, (*ancestors, siblings))


def _iter_entries(siblings: Node) -> Iterator[tuple[Node, Node | None]]:
    """Yield each label's name and body, from `name: body` pairs or from a list."""
    if isinstance(siblings, MappingNode):
        yield from siblings.value
    elif isinstance(siblings, SequenceNode):
        for item in siblings.value:
            fields = _get_fields(item)
            if "name" in fields:
                yield fields["name"], item
            elif isinstance(fields.get("path"), SequenceNode) and fields["path"].value:
                yield fields["path"].value[-1], item
            elif isinstance(item, MappingNode):
                yield from item.value
            else:
                yield item, None
    elif _get_text(siblings):
        raise _NodeError(siblings, "expected labels, each as `name: description`")


def _get_child_nodes(body: Node | None, fields: dict[str, Node]) -> list[Node]:
    if isinstance(body, MappingNode):
        unknown_entries = [pair for pair in body.value if _get_text(pair[0]).lower() not in FIELD_KEYS]
        if len(unknown_entries) == len(body.value):
            return [body]
        if unknown_entries:  # reject a misspelled field instead of reading it as a type
            raise _NodeError(
                unknown_entries[0][0],
                f"{_get_text(unknown_entries[0][0])} is not a field; put types under `children`",
            )
        return [fields[key] for key in CHILDREN_KEYS if key in fields]
    return [body] if isinstance(body, SequenceNode) else []


def _resolve_parent_path(name: Node, parents: dict[str, str]) -> list[str]:
    path = [_get_text(name)]
    while parent := parents.get(path[0]):
        if parent in path:
            raise _NodeError(name, f"{parent} is its own ancestor; remove the cycle")
        path.insert(0, parent)
    return path


def _get_fields(node: Node | None) -> dict[str, Node]:
    return (
        {_get_text(key).lower(): value for key, value in node.value} if isinstance(node, MappingNode) else {}
    )


def _get_description(fields: dict[str, Node]) -> str:
    return next((_get_text(fields[key]) for key in DESCRIPTION_KEYS if key in fields), "")


def _parse_actionable(node: Node | None) -> bool:
    value = _get_text(node).lower()
    if node and value not in ("true", "yes", "false", "no", ""):
        raise _NodeError(node, f"actionable must be true or false, got {value}")
    return value in ("true", "yes")


def _get_text(node: Node | None) -> str:
    if node is None or node.tag.endswith(":null"):
        return ""
    if not isinstance(node, ScalarNode):
        raise _NodeError(node, "expected a name or a description here")
    # JSON escapes an emoji as a surrogate pair, which PyYAML does not combine.
    return " ".join(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").split())
