"""What each name, colour or number in a set of labels stands for. Only the obvious is assumed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from edgekit.datasets.classes import spelling_key
from edgekit.datasets.documents import MAX_SETTINGS_MB, parsing
from edgekit.errors import DatasetError

ROLES_FILE = "roles.toml"
HEALTHY_CLASS = "healthy"
ORGAN, LESION, IGNORE = "organ", "lesion", "ignore"
_ANY = "*"
_MAX_LISTED = 40
# Not `disease` or `rust`, which name a whole leaf as often as a lesion, and no colour but black.
_OBVIOUS = {
    ORGAN: "organ leaf leaves leaflet leaflets root roots slice root_slice healthy healthy_leaf healthy_tissue",
    LESION: "lesion lesions necrosis necrotic necrotic_tissue spot spots pustule pustules",
    IGNORE: "background _background_ _ignore_ soil #000000",
}


@dataclass(frozen=True)
class Role:
    part: str
    """ORGAN, LESION or IGNORE."""
    label: str | None = None
    """The class that it also gives."""


Roles = Mapping[str, Role]


def parse_roles(table: Mapping[str, str]) -> dict[str, Role]:
    """Of names with `organ`, `lesion` or `ignore`, each with an optional `:CLASS`."""
    roles = {}
    for name, text in table.items():
        part, _, label = (each.strip() for each in text.partition(":"))
        if part.lower() not in _OBVIOUS:
            raise ValueError(
                f"the role of {name!r} is {text!r}; use organ, lesion or ignore, and add :CLASS for a class"
            )
        roles[spelling_key(name)] = Role(part.lower(), label or None)
    return roles


def read_roles(root: Path) -> dict[str, Role]:
    if not (root / ROLES_FILE).is_file():
        return {}
    with parsing(root / ROLES_FILE, limit_mb=MAX_SETTINGS_MB) as text:
        return parse_roles(msgspec.toml.decode(text, type=dict[str, str]))


def assign_roles(root: Path, found: Mapping[str, Path], given: Roles) -> dict[str, Role]:
    """A role for each name. `found` has a file that uses it, for the message."""
    known = {name: Role(part) for part, names in _OBVIOUS.items() for name in names.split()}
    if any(role.part == ORGAN and role.label for role in given.values()):
        # Beside organs that are named for their disease, this too is a class.
        known |= dict.fromkeys(("healthy", "healthy_leaf"), Role(ORGAN, HEALTHY_CLASS))
    known |= given
    roles = {name: role for name in found if (role := known.get(spelling_key(name), given.get(_ANY)))}
    if unknown := sorted(found.keys() - roles.keys()):
        lines = [
            f'  {json.dumps(name, ensure_ascii=False)} = "?"  # in {found[name].relative_to(root).as_posix()}'
            for name in unknown[:_MAX_LISTED]
        ]
        more = [f"  # and {len(unknown) - _MAX_LISTED} more"] * (len(unknown) > _MAX_LISTED)
        request = (
            f"{root}: cannot tell what these labels mark. Copy them to {ROLES_FILE} in that folder, or under [roles] "
            'in a recipe, with "organ", "lesion" or "ignore" for each "?". "lesion:rust" also gives a class.'
        )
        raise DatasetError("\n".join([request, *lines, *more]))
    return {name: replace(role, label=name) if role.label == _ANY else role for name, role in roles.items()}
