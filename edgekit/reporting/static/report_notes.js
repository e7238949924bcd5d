const WHY_UNKNOWN = {
  no_organ: "Nothing to measure was found in the picture.",
  too_small: "Too few pixels to measure. Move closer, or raise the resolution.",
  cut_off: "Mostly outside the picture.",
  blurred: "Too blurred to measure. Slow down, or shorten the exposure.",
  badly_exposed: "Too dark or too bright to measure.",
};

function drawNotes() {
  const line = (number, name, ...rest) => number > 0 && el("div", { class: "omission" }, el("b", {}, count(number)),
    el("div", {}, name, " ", el("span", { class: "soft" }, rest)));
  const unseen = units.filter((each) => each.reason?.startsWith("not seen")).length, outside = unassignedEntry();
  const failures = el("ul", { tabindex: 0 }, view.failures.map(([file, why]) => el("li", {}, el("b", {}, file), `: ${why}`)),
    view.failed > view.failures.length && el("li", {}, `and ${count(view.failed - view.failures.length)} more`));
  const lines = present([
    view.unknown.map(([why, number]) => line(number, `${capital(words(why ?? "unknown"))}.`, WHY_UNKNOWN[why])),
    line(view.failed, "Failed.", series.views.length > 1 && "Those with no date are listed under every date.", failures),
    line(view.rejected, "Rejected in review."),
    line(view.unfamiliar, "Unfamiliar.", "Measured, but unlike what the model was trained on, so given no class."),
    view.unassigned.map(([why, number]) => line(number, "Measured, but in no plot.", `Such rows ${why}.`)),
    outside && el("div", { class: "omission" }, el("b"), el("div", {}, el("button", { onclick: () => choose(outside, true) }, `Show ${organNames()[1]} in no plot`))),
    line(unseen, `${unseen === 1 ? "Plot" : "Plots"} not seen${series.views.length > 1 ? " on this date" : ""}.`),
    line(units.filter((each) => each.severity_pct == null).length - unseen, `Of the ${UNIT}s, seen but given no value.`, "The table has each reason."),
    line(view.capped, "From crowded pictures.", `The finder reached its limit, so further ${organNames()[1]} may be missing.`),
    line(series.gaps, "Camera outages,", "over all dates. The survey’s gaps table has their times."),
    line(DATA.repeats, "Counted once.", "The same model scouted these rows’ files again."),
  ]);
  fill("omissions", lines.length ? lines : el("p", { class: "soft" }, "Everything that was found was measured."));

  const grades = series.scale?.grades.map(({ score, up_to_pct, inclusive }) => `${score}: ${inclusive ? "≤" : "<"}\u00a0${up_to_pct}`.replace(" ", "\u00a0"));
  fill("method", facts([
    ["Model", [series.model, el("span", { class: "soft", title: series.sha256 }, ` SHA-256 ${series.sha256.slice(0, 12)}`)]],
    series.caveat && ["Caution", series.caveat],
    series.method && [severityName(series.method), isIndex(series.method)
      ? "An index from 0 to 100, taken from the explanation map. It is not an area."
      : `Lesion area as a percentage of the ${organNames()[0]}.`],
    series.rule && [`${capital(UNIT)} value`, `${capital(series.rule)}.`],
    units.some((each) => each.severity_low != null) && ["Interval", `95%, over plants, roots, photos or stretches of video. It leaves out the model’s own error.`],
    series.rule && ["Incidence", `The share above ${namedSeverity(series.diseased_above_pct, series.method)}.`],
    units.some((each) => each.main_stress) && ["Main class", `The commonest stress, however few ${organNames()[1]} have it. Those with a stress and a severity of 0 count only where they are the majority.`],
    grades && ["Grade", [series.scale.name, el("div", { class: "soft" }, grades.join(", "))]],
    units.some((each) => each.audpc != null) && ["AUDPC", "The area under the disease progress curve: severity times days."],
    ["Review", view.reviewed ? `Decisions on ${organs(view.reviewed)} are applied.` : "None."],
    [series.runs.length > 1 ? "Runs" : "Run", series.runs.map((run) => `${run.run_id}, edgekit ${run.edgekit_version}`).join("; ")],
    DATA.series.length > 1 && ["Other models", "Each has its own figures. Choose one at the top."],
  ]));
}
