import os

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.datasets.folders import read_dataset
from edgekit.datasets.splits import split_groups
from edgekit.errors import DatasetError


def write_photos(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / name), np.full((8, 12, 3), (30, 140, 60), np.uint8))


def facts(root):
    return [(each.name, each.split, each.label, each.severity_pct) for each in read_dataset(root).samples]


@pytest.mark.parametrize(
    "sheet",
    [
        "file,split,class,severity_pct\na.jpg,val,rust,1.5\nb.jpg,test,healthy,0\n",
        "\ufeffTrial 7\r\n\r\nFile;Split;Class;Severity pct\r\nA.JPG;Valid;rust;1,5\r\n;;;\r\nb.jpg;TEST;healthy;0\r\n",
        'class\tfile\tsplit\tseverity_pct\n"rust"\timages\\a.jpg\t val \t1.5%\nhealthy\t./b.jpg\ttest\t0.0',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, sheet):
    write_photos(tmp_path, "images/a.jpg", "images/b.jpg")
    (tmp_path / "labels.csv").write_bytes(sheet.encode())
    assert facts(tmp_path) == [("images/a.jpg", "val", "rust", 1.5), ("images/b.jpg", "test", "healthy", 0)]


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("file,split\na.jpg,train\nb.jpg,tset", "line 3: split is 'tset'"),
        ("file\na.jpg\nb.jpg\nc.jpg", "line 4: 'c.jpg' names none"),
        ("file\na.jpg", "has no row for b.jpg"),
        ("file\na.jpg\nb.jpg\nb.jpg", "has 2 rows for b.jpg"),
        ("file,severity_pct\na.jpg,1,5\nb.jpg,2", "line 2: more cells"),
        ("file,severity_pct\na.jpg,high\nb.jpg,2", "line 2: severity_pct is 'high'"),
        ("file,severity_pct\na.jpg,101\nb.jpg,2", "outside 0 to 100"),
        ("name\na.jpg", "no header line with the columns file"),
    ],
)
def test_a_wrong_sheet_names_its_line_and_fault(tmp_path, sheet, cause):
    write_photos(tmp_path, "images/a.jpg", "images/b.jpg")
    (tmp_path / "labels.csv").write_text(sheet)
    with pytest.raises(DatasetError, match=rf"labels\.csv.*{cause}"):
        read_dataset(tmp_path)


def test_split_folders_hold_class_folders(tmp_path):
    write_photos(tmp_path, "Train/rust/a.jpg", "valid/rust/b.JPG", "test/healthy/c.png", "Train/rust/.hidden.jpg")
    assert sorted((split, label) for _, split, label, _ in facts(tmp_path)) == [
        ("test", "healthy"),
        ("train", "rust"),
        ("val", "rust"),
    ]


def test_a_palette_mask_keeps_its_numbers_whatever_its_colours(tmp_path):
    write_photos(tmp_path, "images/a.jpg")
    indices = np.zeros((8, 12), np.uint8)
    indices[2:6, 3:9], indices[3, 4] = 1, 2
    mask = PIL.Image.fromarray(indices)
    mask.putpalette([255, 255, 255, 0, 0, 0, 9, 200, 9])
    (tmp_path / "masks").mkdir()
    mask.save(tmp_path / "masks" / "a.png")
    labelled = read_dataset(tmp_path).samples[0].load()
    assert np.array_equal(labelled.instances + labelled.lesion, indices)
    assert labelled.boxes.tolist() == [[3, 2, 9, 6]]


def test_masks_without_healthy_tissue_leave_the_outline_unknown(tmp_path):
    write_photos(tmp_path, "images/a.jpg")
    (tmp_path / "masks").mkdir()
    cv2.imwrite(str(tmp_path / "masks" / "a.png"), 2 * np.eye(8, 12, dtype=np.uint8))
    labelled = read_dataset(tmp_path).samples[0].load()
    assert (labelled.instances, labelled.boxes, labelled.lesion.sum()) == (None, None, 8)
    write_photos(tmp_path, "images/b.jpg")
    with pytest.raises(DatasetError, match=r"b\.jpg: has no b\.png"):
        read_dataset(tmp_path)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 60), min_size=1, max_size=80), st.randoms(use_true_random=False))
def test_a_made_split_ignores_order_and_trains_on_every_class(numbers, random):
    def split(numbers):
        return split_groups([f"plant{n}" for n in numbers], [f"class{n % 3}" for n in numbers], ["val", "test"])

    splits = split(numbers)
    assert splits == split(random.sample(numbers, len(numbers)))
    for label in {n % 3 for n in numbers}:
        members = {n for n in numbers if n % 3 == label}
        used = {splits[f"plant{n}"] for n in members}
        assert used == set(["train", "val", "test"][: len(members)])


def test_one_sheet_serves_the_split_folders_beside_it(tmp_path):
    write_photos(tmp_path, "train/rust/a.jpg", "val/rust/b.jpg", "test/images/c.jpg")
    (tmp_path / "labels.csv").write_text("file,class,severity_pct\ntrain/rust/a.jpg,mite,3\nb.jpg,,4\n")
    (tmp_path / "test/labels.csv").write_text("file,severity_pct\nc.jpg,5\n")
    assert sorted(facts(tmp_path)) == [
        ("test/images/c.jpg", "test", None, 5),
        ("train/rust/a.jpg", "train", "mite", 3),
        ("val/rust/b.jpg", "val", "rust", 4),
    ]


def test_the_top_sheet_may_name_photos_that_are_left_out_and_outranks_one_in_a_class_folder(tmp_path):
    write_photos(tmp_path, "train/rust/a.jpg", "extra/e.jpg")
    (tmp_path / "labels.csv").write_text("file,severity_pct\na.jpg,3\ne.jpg,4\n")
    (tmp_path / "train/rust/labels.csv").write_text("file\na.jpg\n")
    assert facts(tmp_path) == [("train/rust/a.jpg", "train", "rust", 3)]


def test_a_sheet_cannot_move_a_photo_out_of_the_test_folder(tmp_path):
    write_photos(tmp_path, "train/rust/a.jpg", "test/rust/b.jpg")
    (tmp_path / "labels.csv").write_text("file,split\na.jpg,train\nb.jpg,train\n")
    with pytest.raises(DatasetError, match=r"labels\.csv.*split is train, but the photo lies in .*test"):
        read_dataset(tmp_path)


def test_photos_outside_the_split_folders_are_not_left_out_in_silence(tmp_path, caplog):
    write_photos(tmp_path, "train/rust/a.jpg", "dev/rust/b.jpg", "dev/rust/c.jpg")
    assert [name for name, *_ in facts(tmp_path)] == ["train/rust/a.jpg"]
    assert "left out 2 photos that lie in no train, val or test folder, such as dev" in caplog.text


def test_a_class_folder_may_be_a_link(tmp_path):
    write_photos(tmp_path, "set/healthy/a.jpg", "elsewhere/b.jpg")
    (tmp_path / "set/rust").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/best").symlink_to(tmp_path / "set/healthy")
    (tmp_path / "set/healthy/loop").symlink_to(tmp_path / "set")
    assert [(name, label) for name, _, label, _ in facts(tmp_path / "set")] == [
        ("healthy/a.jpg", "healthy"),
        ("rust/b.jpg", "rust"),
    ]


def test_thumbnails_and_marked_up_pictures_are_no_samples(tmp_path):
    write_photos(tmp_path, "rust/a.jpg", "rust/a.annotated.jpg", "rust/@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg")
    assert [name for name, *_ in facts(tmp_path)] == ["rust/a.jpg"]


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch):
    def scandir(folder, real=os.scandir):
        if folder == tmp_path / "rust":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    write_photos(tmp_path, "healthy/a.jpg", "rust/b.jpg")
    monkeypatch.setattr(os, "scandir", scandir)  # permissions do not hold for root
    with pytest.raises(DatasetError, match="rust: Permission denied"):
        read_dataset(tmp_path)


def test_a_sheet_that_lies_above_none_of_the_photos_is_not_read(tmp_path):
    write_photos(tmp_path, "images/a.jpg", "redraw/b.jpg")
    (tmp_path / "redraw/labels.csv").write_text("file\nb.jpg\n")
    assert [name for name, *_ in facts(tmp_path)] == ["images/a.jpg"]
