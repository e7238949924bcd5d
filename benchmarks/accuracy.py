"""The shipped INT8 bundles on real photos that they never saw. Also writes the figures on their cards.

Usage: python benchmarks/accuracy.py   (EDGEKIT_DATA names the data folder)
"""

from dataclasses import dataclass

import msgspec
from real_photos import held_out
from reporting import save_result

from edgekit.bundle import Bundle
from edgekit.evaluation.accuracy import Accuracy, measure_accuracy
from edgekit.reporting.cards import CAPTIONS, TEST_RESULTS, Figure
from edgekit.runtime.pipeline import Pipeline

AREA = ("severity_ccc", "severity_mae", "mild_severity_mae")


@dataclass(frozen=True)
class Row:
    caption: str
    pack: str
    on_card: tuple[str, ...] = ()
    crops: tuple[str, ...] = ("",)


REFERENCE_CROPS = ("bean", "rice", "soybean", "wheat")
ROWS = {
    "coffee": [
        Row("coffee lesions", "lesions/coffee-lesions", ("mean_iou", *AREA[:2])),
        Row("coffee leaves", "classes/coffee-leaves", ("accuracy",)),
    ],
    "bean": [
        Row("iBean", "classes/bean-field", ("accuracy",)),
        Row("detached bean leaves, unseen source", "lesions/severity-reference", AREA[1:2], ("bean",)),
    ],
    "leaf": [
        Row("coffee lesions", "lesions/coffee-lesions", AREA[:2]),
        Row("potato, unseen source", "lesions/potato-lesions", AREA),
        Row("four crops, unseen source", "lesions/severity-reference", AREA, REFERENCE_CROPS),
        *(
            Row(f"{crop}, unseen source", "lesions/severity-reference", (), (crop,))
            for crop in (*REFERENCE_CROPS, "tobacco")
        ),
        Row("iBean, healthy or stressed", "classes/bean-field", ("accuracy",)),
        Row("soybean, all stressed", "classes/soybean-field"),
        Row("strawberry canopy", "canopy/strawberry-canopy", ("box_ap50",)),
        Row("KOMATSUNA, unseen source", "canopy/komatsuna"),
        Row("CVPPP, unseen source", "canopy/cvppp-arabidopsis"),
    ],
    "cassava-root": [Row("3 real photos, model-labelled", "lesions/cassava-roots", AREA[1:2])],
}


def figures(result: Accuracy) -> dict[str, object]:
    kept = ("photos", "no_organ_share", "severity_bias", "calibration_error", *CAPTIONS)
    known = {name: value for name in kept if (value := getattr(result, name)) is not None}
    return {
        name: [value, *result.intervals[name]] if result.intervals.get(name) else value for name, value in known.items()
    }


def main() -> None:
    results, cards = {}, {}
    for model, rows in ROWS.items():
        bundle = Bundle.open(model)
        card = cards[bundle.sha256] = []
        with Pipeline(bundle, "int8") as pipeline:
            for row in rows:
                samples = [each for each in held_out(bundle, row.pack) if (each.label or "").startswith(row.crops)]
                result = measure_accuracy(pipeline, samples, intervals=True)
                results[f"{model} on {row.caption}"] = figures(result)
                for name in row.on_card:
                    ends = result.intervals[name]
                    interval = ends and (round(ends[0], 3), round(ends[1], 3))
                    card.append(Figure(row.caption, CAPTIONS[name], round(getattr(result, name), 3), interval))
    TEST_RESULTS.write_bytes(msgspec.json.format(msgspec.json.encode(cards)) + b"\n")
    save_result("accuracy", results)


if __name__ == "__main__":
    main()
