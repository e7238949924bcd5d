"""Finding the photo that a label file means, wherever its tool put it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from edgekit.datasets.photos import is_photo, list_files
from edgekit.datasets.splits import split_named
from edgekit.errors import DatasetError

_NOT_PHOTOS = ("segmentationclass", "segmentationobject", "annotationsvisualization", "visualization")
ROBOFLOW_MASK = "_mask.png"


class FileIndex:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = list_files(root)
        with_masks = {path.parent for path in self.named("_classes.csv")}
        self.photos = [
            path
            for path in filter(is_photo, self.files)
            if not any(part.startswith(_NOT_PHOTOS) for part in self.folders(path))
            and not (path.parent in with_masks and path.name.endswith(ROBOFLOW_MASK))
        ]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_stem_and_place: dict[tuple[str, object], set[Path]] = defaultdict(set)
        for photo in self.photos:
            self._by_stem[photo.stem.lower()].append(photo)
            folders = self.folders(photo)
            for place in (photo.parent, *folders, *filter(None, map(split_named, folders))):
                self._by_stem_and_place[photo.stem.lower(), place].add(photo)

    def folders(self, path: Path) -> list[str]:
        """The folders between the root and a file, in lower case."""
        return [part.lower() for part in path.relative_to(self.root).parts[:-1]]

    def named(self, *names: str) -> list[Path]:
        return [path for name in names for path in self.files if path.name.lower() == name]

    def ending(self, suffix: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() == suffix]

    def has_stem(self, stem: str) -> bool:
        return stem.lower() in self._by_stem

    def photo_for(self, labels: Path, written: str | None = None) -> Path | None:
        """The photo with the name `written` in a label file, or else with that file's own name."""
        wanted = PureWindowsPath(written or labels.name)  # takes either kind of slash
        stem, beside = wanted.stem.lower(), labels.parent / wanted.parent
        near = {*self.folders(labels), *(part.lower() for part in wanted.parts), split_named(labels.stem)}

        def closeness(photo: Path) -> tuple[bool, int, bool]:
            shared = sum(part in near or (split_named(part) or part) in near for part in self.folders(photo))
            return photo.parent == beside, shared, photo.suffix.lower() == wanted.suffix.lower()

        # Every plot's folder may hold a 1.jpg. Those that fit every clue beat the rest, which then need no ranking.
        fitting = [photos for place in (beside, *near) if (photos := self._by_stem_and_place.get((stem, place)))]
        best = sorted(set.intersection(*sorted(fitting, key=len))) if fitting else []
        ranked = sorted(best or self._by_stem.get(stem, []), key=closeness, reverse=True)
        if len(ranked) > 1 and closeness(ranked[0]) == closeness(ranked[1]):
            raise DatasetError(f"{labels}: could belong to {ranked[0]} or {ranked[1]}; rename one of them")
        return ranked[0] if ranked else None

    def require_photo(self, labels: Path, *written: str | None) -> Path:
        """Files get renamed in pairs, so the label file's own name counts before what it says."""
        for name in (None, *written):
            if photo := self.photo_for(labels, name):
                return photo
        raise DatasetError(f"{labels}: its photo is not in {self.root}")


def nearest_of(candidates: Sequence[Path]) -> Callable[[Path], Path | None]:
    """Finds the first candidate in the innermost folder that also holds a given path."""
    by_folder = {each.parent: each for each in reversed(candidates)}
    return lambda path: next(filter(None, map(by_folder.get, path.parents)), None)
