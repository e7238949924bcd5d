"""From a training run to a bundle: write ONNX, calibrate, quantize, verify."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from edgekit.backends.onnx_runtime import bundle_network, onnx_network
from edgekit.backends.papers import Networks
from edgekit.backends.tensorrt.emulation import emulated_network
from edgekit.backends.tensorrt.targets import TARGETS
from edgekit.bundle import SEEN_FILE, Bundle, Calibration, calibration_file, graph_file, reference_file, write_bundle
from edgekit.errors import ExportError
from edgekit.exporting.calibration import measure_ranges
from edgekit.exporting.manifests import calibrated_manifest, with_limits
from edgekit.exporting.references import reference_arrays, reference_inputs
from edgekit.exporting.report import Report
from edgekit.exporting.scoring import scorer
from edgekit.exporting.tensorrt import verify_fp16, verify_tensorrt
from edgekit.exporting.timing import timed_variant
from edgekit.exporting.tracing import Traced, trace
from edgekit.exporting.verification import FIGURES, MAX_FLOAT_ERROR, Quantizer, choose_int8, losses, relative_error
from edgekit.exporting.views import calibration_views
from edgekit.graphs.first_layer import first_convolution, first_layer
from edgekit.graphs.tensorrt import VERDICT_FILE
from edgekit.manifest import NETWORKS, Manifest, Network
from edgekit.records import Image
from edgekit.training.corpus import Corpus
from edgekit.training.runs import Run
from edgekit.training.validation import spread_over

CALIBRATION_PHOTOS = 256
LIMIT_PHOTOS = 300
UNET_PHOTOS = 24
"""In place of both. The UNet takes most of a second for each, and each gives it 65,536 pixels."""
_FEW_PHOTOS = 50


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
    notes, recipe = run.unfinished(), run.plan.recipe
    corpus = Corpus(recipe)
    start = Bundle.open(recipe.start) if recipe.start else None

    say("Writing ONNX")
    traced = {network: trace(run, network) for network in recipe.networks}
    lent, files = _lent_by(start) if start and recipe.preset else ({}, {})
    pytorch = lent | {network: each.pytorch_network for network, each in traced.items()}
    floats = lent | {network: each.float_network for network, each in traced.items()}

    say("Calibrating")
    is_unet = "unet" in traced
    photos = UNET_PHOTOS if is_unet else CALIBRATION_PHOTOS
    views = calibration_views(corpus, floats, start, None if calibration is None else Path(calibration), photos)
    quantizers = {name: _quantizer(name, each, views.inputs[name]) for name, each in traced.items()}
    int8 = lent | {network: onnx_network(each.graph(), "int8") for network, each in quantizers.items()}
    ranges = {network: each.calibration.ranges for network, each in quantizers.items()}
    manifest = calibrated_manifest(output.stem, run, corpus, traced, ranges, start)
    manifest = with_limits(manifest, corpus, int8 if is_unet else floats, start, photos if is_unet else LIMIT_PHOTOS)

    for network, each in traced.items():
        error = relative_error(pytorch[network], floats[network], quantizers[network].probes, len(each.module.outputs))
        if not error <= MAX_FLOAT_ERROR:
            raise ExportError(f"{run.folder}: the {network}'s ONNX graph differs from PyTorch by {error:.1%}")
    score = scorer(manifest, corpus, say)
    truth, as_float = score(pytorch), score(floats)
    if truth.photos < _FEW_PHOTOS:
        notes.append(f"With only {truth.photos} validation photos, a loss of one point cannot be told from chance.")
    notes += [f"FP16 weights: {loss}" for loss in losses(truth, as_float)]
    float_layers, chosen, as_int8 = choose_int8(quantizers, int8, floats, score, truth, notes)

    seen = {sample.fingerprint() for pack in corpus.packs for sample in pack.samples}
    files[SEEN_FILE] = "\n".join(sorted(seen.union(start.seen_photos() if start else ()))).encode()
    for network, each in traced.items():
        files |= _network_files(network, each, quantizers[network], float_layers[network], manifest)

    say("Timing")
    parameter_bytes = sum(4 * each.numel() for net in traced.values() for each in net.module.parameters())
    variants = [
        timed_variant("pytorch", truth, parameter_bytes, pytorch, manifest),
        timed_variant("float", as_float, sum(len(each.stored) for each in traced.values()), floats, manifest),
    ]
    if as_int8:
        used = [files.get(graph_file(network, "int8"), each.stored) for network, each in traced.items()]
        variants.append(timed_variant("int8", as_int8, sum(map(len, used)), chosen, manifest))
    verdict = None
    if target and is_unet:
        notes.append("The unet runs on the CPU, so it has no TensorRT graph to verify.")
    elif target and "xplnet" in traced:
        in_fp16: Networks = {**floats, "xplnet": emulated_network(traced["xplnet"].model, "xplnet")}
        variants.append(verify_fp16(in_fp16, score, truth, notes))
    elif target:
        verdict, as_tensorrt = verify_tensorrt(target, quantizers, score, truth, notes)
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


def _lent_by(start: Bundle) -> tuple[Networks, dict[str, bytes]]:
    """The networks that find and outline leaves for xPLNet, and their files. Their own export verified them."""
    networks = {network: bundle_network(start, network, "auto") for network in NETWORKS}
    return networks, {name: start.read(name) for name in start.manifest.sha256}


def _quantizer(network: Network, traced: Traced, inputs: list[Image]) -> Quantizer:
    model = traced.model
    # Raw pixels are bytes already, and xPLNet's explanation ranks its maps by their highest values.
    pixels, maps = first_convolution(model).input[0], first_layer(model).output
    unclipped: Mapping[Network, tuple[str, ...]] = {"xplnet": (pixels, maps), "unet": (pixels,)}
    ranges = measure_ranges(model, inputs, unclipped.get(network, ()))
    return Quantizer(network, model, Calibration(ranges), spread_over(inputs, 2 if network == "unet" else 7))


def _network_files(
    network: Network, traced: Traced, quantizer: Quantizer, float_layers: tuple[str, ...] | None, manifest: Manifest
) -> dict[str, bytes]:
    files = {
        graph_file(network, "float"): traced.stored,
        calibration_file(network): msgspec.json.encode(Calibration(quantizer.calibration.ranges, float_layers or ())),
    }
    if network in NETWORKS:
        inputs = reference_inputs(manifest.assessor.size_px)[NETWORKS.index(network)]
        files[reference_file(network)] = reference_arrays(traced.pytorch_network, traced.module.outputs, inputs)
    if float_layers is not None:
        files[graph_file(network, "int8")] = quantizer.graph(float_layers)
    return files
