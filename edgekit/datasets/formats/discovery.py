"""Telling which tool labelled a folder, by what its files hold."""

from pathlib import Path

import msgspec

from edgekit.datasets.annotations import Annotation
from edgekit.datasets.documents import parsing
from edgekit.datasets.formats.coco import read_coco
from edgekit.datasets.formats.index import FileIndex
from edgekit.datasets.formats.label_maps import read_exported_maps
from edgekit.datasets.formats.labelme import read_labelme
from edgekit.datasets.formats.voc import read_voc
from edgekit.datasets.formats.yolo import read_yolo
from edgekit.datasets.samples import Split
from edgekit.datasets.splits import SPLIT_NAMES, split_named
from edgekit.errors import DatasetError

_OTHER_COCO_TASKS = ("captions_", "person_keypoints_", "image_info_", "labels_", "stuff_", "panoptic_")


def find_annotations(index: FileIndex) -> dict[Path, Annotation]:
    """By photo."""
    drawn = [each for path in index.ending(".json") for each in _read_json(path, index)]
    drawn += [each for path in index.ending(".xml") if (each := read_voc(path, index))]
    annotations: dict[Path, Annotation] = {}
    for each in (*drawn, *read_yolo(index)):
        if (other := annotations.setdefault(each.photo, each)) is not each:
            raise DatasetError(f"{each.photo}: is labelled twice, in {other.source} and {each.source}; keep one")
    for each in read_exported_maps(index):
        # CVAT saves boxes and a mask for each photo, and either may be empty.
        if len(each.marks) > 1 or each.photo not in annotations or not annotations[each.photo].marks:
            annotations[each.photo] = each
    return annotations


def given_splits(index: FileIndex, annotations: dict[Path, Annotation]) -> dict[Path, Split]:
    """From VOC's lists, the folders that a photo or its labels lie in, or the name of a COCO file."""
    splits: dict[Path, Split] = {}
    for photo, annotation in annotations.items():
        names = [*index.folders(photo), *index.folders(annotation.source)]
        names += [annotation.source.stem] * (annotation.source.stem != photo.stem)
        if split := next(filter(None, map(split_named, names)), None):
            splits[photo] = split
    for path in index.ending(".txt"):
        if "imagesets" in index.folders(path) and (split := SPLIT_NAMES.get(path.stem.lower())):
            with parsing(path) as text:
                listed = [index.photo_for(path, f"{line.strip()}.jpg") for line in text.splitlines() if line.strip()]
            for photo in filter(None, listed):
                if splits.setdefault(photo, split) != split:
                    raise DatasetError(f"{path}: lists {photo.name}, which is in the {splits[photo]} split too")
    return splits


def _read_json(path: Path, index: FileIndex) -> list[Annotation]:
    with parsing(path) as text:
        try:
            keys = msgspec.json.decode(text, type=dict[str, msgspec.Raw]).keys()
        except msgspec.ValidationError:  # sound JSON of another kind
            return []
    if "shapes" in keys:
        return [read_labelme(path, index)]
    if {"images", "annotations"} <= keys and not path.name.lower().startswith(_OTHER_COCO_TASKS):
        return read_coco(path, index)
    return []
