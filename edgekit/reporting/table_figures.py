"""The counts and values of each group of rows."""

from dataclasses import dataclass

import numpy as np

from edgekit.records import Array
from edgekit.reporting.organs import Organs
from edgekit.scoring.aggregation import Rule, means, medians, shares, worst_of_each
from edgekit.scoring.grouping import commonest, group_by


@dataclass(frozen=True)
class Figures:
    """A value per group, with NaN for none."""

    severity: Array
    interval: Array
    clusters: Array
    incidence: Array


def count_rows(organs: Organs, group: Array, count: int) -> dict[str, Array]:
    kinds = {status: organs.having("status", status) for status in ("measured", "unknown", "failed", "rejected")}
    kinds["unfamiliar"] = kinds["measured"] & organs.having("reason", "unfamiliar")
    return {kind: np.bincount(group[rows], minlength=count) for kind, rows in kinds.items()}


def unknown_reasons(organs: Organs, group: Array, count: int) -> list[dict[str, int]]:
    unknown = organs.having("status", "unknown")
    group, reason = group[unknown], organs["reason"][unknown]
    pairs = group_by(group, reason)
    reasons: list[dict[str, int]] = [{} for _ in range(count)]
    sizes = np.bincount(pairs.of_row).tolist()
    for owner, code, size in zip(group[pairs.first_row].tolist(), reason[pairs.first_row].tolist(), sizes, strict=True):
        reasons[owner][organs.texts["reason"][code] or "unknown"] = size
    return reasons


def main_stresses(organs: Organs, group: Array, count: int, among: Array) -> list[str | None]:
    """A stress without a lesion is most often a slip of the model, unless it is general, as yellowing may be."""
    names = sorted(filter(None, organs.texts["label"]))  # so that the alphabet settles a tie
    label = np.array([names.index(name) if name else -1 for name in organs.texts["label"]])[organs["label"]]
    healthy = np.array(
        [names.index(each.healthy_class) if each.healthy_class in names else -1 for each in organs.series]
    )
    labelled = among & (label >= 0)
    stressed = labelled & (label != healthy[organs["series"]])
    unmarked = stressed & (organs["severity"] == 0)
    alike = group_by(group[unmarked], label[unmarked]).of_row
    counted, sound = stressed.copy(), labelled & ~stressed
    counted[unmarked] = 2 * np.bincount(alike)[alike] > np.bincount(group[labelled], minlength=count)[group[unmarked]]
    winners = np.full(count, -1)
    winners[group[sound]] = label[sound]
    stress = commonest(group[counted], label[counted], count)
    return [names[code] if code >= 0 else None for code in np.where(stress >= 0, stress, winners).tolist()]


def measure(organs: Organs, group: Array, rows: Array, rule: Rule, diseased_above_pct: float, into: Figures) -> None:
    """Fills in the groups that these measured rows belong to."""
    count = len(into.severity)
    group, severity = group[rows], organs["severity"][rows]
    plant, root, shot = organs["plant_id"][rows], organs["root_id"][rows], organs["shot"][rows]
    root = np.where(root > 0, -root, shot)  # where no root is named, each photo shows one
    cluster = np.where(plant > 0, plant + root.max(initial=0), root)
    if rule == "worst-slice":
        worst = worst_of_each(group_by(group, organs["day"][rows], plant, root).of_row, severity)
        group, severity, cluster = group[worst], severity[worst], cluster[worst]
    if rule == "median":
        summary = medians(count, group, cluster, severity)
    else:
        summary = means(
            count, group, cluster, severity, _areas(organs, rows, group) if rule == "area-weighted" else None
        )
    filled = summary.clusters > 0
    incidence = 100 * shares(np.bincount(group, severity > diseased_above_pct, count), np.bincount(group, None, count))
    for target, values in zip(vars(into).values(), (*summary, incidence), strict=True):
        target[filled] = values[filled]


def _areas(organs: Organs, rows: Array, group: Array) -> Array:
    """True areas where a whole group has them, or else pixels. An organ without either counts as an average one."""
    true, pixels = organs["area_cm2"][rows], organs["area_px"][rows]
    area = np.where((np.bincount(group, ~(true > 0)) == 0)[group], true, pixels)
    known = area > 0
    average = shares(np.bincount(group, np.where(known, area, 0)), np.bincount(group, known))
    return np.where(known, area, np.nan_to_num(average, nan=1)[group])
