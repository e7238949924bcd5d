"""One scene, saved as each labelling tool saves it, must give the same labels."""

import base64
import itertools
import json
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

from edgekit.datasets.folders import read_dataset
from edgekit.datasets.roles import parse_roles
from edgekit.errors import DatasetError

WIDTH, HEIGHT = 80, 40
# A large leaf that is 10% lesion, and a small one that is 25% lesion.
SCENE = [
    ("leaf", (4, 4, 44, 34)),
    ("leaf", (50, 10, 70, 30)),
    ("lesion", (10, 10, 22, 20)),
    ("lesion", (54, 14, 64, 24)),
]
LEAVES = SCENE[:2]
LEAF = {"label": "leaf", "points": [[1, 1], [9, 1], [5, 9]]}
COLOURS = np.array([(0, 0, 0), (0, 128, 0), (200, 0, 0)], np.uint8)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        PIL.Image.fromarray(content).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def photo(path, seed=0):
    write(path, cv2.resize(np.random.default_rng(seed).integers(0, 255, (4, 8, 3), np.uint8), (WIDTH, HEIGHT)))


def corners(box):
    left, top, right, bottom = box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def filled(*boxes):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for left, top, right, bottom in boxes:
        mask[top:bottom, left:right] = 1
    return mask


def indices(scene=SCENE):
    return sum(filled(*(box for name, box in scene if name == part)) for part in ("leaf", "lesion"))


def run_lengths(mask):
    pixels = mask.T.ravel().tolist()
    return [0] * pixels[0] + [len(list(run)) for _, run in itertools.groupby(pixels)]


def packed(runs):
    text = ""
    for position, run in enumerate(runs):
        value, more = run - (runs[position - 2] if position > 2 else 0), True
        while more:
            code, value = value & 31, value >> 5
            more = value != (-1 if code & 16 else 0)
            text += chr(48 + code + 32 * more)
    return text


def labelme(root, scene=SCENE, name="a", kind="polygon", **extra):
    photo(root / f"{name}.jpg", seed=sum(name.encode()))
    shapes = [
        {"label": label, "points": corners(box)[:: 1 if kind == "polygon" else 2], "shape_type": kind, **extra}
        for label, box in scene
    ]
    file = {"shapes": shapes, "imagePath": f"..\\old\\{name}.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT}
    write(root / f"{name}.json", file)


def labelme_with_the_photo_inside(root):
    labelme(root)
    embedded = base64.b64encode((root / "a.jpg").read_bytes()).decode()
    write(root / "a.json", json.loads((root / "a.json").read_text()) | {"imageData": embedded})
    (root / "a.jpg").unlink()


def coco(root, scene=SCENE, outline=lambda box: [sum(corners(box), [])], file="annotations/instances_default.json"):  # noqa: RUF017
    photo(root / "images/default/a.jpg")
    objects = [
        {
            "image_id": 7,
            "category_id": 1 + (name == "lesion"),
            "segmentation": outline(box),
            "bbox": [*box[:2], box[2] - box[0], box[3] - box[1]],
        }
        for name, box in scene
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(("unused", "Leaf", "Necrosis"))]
    images = [{"id": 7, "file_name": "a.jpg", "width": WIDTH, "height": HEIGHT}]
    write(root / file, {"images": images, "annotations": objects, "categories": categories})


def coco_run_lengths(root):
    coco(root, outline=lambda box: {"size": [HEIGHT, WIDTH], "counts": run_lengths(filled(box))})


def yolo(root, scene=SCENE, numbers=lambda box: np.ravel(np.divide(corners(box), (WIDTH, HEIGHT)))):
    photo(root / "train/images/a_jpg.rf.01.jpg")
    lines = [" ".join(map(str, [int(name == "lesion"), *numbers(box)])) for name, box in scene]
    write(root / "train/labels/a_jpg.rf.01.txt", "\n".join(lines))
    write(root / "data.yaml", "train: ../train/images\nnames:\n  0: leaves\n  1: spot\n")
    write(root / "README.roboflow.txt", "Exported.")


def voc(root, scene=SCENE, outlines=True):
    def element(name, box):
        edges = "".join(f"<{tag}>{at}</{tag}>" for tag, at in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(corners(box), 1))
        return (
            f"<object><name>{name}</name><bndbox>{edges}</bndbox>{f'<polygon>{points}</polygon>' * outlines}</object>"
        )

    photo(root / "JPEGImages/a.jpg")
    objects = "".join(element(*each) for each in scene)
    write(root / "Annotations/a.xml", f'<?xml version="1.0" encoding="utf-8"?><annotation>{objects}</annotation>')


def cvat_masks(root):
    voc(root, [])
    write(root / "SegmentationClass/a.png", COLOURS[indices()])
    write(root / "SegmentationObject/a.png", sum(filled(box) << bit for bit, (_, box) in enumerate(SCENE)))
    write(
        root / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nleaf:0,128,0::\nlesion:200,0,0::"
    )


def voc_masks_with_a_border(root):
    photo(root / "JPEGImages/a.jpg")
    values = indices()
    values[12:18, 9:11] = 255
    write(root / "SegmentationClass/a.png", values)
    write(root / "SegmentationClassVisualization/a.jpg", COLOURS[indices()])
    write(root / "class_names.txt", "_background_\nleaf\nlesion\n")


def roboflow_masks(root):
    photo(root / "train/a_jpg.rf.01.jpg")
    write(root / "train/a_jpg.rf.01_mask.png", np.array([0, 2, 1], np.uint8)[indices()])
    write(root / "train/_classes.csv", "Pixel Value, Class\n0, background\n1, lesion\n2, leaf")


def colour_masks(root):
    photo(root / "images/a.jpg")
    write(root / "masks/a.png", COLOURS[indices()])
    write(root / "roles.toml", '"#008000" = "organ"\n"#C80000" = "lesion"')


@pytest.mark.parametrize(
    "save",
    [
        *(labelme, labelme_with_the_photo_inside, coco, coco_run_lengths, yolo, voc),
        *(cvat_masks, voc_masks_with_a_border, roboflow_masks, colour_masks),
    ],
)
def test_outlines_and_lesions_read_the_same_from_every_tool(tmp_path, save):
    save(tmp_path)
    (sample,) = read_dataset(tmp_path).samples
    labelled = sample.load()
    assert np.array_equal((labelled.instances > 0) + labelled.lesion.astype(int), indices())
    assert labelled.boxes.tolist() == [list(box) for _, box in LEAVES]
    assert (sample.label, sample.severity_pct) == (None, 10)
    assert sample.load(WIDTH // 2).lesion.sum() == pytest.approx(labelled.lesion.sum() / 4, rel=0.05)


def yolo_box(box):
    (left, top), (right, bottom) = np.reshape(box, (2, 2)) / (WIDTH, HEIGHT)
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top


@pytest.mark.parametrize(
    "save",
    [
        lambda root: labelme(root, LEAVES, kind="rectangle"),
        lambda root: coco(root, LEAVES, outline=lambda _: []),
        lambda root: yolo(root, LEAVES, yolo_box),
        lambda root: voc(root, LEAVES, outlines=False),
    ],
)
def test_boxes_read_the_same_from_every_tool(tmp_path, save):
    save(tmp_path)
    labelled = read_dataset(tmp_path).samples[0].load()
    assert (labelled.instances, labelled.lesion) == (None, None)
    np.testing.assert_allclose(labelled.boxes, [box for _, box in LEAVES], atol=1e-4)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(arrays(bool, (5, 8)))
def test_packed_run_lengths_give_back_any_mask(tmp_path_factory, cells):
    root, mask = tmp_path_factory.mktemp("coco"), cells.repeat(8, 0).repeat(10, 1).astype(np.uint8)
    coco(root, SCENE[2:3], lambda _: {"size": [HEIGHT, WIDTH], "counts": packed(run_lengths(mask))})
    assert np.array_equal(read_dataset(root).samples[0].load().lesion, mask)


def test_unclear_names_are_listed_and_can_be_assigned(tmp_path):
    labelme(tmp_path, [("Blatt", LEAVES[0][1]), ("Rost", SCENE[2][1]), ("ruler", LEAVES[1][1])])
    labelme(tmp_path, [("Blatt", LEAVES[0][1])], "b")
    labelme(tmp_path, [("ruler", LEAVES[0][1])], "c")
    with pytest.raises(DatasetError, match=r'(?s)roles\.toml.*\[roles\].*"Blatt" = "\?"  # in a\.json.*Rost.*ruler'):
        read_dataset(tmp_path)
    write(tmp_path / "roles.toml", 'blatt = "organ"\nrost = "ignore"\n"*" = "ignore"')
    rusty, clean, bare = read_dataset(tmp_path, roles=parse_roles({"Rost": "lesion:rust"})).samples
    assert (rusty.label, rusty.load().lesion.sum()) == ("rust", 120)
    assert (clean.label, clean.load().lesion.sum()) == ("healthy", 0)
    assert (bare.label, bare.mask, bare.boxes) == (None, None, ())


def test_a_photo_has_a_class_only_if_it_holds_for_all_its_organs(tmp_path, caplog):
    (_, large), (_, small) = LEAVES
    labelme(tmp_path, [("scab", large), ("scab", small)], "a")
    labelme(tmp_path, [("scab", large), ("healthy", small)], "b")
    labelme(tmp_path, [("healthy", small)], "c")
    labelme(tmp_path, [*LEAVES, ("rust", SCENE[2][1])], "d")
    roles = parse_roles({"*": "organ:*", "rust": "lesion:rust"})
    assert [each.label for each in read_dataset(tmp_path, roles=roles).samples] == ["scab", None, "healthy", None]
    assert "2 photos, such as b.jpg, have no class" in caplog.text


@pytest.mark.parametrize(
    ("lesion", "organ_px", "lesion_px"), [((40, 10, 48, 20), 1200, 40), ((44, 10, 48, 20), 1240, 40)]
)
def test_a_lesion_over_the_edge_is_cut_off_and_one_beside_it_joins(tmp_path, lesion, organ_px, lesion_px):
    labelme(tmp_path, [LEAVES[0], ("lesion", lesion)])
    labelled = read_dataset(tmp_path).samples[0].load()
    assert (labelled.instances.sum(), labelled.lesion.sum()) == (organ_px, lesion_px)


def test_grouped_shapes_are_one_organ_and_unlabelled_photos_are_left_out(tmp_path, caplog):
    labelme(tmp_path, LEAVES, group_id=3)
    photo(tmp_path / "later.jpg")
    (sample,) = read_dataset(tmp_path).samples
    assert sample.load().boxes.tolist() == [[4, 4, 70, 34]]
    assert "left out 1 photos that no label file covers, such as later.jpg" in caplog.text


def test_splits_come_from_folders_lists_file_names_and_sheets(tmp_path):
    for number, split in enumerate(("train", "val", "test")):
        photo(tmp_path / f"yolo/images/{split}/a.jpg", number)
        write(tmp_path / f"yolo/labels/{split}/a.txt", f"0 0.5 0.5 0.{number + 1} 0.5")
    write(tmp_path / "yolo/labels/classes.txt", "leaf")
    widths = {
        each.split: round(each.boxes[0][2] - each.boxes[0][0]) for each in read_dataset(tmp_path / "yolo").samples
    }
    assert widths == {"train": 8, "val": 16, "test": 24}
    voc(tmp_path / "voc")
    write(tmp_path / "voc/ImageSets/Main/test.txt", "a\n")
    coco(tmp_path / "coco", file="annotations/instances_test2017.json")
    labelme(tmp_path / "labelme")
    write(tmp_path / "labelme/labels.csv", "file,split\na.jpg,test")
    assert [read_dataset(tmp_path / name).samples[0].split for name in ("voc", "coco", "labelme")] == ["test"] * 3


@pytest.mark.parametrize(
    ("save", "name", "content", "cause"),
    [
        (yolo, "train/labels/a_jpg.rf.01.txt", "\n0 40 20 10 10", "line 2: positions must be shares"),
        (yolo, "train/labels/a_jpg.rf.01.txt", "5 0.5 0.5 0.1 0.1", "class 5 is not among the 2 names"),
        (yolo, "train/labels/a_jpg.rf.01.txt", "0 0,5 0,5 0,1 0,1", "not a YOLO label"),
        (yolo, "train/labels/a_jpg.rf.01.txt", "1 0.5 0.5 0.1 0.1", "overstates a lesion's area"),
        (yolo, "train/labels/gone.txt", "", "its photo is not in"),
        (yolo, "data.yaml", "names: " + "[" * 600, "nested too deeply"),
        (labelme, "a.json", '{"shapes": [', "truncated"),
        (labelme, "a.json", {"shapes": [{"label": "leaf", "points": [[1, 2], [3, 4]]}]}, "shape 1.*three corners"),
        (labelme, "a.json", {"shapes": [{"label": "leaf", "points": corners((90, 0, 900, 9))}]}, "outside the photo"),
        (labelme, "a.json", {"shapes": [{"label": "spot", "points": [[1, 2]], "shape_type": "point"}]}, "no area"),
        (labelme, "a.json", {"shapes": [LEAF], "imageWidth": HEIGHT, "imageHeight": WIDTH}, "is 40x80.*is 80x40"),
        (voc, "Annotations/a.xml", "<annotation><object><name>leaf</name></object></annotation>", "no bndbox"),
        (voc, "Annotations/a.xml", "<annotation>", "no element found"),
        (colour_masks, "roles.toml", '"#008000" = "plant"', "use organ, lesion or ignore"),
        (colour_masks, "masks/a.png", np.arange(HEIGHT * WIDTH).astype(np.uint8).reshape(HEIGHT, -1), "smoothed edges"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else None,
)
def test_a_bad_label_is_named_with_its_fault(tmp_path, save, name, content, cause):
    save(tmp_path)
    write(tmp_path / name, content)
    with pytest.raises(DatasetError, match=f"{(tmp_path / name).name}.*{cause}"):
        read_dataset(tmp_path, roles=parse_roles({"leaf": "organ"}))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ground_truth/a.png", indices()),
        ("drawn/a.png", COLOURS[indices()]),
        ("shots/a.jpg.json", {"objects": []}),
        ("via_project.json", {"a.jpg": {"regions": []}}),
        ("annotations.xml", '<annotations><image name="a.jpg"><polygon/></image></annotations>'),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax"),
    ],
)
def test_labels_in_an_unknown_layout_are_not_taken_for_classes(tmp_path, name, content):
    photo(tmp_path / "shots/a.jpg")
    photo(tmp_path / "more/a.jpg", seed=1)
    write(tmp_path / "dataset-metadata.json", {"title": "Leaves"})
    assert [each.label for each in read_dataset(tmp_path).samples] == ["more", "shots"]
    write(tmp_path / name, content)
    with pytest.raises(DatasetError, match=f"{(tmp_path / name).name}: looks like labels"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("folder", "roles", "organs"),
    [
        ("coco", {"*": "organ"}, [3]),
        ("voc", {"*": "organ"}, [3]),
        ("yolo-box", {"*": "organ:*"}, [3, 3]),
        ("labelme", {"*": "organ", "line": "ignore", "line_strip": "ignore", "point": "ignore"}, [4, 5]),
    ],
)
def test_real_files_give_their_objects(data_dir, folder, roles, organs):
    samples = read_dataset(data_dir / "annotation-samples" / folder, roles=parse_roles(roles)).samples
    assert [len(each.load().boxes) for each in samples] == organs


def test_real_labelme_lesions_match_their_published_masks(data_dir, tmp_path):
    pack = data_dir / "lesions" / "tomato-lesions"
    shutil.copytree(pack / "annotation-samples", tmp_path, dirs_exist_ok=True)
    samples = read_dataset(tmp_path, roles=parse_roles({"*": "lesion:*"})).samples
    assert [each.label for each in samples] == ["Tomato_Early_blight", "Tomato_Late_blight", "Tomato_Bacterial_spot"]
    for sample in samples:
        ours, theirs = sample.load().lesion, np.array(PIL.Image.open(pack / "masks" / f"{sample.path.stem}.png")) == 2
        assert (ours & theirs).sum() / (ours | theirs).sum() > 0.8


def test_folders_that_reuse_one_file_name_each_keep_their_own_labels(tmp_path):
    for plot, name in enumerate(("leaf", "root", "slice")):
        photo(tmp_path / f"plot{plot}/images/1.jpg", plot)
        write(tmp_path / f"plot{plot}/labels/1.txt", f"0 0.5 0.5 0.{plot + 1} 0.5")
        write(tmp_path / f"plot{plot}/classes.txt", name)
        write(tmp_path / f"plot{plot}/labels.csv", f"file,severity_pct\n1.jpg,{plot}")
    samples = read_dataset(tmp_path, roles=parse_roles(dict.fromkeys(("leaf", "root", "slice"), "organ:*"))).samples
    found = [(each.label, each.severity_pct, round(each.boxes[0][2] - each.boxes[0][0])) for each in samples]
    assert found == [("leaf", 0, 8), ("root", 1, 16), ("slice", 2, 24)]
