"""Reading a folder of labelled photos. docs/data.md shows the layouts."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from edgekit.datasets.annotations import Annotation
from edgekit.datasets.drawn import with_annotations
from edgekit.datasets.entries import Entry, assign_splits
from edgekit.datasets.formats.discovery import find_annotations, given_splits
from edgekit.datasets.formats.index import FileIndex, nearest_of
from edgekit.datasets.formats.label_maps import LEGENDS, read_label_map, read_legend
from edgekit.datasets.formats.unrecognised import refuse_unread_labels
from edgekit.datasets.masks import read_mask, read_values
from edgekit.datasets.photo_sheets import label_rows, read_boxes
from edgekit.datasets.photos import list_photos
from edgekit.datasets.roles import Roles, read_roles
from edgekit.datasets.samples import Sample, Split
from edgekit.datasets.sheets import Row
from edgekit.datasets.splits import SPLIT_NAMES
from edgekit.errors import DatasetError
from edgekit.records import HEALTHY, LESION

_OWN_LABELS = {"masks", "instances", "boxes.csv"}
_ROBOFLOW_COPY = ".rf."
"""Roboflow names each augmented copy after its photo, then this, then a hash."""


@dataclass(frozen=True)
class Dataset:
    root: Path
    samples: list[Sample]
    own_split: bool
    """Whether the folder says which photos are held out; if not, the split was made on reading."""

    def split(self, split: Split) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == split]


def read_dataset(root: Path, cutouts: Path | None = None, roles: Roles | None = None) -> Dataset:
    """List a folder's samples.

    `cutouts` is a folder of the same photos on black, which gives their outlines. `roles` says what the names in its
    labels mark, over what the folder's own roles.toml says.
    """
    if not root.is_dir():
        raise DatasetError(f"{root}: not a folder")
    index, roles = FileIndex(root), {**read_roles(root), **(roles or {})}
    parts: list[tuple[Path, Split | None]] = [
        (folder, SPLIT_NAMES[name]) for name, folder in _children(root).items() if name in SPLIT_NAMES
    ] or [(root, None)]
    own_labels = any(_OWN_LABELS & _children(folder).keys() for folder, _ in parts)
    annotations = {} if own_labels else find_annotations(index)
    if annotations:
        entries = _annotated_entries(index, annotations)
    else:
        if not own_labels:
            refuse_unread_labels(index)
        entries = _own_entries(index, parts)
    if not entries:
        raise DatasetError(f"{root}: no photos in class folders or in an images folder")
    samples = [entry.sample for entry in entries]
    masks = [sample.mask for sample in samples if sample.mask]
    if annotations := annotations or _named_masks(index, samples, roles):
        samples = with_annotations(root, samples, annotations, roles)
    elif masks and not any((read_mask(mask) == HEALTHY).any() for mask in masks):
        samples = [replace(sample, lesions_only=True) for sample in samples]
    samples = assign_splits(root, [replace(entry, sample=each) for entry, each in zip(entries, samples, strict=True)])
    if cutouts:
        samples = [replace(sample, cutout=cutouts / sample.name) for sample in samples]
    return Dataset(root, samples, own_split=any(entry.split for entry in entries))


def _children(folder: Path) -> dict[str, Path]:
    return {child.name.lower(): child for child in sorted(folder.iterdir())}


def _warn_of(root: Path, left_out: list[Path], cause: str) -> None:
    if left_out:
        logging.getLogger(__name__).warning(
            f"{root}: left out {len(left_out)} photos that {cause}, such as {left_out[0].relative_to(root)}"
        )


def _annotated_entries(index: FileIndex, annotations: dict[Path, Annotation]) -> list[Entry]:
    root, splits = index.root, given_splits(index, annotations)
    unlabelled = [photo for photo in index.photos if photo not in annotations]
    _warn_of(root, unlabelled, "no label file covers")
    rows = label_rows(index.named("labels.csv"), annotations, unlabelled)
    return [_entry(root, photo, rows.get(photo), splits.get(photo)) for photo in sorted(annotations)]


def _own_entries(index: FileIndex, parts: list[tuple[Path, Split | None]]) -> list[Entry]:
    """`parts` are the split folders, or else the root alone."""
    outside = [photo for photo in index.photos if not any(photo.is_relative_to(folder) for folder, _ in parts)]
    _warn_of(index.root, outside, "lie in no train, val or test folder")
    bases = {folder: _children(folder).get("images", folder) for folder, _ in parts}
    photos = {folder: list_photos(base) for folder, base in bases.items()}
    every_photo = [photo for each in photos.values() for photo in each]
    # A sheet elsewhere is another data set's, such as the photos that a review puts aside to redraw.
    holders = {folder for photo in every_photo for folder in photo.parents}
    sheets = [sheet for sheet in index.named("labels.csv") if sheet.parent in holders]
    topmost = [sheet for sheet in sheets if sheet.parent in (index.root, *bases)]
    rows = label_rows(topmost or sheets, every_photo, outside)
    return [
        entry
        for folder, split in parts
        for entry in _read_part(index.root, folder, bases[folder], photos[folder], rows, split)
    ]


def _read_part(
    root: Path, folder: Path, base: Path, photos: list[Path], rows: dict[Path, Row], split: Split | None
) -> list[Entry]:
    children = _children(folder)
    boxes = read_boxes(children["boxes.csv"], photos) if "boxes.csv" in children else {}
    masks, instances = (_label_files(children.get(name), base, photos) for name in ("masks", "instances"))
    entries = []
    for photo in photos:
        folders = list(photo.relative_to(base).parts[:-1])
        inner_split = SPLIT_NAMES[folders.pop(0).lower()] if folders and folders[0].lower() in SPLIT_NAMES else None
        entry = _entry(root, photo, rows.get(photo), split or inner_split)
        if split and entry.split != split:
            raise DatasetError(f"{rows[photo].where}: split is {entry.split}, but the photo lies in {folder}")
        sample = replace(
            entry.sample,
            label=entry.sample.label or next(iter(folders), None),
            mask=masks.get(photo),
            instances=instances.get(photo),
            boxes=boxes.get(photo, entry.sample.boxes),
        )
        entries.append(replace(entry, sample=sample))
    return entries


def _entry(root: Path, photo: Path, row: Row | None, split: Split | None) -> Entry:
    row = row or Row(str(photo), {})
    severity_pct = row.number("severity_pct")
    if severity_pct is not None and not 0 <= severity_pct <= 100:
        raise DatasetError(f"{row.where}: severity_pct is {severity_pct:g}, outside 0 to 100")
    sample = Sample(
        path=photo,
        name=photo.relative_to(root).as_posix(),
        split="train",
        label=row.text("class"),
        severity_pct=severity_pct,
        boxes=() if row.number("leaf_count") == 0 else None,
    )
    return Entry(sample, _split_of(row) or split, row.text("group") or sample.name.partition(_ROBOFLOW_COPY)[0])


def _named_masks(index: FileIndex, samples: list[Sample], roles: Roles) -> dict[Path, Annotation]:
    """The `masks` folder as annotations, unless it holds edgekit's own 0, 1 and 2."""
    masks = {sample: sample.mask for sample in samples if sample.mask}
    legends = index.named(*LEGENDS)
    if not (legends or {str(HEALTHY), str(LESION)} & roles.keys()):
        highest = (value for mask in masks.values() if (value := read_values(mask)[0].max()))
        # The usual case is settled by one mask. A stray value in another is then that mask's fault.
        first = next(highest, 0)
        if first <= LESION or any(value <= LESION for value in highest):
            return {}
    names, legend_above = {legend: read_legend(legend) for legend in legends if masks}, nearest_of(legends)
    return {
        sample.path: read_label_map(
            mask, sample.path, names[legend] if (legend := legend_above(mask)) else {}, sample.instances
        )
        for sample, mask in masks.items()
    }


def _label_files(folder: Path | None, base: Path, photos: list[Path]) -> dict[Path, Path]:
    if folder is None:
        return {}
    if base == folder.parent:
        raise DatasetError(f"{base}: has a {folder.name} folder, but no images folder beside it")
    by_stem = {path.relative_to(folder).with_suffix("").as_posix().lower(): path for path in list_photos(folder)}
    files = {}
    for photo in photos:
        stem = photo.relative_to(base).with_suffix("").as_posix()
        if stem.lower() not in by_stem:
            raise DatasetError(f"{photo}: has no {stem}.png in {folder}")
        files[photo] = by_stem[stem.lower()]
    return files


def _split_of(row: Row) -> Split | None:
    name = row.text("split")
    if name and name.lower() not in SPLIT_NAMES:
        raise DatasetError(f"{row.where}: split is {name!r}; use train, val or test")
    return SPLIT_NAMES[name.lower()] if name else None
