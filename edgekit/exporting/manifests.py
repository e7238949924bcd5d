"""A run's manifest, with every threshold in it measured on the run's data."""

from collections.abc import Mapping

from msgspec.structs import replace

from edgekit.backends.papers import Networks
from edgekit.bundle import Bundle, Ranges
from edgekit.exporting.calibration import tune_lesion_threshold, tune_min_score
from edgekit.exporting.explaining import calibrate_explanation
from edgekit.exporting.limits import calibrate_limits
from edgekit.exporting.scoring import examining, val_photos
from edgekit.exporting.stress_threshold import calibrate_xplnet
from edgekit.exporting.tracing import Traced
from edgekit.graphs.first_layer import first_layer
from edgekit.manifest import (
    FORMAT_VERSION,
    Architecture,
    AssessorSpec,
    Explanation,
    FinderSpec,
    Limits,
    Manifest,
    Network,
)
from edgekit.runtime.finding import GLANCE_PX
from edgekit.scoring.scales import as_scale
from edgekit.training.assessor_examples import AssessorExamples
from edgekit.training.corpus import Corpus
from edgekit.training.recipe import UnetPreset, XplnetPreset
from edgekit.training.runs import Run
from edgekit.training.train import locating_examples
from edgekit.training.validation import spread_over
from edgekit.vision.steps import Steps

MIN_ORGAN_PX = 32
"""Unless there are enough photos to measure it."""
_UNET_CAVEAT = "It takes every photo to show one organ, and is easily misled by a change of light."
_XPLNET_CAVEAT = (
    "Its severity is an index, not an area. It labels any plant, and is easily misled by a change of light."
)


def calibrated_manifest(
    name: str,
    run: Run,
    corpus: Corpus,
    traced: Mapping[Network, Traced],
    ranges: Mapping[Network, Ranges],
    start: Bundle | None,
) -> Manifest:
    recipe, preset = corpus.recipe, corpus.recipe.preset
    architecture, xplnet, caveat = Architecture(recipe.backbone, recipe.width), None, ""
    if isinstance(preset, UnetPreset):
        architecture, caveat = Architecture("unet", preset.width), _UNET_CAVEAT
        finder, assessor = (
            FinderSpec(GLANCE_PX, 0.5),
            AssessorSpec(preset.size_px, 0, MIN_ORGAN_PX, Explanation((), ())),
        )
    elif isinstance(preset, XplnetPreset):
        assert start
        xplnet, caveat = calibrate_xplnet(traced["xplnet"].float_network, corpus, preset, start), _XPLNET_CAVEAT
        finder = start.manifest.finder
        assessor = replace(start.manifest.assessor, min_organ_px=MIN_ORGAN_PX, limits=Limits(), temperature=1)
    else:
        finder, assessor = _fast_specs(corpus, traced["finder"], traced["assessor"], ranges["assessor"], start)
    healthy = corpus.class_of(recipe.healthy_class)
    return Manifest(
        format_version=FORMAT_VERSION if preset else 1,
        name=name,
        description=recipe.description,
        organ=recipe.organ,
        classes=recipe.classes,
        healthy_class=None if healthy is None else recipe.classes[healthy],
        other_class=recipe.other_class,
        scale=as_scale(recipe.rating_scale),
        architecture=architecture,
        finder=finder,
        assessor=assessor,
        preset=preset.network if preset else None,
        xplnet=xplnet,
        severity_method="explanation" if xplnet else "lesion_area",
        credits=run.plan.credits,
        card=replace(recipe.card, caveat=recipe.card.caveat or caveat),
    )


def with_limits(manifest: Manifest, corpus: Corpus, networks: Networks, start: Bundle | None, photos: int) -> Manifest:
    samples = spread_over([sample for sample in val_photos(corpus) if sample.boxes != ()], photos)
    with examining(manifest, networks) as examiner:
        spec = calibrate_limits(examiner, samples, corpus.recipe.knows_its_crop)
    if start and spec is manifest.assessor:
        spec = replace(spec, limits=replace(start.manifest.assessor.limits, min_familiarity=None))
    return replace(manifest, assessor=spec)


def _fast_specs(
    corpus: Corpus, finder: Traced, assessor: Traced, ranges: Ranges, start: Bundle | None
) -> tuple[FinderSpec, AssessorSpec]:
    recipe = corpus.recipe
    examples = locating_examples(corpus, finder.float_network) if start else AssessorExamples(corpus)
    steps = Steps.covering(*ranges[first_layer(assessor.model).output])
    # What the data cannot judge stays as the starting model had it.
    min_score = recipe.finder.min_score or (
        start.manifest.finder.min_score if start and not recipe.finder.steps else None
    )
    usual_threshold = start.manifest.assessor.lesion_threshold if start else 0.0
    return FinderSpec(recipe.finder.size_px, min_score or tune_min_score(finder.float_network, corpus)), AssessorSpec(
        size_px=recipe.assessor.size_px,
        lesion_threshold=tune_lesion_threshold(assessor.float_network, corpus, examples, usual_threshold),
        min_organ_px=MIN_ORGAN_PX,
        explanation=calibrate_explanation(assessor.float_network, steps, examples, corpus),
    )
