"""The presets' networks, augmentation, loss and explanation, held against the papers."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from edgekit.training.paper_data import ORIENTATIONS, moved
from edgekit.training.paper_tasks import dice_loss
from edgekit.training.recipe import PRESETS, Recipe, read_recipe
from edgekit.training.runs import build_network
from edgekit.vision.explanation import severity_index
from edgekit.vision.xplnet import explanation_map, leaf_on_black


def layers(module, kind):
    return [each for each in module.modules() if isinstance(each, kind)]


def test_xplnet_has_ghosals_layers_for_the_nine_soybean_classes():
    recipe = read_recipe(Path(__file__).parents[2] / "export" / "soybean-xplnet.toml")
    net = build_network(recipe, "xplnet", pretrained=False).eval()
    assert (recipe.preset, recipe.rating_scale) == (PRESETS["xplnet"], "ghosal")
    assert (recipe.preset.size_px, recipe.preset.learning_rate) == (64, 0.001)
    assert [each.weight.shape for each in layers(net, nn.Conv2d)] == [(128, 3, 3, 3), *[(128, 128, 3, 3)] * 4]
    assert [(each.kernel_size, each.stride) for each in layers(net, nn.MaxPool2d)] == [(2, 2)] * 4
    assert len(layers(net, nn.BatchNorm2d)) == 4
    assert [each.out_features for each in layers(net, nn.Linear)] == [500, 100, 9]
    assert [each.p for each in layers(net, nn.Dropout)] == [0.5] * 3
    assert net(torch.zeros(2, 64, 64, 3, dtype=torch.uint8))[0].shape == (2, 9)


def test_the_unet_has_tusubiras_layers_and_starts_from_xavier_weights():
    preset = PRESETS["unet"]
    net = build_network(Recipe(preset=preset), "unet", pretrained=False).eval()
    assert (preset.size_px, preset.learning_rate, preset.epochs, preset.patience) == (256, 3e-4, 100, 20)
    down, up = [64, 128, 256, 512, 1024], [512, 256, 128, 64]
    for part, widths, norms in ((net.encoder, down, 10), (net.decoder, up, 0)):
        shapes = [(each.out_channels, each.kernel_size) for each in layers(part, nn.Conv2d)]
        assert shapes == [(width, (3, 3)) for width in widths for _ in range(2)]
        assert len(layers(part, nn.BatchNorm2d)) == norms
    assert net.regions.weight.shape == (3, 64, 1, 1)
    kernel = net.decoder[-1][0].weight
    assert kernel.abs().max().item() == pytest.approx((6 / (9 * (128 + 64))) ** 0.5, rel=0.01)

    with torch.no_grad():
        features, last = torch.rand(1, 128, 3, 5), net.ups[-1]
        taps = last[0].weight.reshape(64, 2, 2, 128).permute(3, 0, 1, 2)
        torch.testing.assert_close(last(features), nn.functional.conv_transpose2d(features, taps, stride=2))
        assert net(torch.zeros(1, 32, 32, 3, dtype=torch.uint8))[0].shape == (1, 32, 32, 3)


@pytest.mark.parametrize("name", PRESETS)
def test_the_first_layer_reads_raw_pixels(name):
    net, seen = build_network(Recipe(preset=type(PRESETS[name])(width=8), classes=("a", "b")), name, False).eval(), []
    layers(net, nn.Conv2d)[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    net(torch.full((1, 64, 64, 3), 51, dtype=torch.uint8))
    torch.testing.assert_close(seen[0], torch.full((1, 3, 64, 64), 0.2))


def test_ghosals_augmentation_is_two_flips_and_three_turns():
    corners = {tuple(change(np.array([[1, 2], [3, 4]])).ravel()) for change in ORIENTATIONS}
    assert corners == {(1, 2, 3, 4), (2, 1, 4, 3), (3, 4, 1, 2), (3, 1, 4, 2), (4, 3, 2, 1), (2, 4, 1, 3)}


def test_tusubiras_augmentation_moves_photo_and_mask_together_and_keeps_the_light():
    regions = np.zeros((64, 64), np.uint8)
    regions[10:50, 8:40], regions[20:30, 12:22] = 1, 2
    example, rng = {"levels": np.dstack([100 * regions] * 3), "regions": regions}, np.random.default_rng(0)
    results = [moved(rng, example) for _ in range(30)]
    assert min(np.mean(each["levels"][..., 0] == 100 * each["regions"]) for each in results) > 0.93
    assert len({each["regions"].tobytes() for each in results}) > 15


def test_dice_loss_is_one_less_the_mean_dice_of_the_three_regions():
    truth = torch.tensor([0, 1, 1, 2]).repeat(1, 50, 50)
    found = torch.tensor([0, 1, 2, 2]).repeat(1, 50, 50)
    losses = [dice_loss([30.0 * nn.functional.one_hot(each)], {"regions": truth}).item() for each in (truth, found)]
    assert losses == pytest.approx([0, 1 - (1 + 2 / 3 + 2 / 3) / 3], abs=1e-3)


def test_algorithm_1_weights_the_top_maps_by_their_mean_above_one_threshold():
    maps = [[0.9, 0.9, 0.9, 50], [2, 4, 0, 0], [5, 0, 1, 0], [1.5, 1.5, 1.5, 0], [0, 0.5, 2, 0]]
    features, leaf = np.array(maps).T[None], np.array([[True, True, True, False]])
    expected = (5 * features[..., 2] + 3 * features[..., 1] + 2 * features[..., 4]) / 10
    np.testing.assert_allclose(explanation_map(features, leaf, threshold=1, top_k=3), expected)
    assert not explanation_map(features, leaf, threshold=6, top_k=3).any()


def test_only_the_leaf_is_seen_and_counts_towards_the_index():
    mask = np.zeros((128, 128), np.uint8)
    mask[:, :64], mask[:8, :8] = 1, 2
    pixels, leaf = leaf_on_black(np.full((128, 128, 3), 90, np.uint8), mask, 64)
    assert (pixels == 90 * leaf[..., None]).all()
    assert leaf.sum(axis=1).tolist() == [32] * 64
    assert severity_index(np.array([[255, 200], [0, 200]], np.uint8), mask) == pytest.approx(50)
