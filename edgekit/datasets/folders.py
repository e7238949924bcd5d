"""Reading a folder of labelled photos. docs/training.md shows the layouts."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from edgekit.datasets.samples import Sample, Split, read_mask
from edgekit.datasets.sheets import Row, read_sheet
from edgekit.datasets.splits import SPLIT_NAMES, split_groups
from edgekit.errors import DatasetError
from edgekit.records import HEALTHY
from edgekit.vision.decode import PHOTO_SUFFIXES

_BOX_COLUMNS = ("x_min", "y_min", "x_max", "y_max")


@dataclass(frozen=True)
class Dataset:
    root: Path
    samples: list[Sample]
    own_split: bool
    """Whether the folder says which photos are held out; if not, the split was made on reading."""

    def split(self, split: Split) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == split]


def read_dataset(root: Path, cutouts: Path | None = None) -> Dataset:
    """List a folder's samples. `cutouts` is a folder of the same photos on black, which gives their outlines."""
    if not root.is_dir():
        raise DatasetError(f"{root}: not a folder")
    parts: list[tuple[Path, Split | None]] = [
        (folder, SPLIT_NAMES[name]) for name, folder in _children(root).items() if name in SPLIT_NAMES
    ]
    entries = [entry for folder, split in parts or [(root, None)] for entry in _read_part(root, folder, split)]
    if not entries:
        raise DatasetError(f"{root}: no photos in class folders or in an images folder")
    samples = _assign_splits(root, entries)
    masks = [sample.mask for sample in samples if sample.mask]
    if masks and not any((read_mask(mask) == HEALTHY).any() for mask in masks):
        samples = [replace(sample, lesions_only=True) for sample in samples]
    if cutouts:
        samples = [replace(sample, cutout=cutouts / sample.name) for sample in samples]
    return Dataset(root, samples, own_split=any(entry.split for entry in entries))


@dataclass(frozen=True)
class _Entry:
    sample: Sample
    split: Split | None
    group: str


def _children(folder: Path) -> dict[str, Path]:
    return {child.name.lower(): child for child in sorted(folder.iterdir())}


def list_photos(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def _read_part(root: Path, folder: Path, split: Split | None) -> list[_Entry]:
    children = _children(folder)
    base = children.get("images", folder)
    photos = list_photos(base)
    rows = _rows_by_photo(children.get("labels.csv"), ["file"], folder, base, photos)
    box_rows = _rows_by_photo(children.get("boxes.csv"), ["file", *_BOX_COLUMNS], folder, base, photos)
    masks, instances = (_label_files(children.get(name), base, photos) for name in ("masks", "instances"))
    entries = []
    for photo in photos:
        if "labels.csv" in children and len(rows[photo]) != 1:
            count = f"{len(rows[photo])} rows" if rows[photo] else "no row"
            raise DatasetError(f"{children['labels.csv']}: has {count} for {photo.relative_to(base)}")
        row = rows[photo][0] if rows[photo] else Row(str(photo), {})
        class_folder = photo.relative_to(base).parts[0] if photo.parent != base else None
        severity_pct = row.number("severity_pct")
        if severity_pct is not None and not 0 <= severity_pct <= 100:
            raise DatasetError(f"{row.where}: severity_pct is {severity_pct:g}, outside 0 to 100")
        boxes = tuple(_box(box_row) for box_row in box_rows[photo])
        sample = Sample(
            path=photo,
            name=photo.relative_to(root).as_posix(),
            split="train",
            label=row.text("class") or class_folder,
            severity_pct=severity_pct,
            mask=masks.get(photo),
            instances=instances.get(photo),
            boxes=boxes if boxes or row.number("leaf_count") == 0 else None,
        )
        entries.append(_Entry(sample, _split_of(row) or split, row.text("group") or sample.name))
    return entries


def _rows_by_photo(
    sheet: Path | None, columns: list[str], folder: Path, base: Path, photos: list[Path]
) -> dict[Path, list[Row]]:
    rows: dict[Path, list[Row]] = defaultdict(list)
    named: dict[str, set[Path]] = defaultdict(set)
    for photo in photos:
        for spelling in (photo.name, photo.relative_to(base).as_posix(), photo.relative_to(folder).as_posix()):
            named[spelling.lower()].add(photo)
    for row in read_sheet(sheet, columns) if sheet else []:
        name = row.text("file") or ""
        matches = named[name.replace("\\", "/").removeprefix("./").lower()]
        if len(matches) != 1:
            raise DatasetError(f"{row.where}: {name!r} names {len(matches) or 'none'} of the photos in {base}")
        rows[next(iter(matches))].append(row)
    return rows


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


def _box(row: Row) -> tuple[float, ...]:
    box = tuple(edge for column in _BOX_COLUMNS if (edge := row.number(column)) is not None)
    if len(box) < 4 or box[2] <= box[0] or box[3] <= box[1]:
        raise DatasetError(f"{row.where}: the box is incomplete or has no area")
    return box


def _split_of(row: Row) -> Split | None:
    name = row.text("split")
    if name and name.lower() not in SPLIT_NAMES:
        raise DatasetError(f"{row.where}: split is {name!r}; use train, val or test")
    return SPLIT_NAMES[name.lower()] if name else None


def _assign_splits(root: Path, entries: list[_Entry]) -> list[Sample]:
    given = {entry.split for entry in entries}
    if None in given and len(given) > 1:
        name = next(entry.sample.name for entry in entries if entry.split is None)
        raise DatasetError(f"{root}: {name} has no split, but other photos have one")
    held_out: list[Split] = ["val", "test"] if None in given else [] if "val" in given else ["val"]
    pool = [entry for entry in entries if entry.split in (None, "train")]
    made = split_groups([entry.group for entry in pool], [entry.sample.label for entry in pool], held_out)
    return [
        replace(entry.sample, split=entry.split if entry.split in ("val", "test") else made[entry.group])
        for entry in entries
    ]
