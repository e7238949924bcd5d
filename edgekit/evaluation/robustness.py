"""How a bundle's answers hold up under field perturbations: whole photo in, through the pipeline that scouts."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import msgspec

from edgekit.backends.selection import BackendName
from edgekit.bundle import Bundle
from edgekit.datasets.perturbations import PERTURBATIONS, check_names
from edgekit.datasets.samples import Split
from edgekit.errors import DatasetError, EdgekitError
from edgekit.evaluation.accuracy import index_notes
from edgekit.evaluation.photos import choose_samples, score_each
from edgekit.evaluation.robustness_examples import write_examples
from edgekit.evaluation.robustness_figures import Robustness, summarise
from edgekit.evaluation.robustness_photos import Loader, labelled_photos, rendered_photos
from edgekit.evaluation.robustness_readings import CLEAN, take_readings
from edgekit.files import write_atomically
from edgekit.manifest import Precision, PrecisionChoice
from edgekit.runtime.pipeline import Pipeline

_EXAMPLE_SEVERITY_PCT = 12
"""The example photo is the one nearest to this, where both lesions and healthy tissue show."""


def measure_robustness(
    model: str | Path,
    data: str | Path | None = None,
    *,
    split: Split | Literal["all"] | None = None,
    photos: int = 60,
    perturbations: Sequence[str] = (),
    precision: Precision | None = None,
    backend: BackendName = "auto",
    seed: int = 0,
    output: str | Path | None = None,
    progress: bool = False,
) -> Robustness:
    """On up to `photos` of those that `evaluate` would score, or without `data` on rendered leaves.

    By default it runs every perturbation in every precision that the bundle has. `output` is a folder for the result,
    its curves and example pictures, and needs the `plots` extra.
    """
    check_names(perturbations)
    names = list(dict.fromkeys(perturbations or PERTURBATIONS))
    if photos < 1:
        raise EdgekitError(f"the benchmark needs at least one photo, not {photos}")
    bundle = Bundle.open(model)
    if output is not None:
        # Before the work, so that a missing extra or a bad folder costs no time.
        from edgekit.evaluation.robustness_curves import draw_curves

        Path(output).mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        pipelines = {
            name: stack.enter_context(Pipeline(bundle, graphs, backend))
            for name, graphs in _precisions(bundle, precision).items()
        }
        deployed_name, deployed = next(iter(pipelines.items()))
        loaders, notes = _photos(deployed, data, split, photos, seed)
        scored, failed = score_each(
            lambda load: (load, take_readings(pipelines, load(), names)), loaders, "perturbing" if progress else None
        )
        if not scored:
            raise DatasetError(f"{data}: no photo could be read ({failed[0]})")
        readings = [each for _, each in scored]
        clean = [each[deployed_name, CLEAN, 0] for each in readings]
        result = Robustness(
            model=bundle.name,
            source="synthetic leaves" if data is None else str(data),
            synthetic=data is None,
            seed=seed,
            photos=len(readings),
            labelled_photos=sum(each.right is not None for each in clean),
            severity_photos=sum(each.true_severity_pct is not None for each in clean),
            precisions={name: summarise(readings, name, each.settings, names) for name, each in pipelines.items()},
            failed=failed,
            notes=notes + index_notes(bundle.manifest),
        )
        if output is not None:
            write_atomically(Path(output, "robustness.json"), msgspec.json.format(msgspec.json.encode(result)))
            write_atomically(Path(output, "curves.png"), draw_curves(result))
            distances = [abs((each.severity_pct or 0) - _EXAMPLE_SEVERITY_PCT) for each in clean]
            load_example = scored[distances.index(min(distances))][0]
            write_examples(Path(output, "examples"), deployed, load_example(), names)
    return result


def _precisions(bundle: Bundle, chosen: Precision | None) -> dict[str, PrecisionChoice]:
    """What to ask the pipeline for, by the name it is reported under. The one that scouts by default is first."""
    if chosen:
        return {chosen: chosen}
    in_int8 = [bundle.has(network, "int8") for network in bundle.manifest.networks]
    if not any(in_int8):
        return {"float": "float"}
    return {"int8": "int8", "float": "float"} if all(in_int8) else {"mixed": "auto", "float": "float"}


def _photos(
    pipeline: Pipeline, data: str | Path | None, split: Split | Literal["all"] | None, count: int, seed: int
) -> tuple[list[Loader], list[str]]:
    if data is None:
        note = "These leaves are synthetic, from the renderer that training also uses. Give DATA for real figures."
        return rendered_photos(pipeline.manifest, count, seed), [note]
    chosen, notes = choose_samples(pipeline.bundle, data, split)
    # To decline a photo without plants is right, so it must not count as a decline.
    samples = [sample for sample in chosen if sample.boxes != ()]
    if not samples:
        raise DatasetError(f"{data}: none of its photos shows a plant")
    if len(samples) > count:
        notes.append(f"Took {count} of the {len(samples)} photos at random; --photos takes more.")
    return labelled_photos(pipeline, samples, count, seed), notes
