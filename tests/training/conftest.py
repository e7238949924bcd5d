import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from edgekit.cli import main
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil

TINY_RECIPE = """
[finder]
steps = 2
batch = 2
size_px = 128
learning_rate = 1e-5

[assessor]
steps = 2
batch = 4
size_px = 160
learning_rate = 1e-5
"""


@pytest.fixture(scope="session")
def edgekit_command():
    def run(*arguments):
        return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def masked_photos(tmp_path_factory):
    """Rendered leaves with masks and classes: 10 to train on, 6 to validate and 6 to test."""
    root = tmp_path_factory.mktemp("masked")
    (root / "images").mkdir()
    (root / "masks").mkdir()
    rng = np.random.default_rng(4)
    lines = ["file,split,class"]
    for index, split in enumerate(["train"] * 10 + ["val"] * 6 + ["test"] * 6):
        severity_pct = index % 2 * (5 + 2 * (index % 13))
        canvas = Canvas(render_soil(rng, 200, 240))
        canvas.place(render_leaf(rng, 200, severity_pct, shape="ovate"), (120, 100), 190, rng.uniform(-30, 30))
        cv2.imwrite(str(root / "images" / f"{index}.jpg"), canvas.image)
        cv2.imwrite(str(root / "masks" / f"{index}.png"), (canvas.instances + canvas.lesion).astype(np.uint8))
        lines.append(f"{index}.jpg,{split},{'stressed' if severity_pct else 'healthy'}")
    (root / "labels.csv").write_text("\n".join(lines))
    return root


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY_RECIPE)
    return path


@pytest.fixture(scope="session")
def tiny_run(masked_photos, tiny_recipe, edgekit_command, tmp_path_factory):
    """The shipped model after two small steps: a run that works, in seconds."""
    run = tmp_path_factory.mktemp("run")
    result = edgekit_command("train", masked_photos, "--recipe", tiny_recipe, "--from", "leaf", "-o", run)
    assert result.exit_code == 0, result.output
    return run
