"""Reads YAML so that text stays text, and remembers the line of every field."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from ..errors import BadInput

Location = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_VALUES = 20_000
MAX_DEPTH = 50

_JSON_SCALARS = ("null", "bool", "int", "float")
_JSON_FIELDS = {("request", "set"), ("gate", "body"), ("gate", "model_off")}
_JSON_IN_ITEMS = {("graders", "json_schema"), ("smoke", "body")}
_INVISIBLE = {
    r"\n *\t": "a tab, so indent with spaces",
    r"[:-]\xa0|\n *\xa0": "a no-break space, so retype it",
}


@dataclass
class Tree:
    path: Path
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def where(self, location: Location) -> str:
        """`path:line: field`, at the nearest enclosing field that the file has."""
        enclosing = (location[:n] for n in range(len(location), -1, -1))
        line = next(self.lines[at] for at in enclosing if at in self.lines)
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location)
        return f"{self.path}:{line}: {name.lstrip('.')}".removesuffix(": ")


def read_trees(path: Path) -> list[Tree]:
    """One tree for each document in the file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        roots = YAML(typ="safe", pure=True).compose_all(path.read_bytes())
        trees = [_tree(path, root) for root in roots]
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise BadInput(f"{path}: nested deeper than {MAX_DEPTH} levels") from None
    except YAMLError as error:
        if mark := getattr(error, "problem_mark", None):
            problem = f"{getattr(error, 'problem', '')}{_hint(mark.buffer)}"
            raise BadInput(f"{path}:{mark.line + 1}: {problem}") from None
        raise BadInput(f"{path}: not UTF-8 text: {str(error).splitlines()[0]}") from None
    except (AssertionError, ValueError) as error:  # ruamel's, for a bad directive or number.
        raise BadInput(f"{path}: not YAML 1.2: {error}") from None
    return [tree for tree in trees if tree.value is not None]


def _hint(text: str) -> str:
    """At what the parser trips over and no editor shows."""
    for pattern, advice in _INVISIBLE.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.end()) + 1
            return f"; line {line} has {advice}"
    return ""


def _tree(path: Path, root: Node) -> Tree:
    tree = Tree(path)
    tree.value = _convert(root, (), tree)
    return tree


def _convert(node: Node, at: Location, tree: Tree) -> Any:
    tree.lines.setdefault(at, node.start_mark.line + 1)
    if len(at) > MAX_DEPTH or len(tree.lines) > MAX_VALUES:
        raise BadInput(f"{tree.path}: more than {MAX_DEPTH} levels or {MAX_VALUES:,} values")
    if isinstance(node, SequenceNode):
        return [_convert(item, (*at, n), tree) for n, item in enumerate(node.value)]
    if isinstance(node, MappingNode):
        return _convert_mapping(node, at, tree)
    kind = _kind(node)
    if _is_json(at) and kind in _JSON_SCALARS:
        return YAML(typ="safe", pure=True).load(node.value)
    in_list = bool(at) and isinstance(at[-1], int)
    return None if kind == "null" and not in_list else node.value


def _convert_mapping(node: MappingNode, at: Location, tree: Tree) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if _kind(key) == "merge":
            for part in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(part, MappingNode):
                    raise BadInput(f"{tree.path}:{line}: << takes a mapping, or a list of them")
                merged = _convert_mapping(part, at, tree) | merged
        elif not isinstance(key.value, str):
            raise BadInput(f"{tree.path}:{line}: a key must be plain text")
        elif key.value in own:
            raise BadInput(f"{tree.path}:{line}: {key.value} is given twice")
        else:
            tree.lines[*at, key.value] = line
            own[key.value] = _convert(value, (*at, key.value), tree)
    return merged | own


def _kind(node: Node) -> str:
    return str(node.tag).rpartition(":")[2]


def _is_json(at: Location) -> bool:
    """YAML decides the types only of what is JSON to us. Elsewhere the models do, from the text."""
    return at[:2] in _JSON_FIELDS or at[:3:2] in _JSON_IN_ITEMS
