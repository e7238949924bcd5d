"""Whether the shipped INT8 bundles answer when they should, and only then.

Usage: python benchmarks/declining.py
"""

from collections.abc import Iterator

from real_photos import held_out, mean_of
from reporting import save_result

from edgekit.bundle import Bundle
from edgekit.records import Image, Organ
from edgekit.runtime.pipeline import Pipeline

OWN_CROP = {
    "coffee": ["classes/coffee-leaves"],
    "bean": ["classes/bean-field"],
    "leaf": ["classes/coffee-leaves", "classes/bean-field", "classes/tomato-colour", "classes/apple-colour"],
}
STRANGERS = ["lesions/potato-lesions", "lesions/rice-field-lesions", "canopy/komatsuna", "lesions/severity-reference"]
"""Sources that no shipped model saw, not even as foreign plants."""
HEALTHY_BELOW_PCT = 0.5


def largest_organs(pipeline: Pipeline, packs: list[str]) -> list[tuple[str, Organ | None]]:
    samples = [sample for pack in packs for sample in held_out(pipeline.bundle, pack)]
    return [(each.label or "", next(iter(pipeline.examine(each.load().image).organs), None)) for each in samples]


def plant_free_views(bundle: Bundle) -> Iterator[Image]:
    """Each photo whole, and each of its quarters."""
    for sample in (*held_out(bundle, "canopy/backgrounds"), *held_out(bundle, "canopy/soil-backgrounds")):
        image = sample.load().image
        height, width = image.shape[0] // 2, image.shape[1] // 2
        yield image
        yield from (image[y : y + height, x : x + width].copy() for y in (0, height) for x in (0, width))


def measure(pipeline: Pipeline, own_packs: list[str]) -> dict[str, object]:
    own = largest_organs(pipeline, own_packs)
    measured = [(label, organ) for label, organ in own if organ]
    result = {
        "own crop measured": mean_of([organ is not None for _, organ in own]),
        "own crop labelled": mean_of([organ is not None and organ.label is not None for _, organ in own]),
        "healthy leaves under 0.5%": mean_of(
            [organ.severity_pct < HEALTHY_BELOW_PCT for label, organ in measured if label == "healthy"]
        ),
        "no plants, no measurement": mean_of(
            [not pipeline.examine(view).organs for view in plant_free_views(pipeline.bundle)]
        ),
    }
    if pipeline.manifest.assessor.limits.min_familiarity is not None:
        others = largest_organs(pipeline, STRANGERS)
        result["other crops without a label"] = mean_of(
            [organ.label is None for label, organ in others if organ and not label.startswith(pipeline.bundle.name)]
        )
    return result


if __name__ == "__main__":
    results = {}
    for model, packs in OWN_CROP.items():
        with Pipeline(Bundle.open(model), "int8") as pipeline:
            results[model] = measure(pipeline, packs)
    save_result("declining", results)
