"""From a training run to a bundle: write ONNX, calibrate, quantize, verify."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import msgspec
import numpy as np
import torch
from onnx import ModelProto

from edgekit.backends.host import HostBackend, HostNetwork
from edgekit.backends.onnx_runtime import float_network, onnx_network
from edgekit.backends.tensorrt.targets import TARGETS
from edgekit.bundle import SEEN_FILE, Bundle, Calibration, calibration_file, graph_file, reference_file, write_bundle
from edgekit.datasets.samples import Sample
from edgekit.errors import ExportError
from edgekit.evaluation.accuracy import Accuracy, measure_accuracy
from edgekit.exporting.calibration import measure_ranges, tune_lesion_threshold, tune_min_score
from edgekit.exporting.explaining import calibrate_explanation
from edgekit.exporting.limits import calibrate_limits
from edgekit.exporting.references import reference_arrays, reference_inputs
from edgekit.exporting.report import Report, Variant
from edgekit.exporting.tensorrt import TensorRtRepairer
from edgekit.exporting.tracing import pytorch_assessor, to_stored_graph
from edgekit.exporting.verification import FIGURES, MAX_FLOAT_ERROR, Quantizer, losses, relative_error
from edgekit.exporting.views import calibration_views
from edgekit.graphs.first_layer import first_layer
from edgekit.graphs.tensorrt import DERIVATION, VERDICT_FILE, Verdict
from edgekit.graphs.weights import float_graph
from edgekit.manifest import NETWORKS, Architecture, AssessorSpec, FinderSpec, Manifest, Network
from edgekit.records import Image
from edgekit.runtime.pipeline import Examiner
from edgekit.scoring.scales import as_scale
from edgekit.training.assessor_examples import AssessorExamples, teaches_assessor
from edgekit.training.corpus import Corpus
from edgekit.training.networks import Assessor, Finder
from edgekit.training.runs import Run
from edgekit.training.train import locating_examples
from edgekit.training.validation import as_host_network, spread_over, val_samples
from edgekit.vision.crops import frame_size
from edgekit.vision.steps import Steps

MIN_ORGAN_PX = 32
"""Unless there are enough photos to measure it."""
_LIMIT_PHOTOS = 300
_FEW_PHOTOS = 50
Pair = dict[Network, HostNetwork]
Scorer = Callable[[Pair], Accuracy]


@dataclass(frozen=True)
class _Traced:
    module: Finder | Assessor
    stored: bytes
    model: ModelProto
    float_network: HostNetwork


def export(
    run_folder: str | Path,
    output: str | Path,
    *,
    calibration: str | Path | None = None,
    target: str | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Report:
    """Write a verified bundle. `calibration` is a folder of photos for the INT8 ranges; `say` hears each stage.

    With a `target`, one of `TARGETS`, TensorRT's graphs are verified too.
    """
    if target and target not in TARGETS:
        raise ExportError(f"{target}: not a target; choose from {', '.join(TARGETS)}")
    output = Path(output)
    if output.is_dir() or (output.exists() and not overwrite):
        raise ExportError(f"{output}: already exists; choose another name, or replace the file with --overwrite")
    run = Run.open(Path(run_folder))
    notes = run.unfinished()
    corpus = Corpus(run.plan.recipe)
    start = Bundle.open(corpus.recipe.start) if corpus.recipe.start else None

    say("Writing ONNX")
    traced = {network: _trace(run, network) for network in NETWORKS}
    floats: Pair = {network: each.float_network for network, each in traced.items()}

    say("Calibrating")
    views = calibration_views(corpus, floats["finder"], None if calibration is None else Path(calibration))
    quantizers = {}
    for network, inputs in zip(NETWORKS, (views.finder, views.assessor), strict=True):
        model = traced[network].model
        quantizers[network] = Quantizer(
            network, model, Calibration(measure_ranges(model, inputs)), spread_over(inputs, 7)
        )
    manifest = _calibrated_manifest(output.stem, run, corpus, traced, quantizers["assessor"].calibration, start)
    manifest = _with_limits(manifest, corpus, floats, start)

    pytorch: Pair = {
        "finder": as_host_network(traced["finder"].module),
        "assessor": pytorch_assessor(traced["assessor"].module, len(manifest.assessor.explanation.thresholds)),
    }
    score = _scorer(manifest, corpus, say)
    truth, as_float = score(pytorch), score(floats)
    for network, each in traced.items():
        error = relative_error(pytorch[network], floats[network], quantizers[network].probes, len(each.module.outputs))
        if not error <= MAX_FLOAT_ERROR:
            raise ExportError(f"{run.folder}: the {network}'s ONNX graph differs from PyTorch by {error:.1%}")
    if truth.photos < _FEW_PHOTOS:
        notes.append(f"With only {truth.photos} validation photos, a loss of one point cannot be told from chance.")
    notes += [f"FP16 weights: {loss}" for loss in losses(truth, as_float)]
    int8: Pair = {network: onnx_network(each.graph(), "int8") for network, each in quantizers.items()}
    float_layers, chosen, as_int8 = _choose_int8(quantizers, int8, floats, score, truth, notes)

    seen = {sample.fingerprint() for pack in corpus.packs for sample in pack.samples}
    files = {SEEN_FILE: "\n".join(sorted(seen.union(start.seen_photos() if start else ()))).encode()}
    for network, inputs in zip(NETWORKS, reference_inputs(manifest.assessor.size_px), strict=True):
        layers, quantizer = float_layers[network], quantizers[network]
        files[graph_file(network, "float")] = traced[network].stored
        files[calibration_file(network)] = msgspec.json.encode(Calibration(quantizer.calibration.ranges, layers or ()))
        files[reference_file(network)] = reference_arrays(pytorch[network], traced[network].module.outputs, inputs)
        if layers is not None:
            files[graph_file(network, "int8")] = quantizer.graph(layers)

    say("Timing")
    parameter_bytes = sum(4 * each.numel() for net in traced.values() for each in net.module.parameters())
    variants = [
        _variant("pytorch", truth, parameter_bytes, pytorch, manifest),
        _variant("float", as_float, sum(len(each.stored) for each in traced.values()), floats, manifest),
    ]
    if as_int8:
        used = [files.get(graph_file(network, "int8"), traced[network].stored) for network in NETWORKS]
        variants.append(_variant("int8", as_int8, sum(map(len, used)), chosen, manifest))
    verdict = None
    if target:
        verdict, as_tensorrt = _verify_tensorrt(target, quantizers, score, truth, notes)
        files[VERDICT_FILE] = msgspec.json.encode(verdict)
        variants += as_tensorrt
    figures = {each.precision: {name: getattr(each.accuracy, name) for name in FIGURES} for each in variants}
    write_bundle(output, msgspec.structs.replace(manifest, validation=figures), files)
    return Report(
        model=manifest.name,
        sha256=Bundle.open(output).sha256,
        variants=variants,
        float_layers={str(network): layers for network, layers in float_layers.items()},
        tensorrt_float_layers={str(name): each for name, each in verdict.float_layers.items()} if verdict else {},
        notes=notes,
        finder_min_score=manifest.finder.min_score,
        lesion_threshold=manifest.assessor.lesion_threshold,
        calibration_photos=views.names,
    )


def _trace(run: Run, network: Network) -> _Traced:
    module = run.best(network)
    stored = to_stored_graph(module)
    return _Traced(module, stored, float_graph(stored), float_network(stored, network))


def _calibrated_manifest(
    name: str, run: Run, corpus: Corpus, traced: dict[Network, _Traced], calibration: Calibration, start: Bundle | None
) -> Manifest:
    recipe, finder, assessor = corpus.recipe, traced["finder"], traced["assessor"]
    examples = locating_examples(corpus, finder.float_network) if start else AssessorExamples(corpus)
    layer = first_layer(assessor.model)
    steps = Steps.covering(*calibration.ranges[layer.output])
    # What the data cannot judge stays as the starting model had it.
    min_score = start.manifest.finder.min_score if start and not recipe.finder.steps else None
    healthy = corpus.class_of(recipe.healthy_class)
    return Manifest(
        name=name,
        description=recipe.description,
        organ=recipe.organ,
        classes=recipe.classes,
        healthy_class=None if healthy is None else recipe.classes[healthy],
        other_class=recipe.other_class,
        scale=as_scale(recipe.scale),
        architecture=Architecture(recipe.backbone, recipe.width),
        finder=FinderSpec(recipe.finder.size_px, min_score or tune_min_score(finder.float_network, corpus)),
        assessor=AssessorSpec(
            size_px=recipe.assessor.size_px,
            lesion_threshold=tune_lesion_threshold(
                assessor.float_network, corpus, examples, start.manifest.assessor.lesion_threshold if start else 0.0
            ),
            min_organ_px=MIN_ORGAN_PX,
            explanation=calibrate_explanation(assessor.module, assessor.float_network, layer, steps, examples, corpus),
        ),
        credits=run.plan.credits,
        card=recipe.card,
    )


def _with_limits(manifest: Manifest, corpus: Corpus, pair: Pair, start: Bundle | None) -> Manifest:
    samples = spread_over([sample for sample in _val_photos(corpus) if sample.boxes != ()], _LIMIT_PHOTOS)
    with closing(_examiner(manifest, pair)) as examiner:
        spec = calibrate_limits(examiner, samples, corpus.recipe.knows_its_crop)
    if start and spec is manifest.assessor:
        spec = msgspec.structs.replace(
            spec, limits=msgspec.structs.replace(start.manifest.assessor.limits, min_familiarity=None)
        )
    return msgspec.structs.replace(manifest, assessor=spec)


def _examiner(manifest: Manifest, pair: Pair) -> Examiner:
    return Examiner(manifest, HostBackend(pair["finder"], pair["assessor"], manifest.assessor))


def _val_photos(corpus: Corpus) -> list[Sample]:
    return [
        replace(sample, label=None) if pack.source.label else sample  # a label given to a whole folder is a guess
        for pack in corpus.packs
        for sample in val_samples(pack, lambda sample: teaches_assessor(sample) or sample.has_boxes)
    ]


def _scorer(manifest: Manifest, corpus: Corpus, say: Callable[[str], None]) -> Scorer:
    samples = _val_photos(corpus)

    def score(pair: Pair) -> Accuracy:
        say(f"Scoring {len(samples)} validation photos: {pair['finder'].name} finder, {pair['assessor'].name} assessor")
        with closing(_examiner(manifest, pair)) as examiner:
            return measure_accuracy(examiner, samples)

    return score


def _choose_int8(
    quantizers: Mapping[Network, Quantizer | TensorRtRepairer],
    chosen: Pair,
    floats: Pair,
    score: Scorer,
    truth: Accuracy,
    notes: list[str],
) -> tuple[dict[Network, tuple[str, ...] | None], Pair, Accuracy | None]:
    """Each network's float layers (None: no INT8 graph), the pair that will scout, and its accuracy if any is INT8."""
    accuracy = score(chosen)
    if not (lost := losses(truth, accuracy)):
        return dict.fromkeys(NETWORKS, ()), chosen, accuracy
    notes.append(f"With every layer in INT8, {'; '.join(lost)}.")

    chosen, passed = dict(floats), []
    float_layers: dict[Network, tuple[str, ...] | None] = {}
    # The assessor first: it takes most of a frame's time.
    for network in reversed(NETWORKS):

        def passes(candidate: HostNetwork, network: Network = network) -> bool:
            accuracy = score(chosen | {network: candidate})
            if good := not losses(truth, accuracy):
                chosen[network] = candidate
                passed.append(accuracy)
            return good

        layers = float_layers[network] = quantizers[network].repair(passes)
        if layers is None:
            notes.append(f"The {network} could not be repaired, so it runs in float.")
        elif layers:
            notes.append(f"The {network} was repaired by leaving {len(layers)} layers in float.")
    return float_layers, chosen, passed[-1] if passed else None


def _verify_tensorrt(
    target: str, quantizers: dict[Network, Quantizer], score: Scorer, truth: Accuracy, notes: list[str]
) -> tuple[Verdict, list[Variant]]:
    repairers = {network: TensorRtRepairer(each) for network, each in quantizers.items()}
    fp16: Pair = {network: each.fp16() for network, each in repairers.items()}
    int8: Pair = {network: each.int8() for network, each in repairers.items()}
    variants = [Variant("tensorrt-fp16", score(fp16))]
    found = [f"In FP16, {loss}." for loss in losses(truth, variants[0].accuracy)]
    float_layers, _, as_int8 = _choose_int8(repairers, int8, fp16, score, truth, found)
    if as_int8:
        variants.append(Variant("tensorrt-int8", as_int8))
    notes += [f"TensorRT: {note}" for note in found]
    return Verdict(target, DERIVATION, float_layers), variants


def _variant(precision: str, accuracy: Accuracy, size_bytes: int, pair: Pair, manifest: Manifest) -> Variant:
    frame = np.zeros((*frame_size(1920, 1080, manifest.finder.size_px)[::-1], 3), np.uint8)
    crop = np.zeros((manifest.assessor.size_px, manifest.assessor.size_px, 3), np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        times = _median_ms(pair["finder"], frame), _median_ms(pair["assessor"], crop)
    finally:
        torch.set_num_threads(threads)
    return Variant(precision, accuracy, round(size_bytes / 1e6, 2), *times)


def _median_ms(network: HostNetwork, levels: Image) -> float:
    times = []
    for _ in range(15):
        start = perf_counter()
        network.run(levels[None])
        times.append(perf_counter() - start)
    return round(1000 * float(np.median(times)), 2)
