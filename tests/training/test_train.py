import json
import shutil

import cv2
import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from edgekit.backends.onnx_runtime import bundle_network
from edgekit.bundle import Bundle
from edgekit.errors import DatasetError, TrainingError
from edgekit.training import loop
from edgekit.training.recipe import AssessorSchedule, FinderSchedule, Recipe, Source, read_recipe
from edgekit.training.runs import Run
from edgekit.training.train import train
from edgekit.training.validation import as_host_network


@pytest.fixture(scope="module")
def backbone_folder(tmp_path_factory):
    """As a model hub lays it out."""
    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "test_resnet"}))
    return folder


def small_recipe(backbone, steps, **changes):
    finder, assessor = FinderSchedule(steps, batch=2, size_px=128), AssessorSchedule(steps, 6e-3, batch=4, size_px=64)
    return Recipe(**{"backbone": str(backbone), "width": 16, "finder": finder, "assessor": assessor} | changes)


def weights(folder, network="assessor"):
    return Run.open(folder).load(network, "last")[0]


def test_training_from_a_backbone_in_a_folder_learns(masked_photos, backbone_folder, tmp_path):
    before = train([masked_photos], tmp_path / "before", small_recipe(backbone_folder, 1))
    after = train([masked_photos], tmp_path / "after", small_recipe(backbone_folder, 70))
    assert after["assessor"] > before["assessor"] + 0.1
    assert after["finder"] > before["finder"] + 0.1


def test_an_interrupted_run_resumes_to_the_same_weights(masked_photos, backbone_folder, tmp_path, monkeypatch):
    recipe = small_recipe(backbone_folder, 6)
    train([masked_photos], tmp_path / "whole", recipe, networks=["assessor"])
    save = Run.save

    def save_and_interrupt(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_EVERY", 3)
        patch.setattr(Run, "save", save_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            train([masked_photos], tmp_path / "broken", recipe, networks=["assessor"])
    assert "stopped at step 3 of 6" in Run.open(tmp_path / "broken").unfinished()[0]

    train([masked_photos], tmp_path / "broken", recipe, networks=["assessor"])
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)

    train([masked_photos], tmp_path / "other", small_recipe(backbone_folder, 6, seed=1), networks=["assessor"])
    assert not torch.equal(weights(tmp_path / "other")["organ.weight"], weights(tmp_path / "whole")["organ.weight"])


def test_class_folders_alone_fine_tune_leaf_and_keep_its_finder(masked_photos, tmp_path):
    for index in range(12):
        folder = tmp_path / "data" / ("Healthy", "Brown spot")[index % 2]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(masked_photos / "images" / f"{index}.jpg", folder)
    scores = train([tmp_path / "data"], tmp_path / "run", Recipe(assessor=AssessorSchedule(2, batch=2, size_px=64)))

    run, leaf = Run.open(tmp_path / "run"), Bundle.open("leaf")
    assert scores["finder"] is None
    assert run.plan.recipe.classes == ("Brown spot", "Healthy")
    assert set(leaf.manifest.credits) <= set(run.plan.credits)
    levels = leaf.reference("finder")["levels"]
    kept, shipped = as_host_network(run.best("finder")), bundle_network(leaf, "finder", "float")
    np.testing.assert_allclose(kept.run(levels)[0], shipped.run(levels)[0], atol=2e-3)


def test_composites_and_model_outlines_train(masked_photos, tmp_path):
    source = Source(masked_photos.name, paste=1, backdrop=1, outline_by_model=True, unmarked_organs=True)
    recipe = Recipe(
        start="leaf",
        rendered=0.5,
        finder=FinderSchedule(2, 1e-5, 0.7, batch=6),
        assessor=AssessorSchedule(2, 1e-5, 0.7, batch=12, size_px=160),
        data=(source,),
    )
    assert train([masked_photos.parent], tmp_path, recipe)["assessor"] > 0.6


def test_a_run_is_not_overwritten_by_another_recipe(tiny_run, masked_photos, tiny_recipe, edgekit_command):
    before = {path: path.read_bytes() for path in tiny_run.iterdir()}
    result = edgekit_command(
        "train", masked_photos, "--recipe", tiny_recipe, "--from", "leaf", "--seed", 5, "-o", tiny_run
    )
    assert result.exit_code == 1
    assert "different settings (seed)" in result.stderr
    assert {path: path.read_bytes() for path in tiny_run.iterdir()} == before


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.full((200, 240), 255, np.uint8), "holds the value 255"),
        (np.ones((240, 200), np.uint8), "is 200x240, but its upright photo is 240x200"),
        (np.full((200, 240, 3), (0, 0, 2), np.uint8), "a colour image"),
    ],
)
def test_a_bad_mask_is_named_before_training_starts(masked_photos, tmp_path, mask, cause):
    data = shutil.copytree(masked_photos, tmp_path / "data")
    cv2.imwrite(str(data / "masks" / "7.png"), mask)
    with pytest.raises(DatasetError, match=rf"7\.png: {cause}"):
        train([data], tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_damaged_and_newer_checkpoints_are_refused_by_name(tiny_run, tmp_path):
    run = Run.open(shutil.copytree(tiny_run, tmp_path / "run"))
    path = run.checkpoint("finder", "best")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(TrainingError, match=r"finder\.best\.safetensors: damaged"):
        run.best("finder")
    safetensors.torch.save_file({"a": torch.zeros(1)}, path, {"edgekit": '{"format_version": 3}'})
    with pytest.raises(TrainingError, match=r"finder\.best\.safetensors: checkpoint format 3 is newer"):
        run.best("finder")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("stepz = 3", "stepz"), ("[assessor]\nsize_px = 100", "multiple of 32"), ('scale = "x"', "choose from")],
)
def test_a_wrong_recipe_names_its_file_and_fault(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(TrainingError, match=rf"mine\.toml: .*{cause}"):
        read_recipe(tmp_path / "mine.toml")
