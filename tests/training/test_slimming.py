import numpy as np
import pytest
import torch

from edgekit.backends.onnx_runtime import bundle_network, onnx_network
from edgekit.bundle import Bundle
from edgekit.errors import ExportError
from edgekit.exporting import slimming, verification
from edgekit.exporting.export import export
from edgekit.exporting.scoring import scorer
from edgekit.exporting.slim_graphs import choose_slim
from edgekit.exporting.tracing import to_stored_graph
from edgekit.exporting.trainable import TrainableGraph
from edgekit.exporting.verification import Quantizer, relative_error
from edgekit.graphs.editing import constants
from edgekit.graphs.pruning import Pruner, hidden_tensors, with_weights
from edgekit.graphs.weights import float_graph
from edgekit.training.corpus import Corpus
from edgekit.training.networks import Finder
from edgekit.training.runs import Run


@pytest.fixture(scope="module", params=["finder", "assessor"])
def shipped(request):
    bundle = Bundle.open("leaf")
    return float_graph(bundle.graph(request.param, "float")), bundle.reference(request.param)["levels"]


def tensors_of(model, levels):
    graph = TrainableGraph(model)
    return graph.tensors(torch.tensor(levels), {name: torch.tensor(each) for name, each in graph.weights.items()})


def test_pytorch_runs_a_graph_as_onnx_runtime_does(shipped):
    model, levels = shipped
    tensors, expected = tensors_of(model, levels), onnx_network(model.SerializeToString(), "float").run(levels)
    for output, truth in zip(model.graph.output, expected, strict=True):
        np.testing.assert_allclose(tensors[output.name].numpy(), truth, atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_channels_that_repeat_others_are_pruned_without_loss(shipped, seed):
    model, levels = shipped
    rng = np.random.default_rng(seed)
    hidden = rng.choice([each for each in hidden_tensors(model)[:8] if len(each.makers) == 2])
    weights = constants(model.graph)
    half = len(weights[hidden.makers[0].input[1]]) // 2
    repeats = rng.permutation(2 * half) % half
    weights |= {name: weights[name][repeats] for maker in hidden.makers for name in maker.input[1:]}
    before = tensors_of(with_weights(model, weights), levels)

    samples = before[hidden.name].permute(0, 2, 3, 1).flatten(0, 2).numpy()
    after = tensors_of(with_weights(model, Pruner(hidden, weights, samples).keeping(half, weights)), levels)
    assert after[hidden.name].shape[1] == half
    truth, given = (each[hidden.readers[0].output[0]] for each in (before, after))
    assert (given - truth).std() < 0.02 * truth.std()


def test_a_slim_graph_is_smaller_and_answers_alike_and_the_rest_stays(tiny_run, edgekit_command, tmp_path, monkeypatch):
    monkeypatch.setattr(slimming, "_SURVEYED", 32)
    monkeypatch.setattr(slimming, "_PROBED", 2)
    monkeypatch.setattr(verification, "MAX_LOSS", 1)  # three steps on ten photos heal nothing
    options = "--slim", "assessor", "--slim-steps", 3, "--report", tmp_path
    result = edgekit_command("export", tiny_run, "-o", tmp_path / "slim.edgekit", *options)
    assert "The assessor's INT8 graph is slimmed." in result.stderr
    bundle = Bundle.open(tmp_path / "slim.edgekit")
    assert len(bundle.graph("assessor", "int8")) < 0.6 * len(bundle.graph("finder", "int8"))
    assert len(bundle.graph("assessor", "float")) > len(bundle.graph("finder", "float"))
    full, slim = (bundle_network(bundle, "assessor", precision) for precision in ("float", "int8"))
    levels = bundle.reference("assessor")["levels"]
    assert relative_error(full, slim, list(levels), 2) < 0.4
    maps = full.run(levels)[3].clip(max=slim.feature_steps.to_values(np.uint8(255)))
    assert np.abs(slim.feature_steps.to_values(slim.run(levels)[3]) - maps).mean() < 0.02


def test_a_slim_graph_that_loses_accuracy_is_not_kept(tiny_run):
    bundle, notes = Bundle.open("leaf"), []
    score = scorer(bundle.manifest, Corpus(Run.open(tiny_run).plan.recipe), lambda _: None)
    networks = {name: bundle_network(bundle, name, "int8") for name in bundle.manifest.networks}
    model = float_graph(bundle.graph("assessor", "float"))
    blind = with_weights(model, {name: 0 * each for name, each in list(TrainableGraph(model).weights.items())[2:4]})
    graphs = {
        "finder": bundle.graph("finder", "int8"),
        "assessor": Quantizer("assessor", blind, bundle.calibration("assessor"), []).graph(),
    }
    kept, chosen, _ = choose_slim(graphs, networks, score, score(networks), notes)
    assert (kept, chosen["assessor"]) == (["finder"], networks["assessor"])
    assert notes[1].startswith("The assessor stays full, because slimmed, ")


def test_what_cannot_be_slimmed_is_refused_by_name(tiny_run, tmp_path):
    with pytest.raises(ExportError, match="trained no unet"):
        export(tiny_run, tmp_path / "slim.edgekit", slim=["unet"])
    with pytest.raises(ExportError, match="MaxPool layers cannot be slimmed"):
        TrainableGraph(float_graph(to_stored_graph(Finder("resnet10t", False, 8), (64, 64))))
