import base64
import json

import cv2
import numpy as np
import pytest

from edgekit.bundle import Bundle
from edgekit.errors import TrainingError
from edgekit.training.recipe import FinderSchedule, Recipe
from edgekit.training.runs import Run
from edgekit.training.train import train

OWN_SCALE = """
[scale]
name = "station"
grades = [{ score = 0, up_to_pct = 1, inclusive = false }, { score = 9, up_to_pct = 100 }]
"""


def as_labelme(masked_photos, folder, names):
    """Six photos, each inside its JSON file, with a name for the leaf and, if there are two, one for lesions."""
    folder.mkdir()
    for index in range(6):
        mask = cv2.imread(str(masked_photos / "masks" / f"{index}.png"), cv2.IMREAD_GRAYSCALE)
        shapes = [
            {"label": name, "points": contour[:, 0].tolist()}
            for level, name in enumerate(names)
            for contour in cv2.findContours((mask > level).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[
                0
            ]
            if len(contour) >= 3
        ]
        photo = base64.b64encode((masked_photos / "images" / f"{index}.jpg").read_bytes()).decode()
        (folder / f"{index}.json").write_text(json.dumps({"shapes": shapes, "imageData": photo}))
    return folder


def test_labelme_files_train_export_and_evaluate_with_an_own_scale(
    masked_photos, tiny_recipe, edgekit_command, tmp_path
):
    data, recipe = as_labelme(masked_photos, tmp_path / "data", ["leaf", "brown"]), tmp_path / "recipe.toml"
    recipe.write_text(tiny_recipe.read_text() + OWN_SCALE)
    command = ("train", data, "--recipe", recipe, "--from", "leaf", "-o", tmp_path / "run")
    refused = edgekit_command(*command)
    assert (refused.exit_code, (tmp_path / "run").exists()) == (1, False)
    assert '"brown" = "?"' in refused.stderr

    (data / "roles.toml").write_text('brown = "lesion"')
    assert edgekit_command(*command).exit_code == 0
    assert edgekit_command("export", tmp_path / "run", "-o", tmp_path / "own.edgekit").exit_code == 0
    assert [grade.score for grade in Bundle.open(tmp_path / "own.edgekit").manifest.scale.grades] == [0, 9]
    scored = edgekit_command("evaluate", tmp_path / "own.edgekit", data, "--split", "all", "--json")
    assert json.loads(scored.stdout)["severity_ccc"] > 0.7


def test_organs_alone_train_the_finder_and_keep_the_assessor(masked_photos, tmp_path):
    data = as_labelme(masked_photos, tmp_path / "data", ["leaf"])
    scores = train([data], tmp_path / "run", Recipe(finder=FinderSchedule(1, 1e-5, batch=2, size_px=128)))
    assert scores["assessor"] is None
    assert scores["finder"] > 0
    assert Run.open(tmp_path / "run").plan.recipe.classes == Bundle.open("leaf").manifest.classes


@pytest.mark.parametrize(
    ("backbone", "cause"),
    [
        ("tf_mobilenetv3_small_075", "not plain convolutions"),
        ("mobilevit_xxs", "size of the picture"),
        ("test_vit", "strides"),
    ],
)
def test_a_backbone_that_cannot_export_is_refused_before_training(masked_photos, tmp_path, backbone, cause):
    with pytest.raises(TrainingError, match=cause):
        train([masked_photos], tmp_path / "run", Recipe(backbone=backbone))
    assert not (tmp_path / "run").exists()


def test_fine_tuning_the_root_model_keeps_its_organ_classes_and_scale(masked_photos, edgekit_command, tmp_path):
    result = edgekit_command("train", masked_photos, "--from", "cassava-root", "--steps", 1, "-o", tmp_path / "run")
    assert result.exit_code == 0, result.output
    recipe = json.loads((tmp_path / "run" / "run.json").read_text())["recipe"]
    assert (recipe["organ"], recipe["scale"], recipe["finder"]["size_px"]) == ("root slice", "tusubira", 256)
    assert recipe["classes"] == ["healthy", "necrotic"]
