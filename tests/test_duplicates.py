import cv2
import numpy as np
import PIL.Image
import pytest

from edgekit.datasets.folders import read_dataset
from edgekit.errors import DatasetError


def picture(seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 255, (9, 12, 3), np.uint8), (243, 181))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)


def turned_by_its_tag(path, pixels):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    save(path, np.rot90(pixels), exif=exif)


@pytest.mark.parametrize(
    "copy",
    [
        save,
        turned_by_its_tag,
        lambda path, pixels: save(path, pixels, quality=50),
        lambda path, pixels: save(path, cv2.resize(pixels, (160, 160), interpolation=cv2.INTER_AREA)),
        lambda path, pixels: save(path, cv2.resize(pixels, None, fx=5, fy=5)),
    ],
)
def test_a_copy_on_both_sides_of_a_given_split_is_refused_with_both_names(tmp_path, copy):
    save(tmp_path / "train/rust/a.png", picture(0))
    save(tmp_path / "train/rust/b.png", picture(1))
    copy(tmp_path / "test/rust/c.jpg", picture(0))
    with pytest.raises(DatasetError, match=r"test/rust/c\.jpg \(test\) and train/rust/a\.png \(train\)$"):
        read_dataset(tmp_path)


def test_the_same_scene_with_a_new_lesion_is_another_photo(tmp_path):
    save(tmp_path / "train/rust/a.png", picture(0))
    save(tmp_path / "test/rust/b.png", cv2.circle(picture(0), (100, 90), 6, (0, 0, 0), -1))
    assert {each.split for each in read_dataset(tmp_path).samples} == {"train", "test"}


def test_a_made_split_keeps_copies_and_roboflow_variants_together(tmp_path):
    for seed in range(20):
        save(tmp_path / f"rust/{seed}_jpg.rf.aa.jpg", picture(seed))
        save(tmp_path / f"rust/{seed}_jpg.rf.bb.jpg", picture(seed)[::-1])
        save(tmp_path / f"scab/{seed}_small.jpg", cv2.resize(picture(seed), (162, 121), interpolation=cv2.INTER_AREA))
    splits = {(each.path.name.split("_")[0], each.split) for each in read_dataset(tmp_path).samples}
    assert len(splits) == 20
    assert {split for _, split in splits} == {"train", "val", "test"}


def test_similar_leaves_on_one_background_are_no_copies(data_dir):
    assert len(read_dataset(data_dir / "lesions" / "coffee-lesions").samples) == 450
