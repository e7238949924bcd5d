const fixed = (value, places = 2) => (value == null ? "–" : value.toFixed(places));
const between = (ends, places) => ends && ends.map((end) => fixed(end, places)).join(" to ");
const scores = DATA.scale.grades.map((grade) => grade.score);
// A pair holds a grade as its place on the scale, which may lie between two.
const scoreAt = (place) => scores[Math.floor(place)] + (place % 1 && (place % 1) * (scores[Math.ceil(place)] - scores[Math.floor(place)]));

function plot(id, points, lines, axes) {
  Chart.getChart(id)?.destroy();
  const guides = lines.map(([data, dashed]) => ({
    data, showLine: true, pointRadius: 0, pointHitRadius: 0, borderWidth: 1.25, borderColor: "#5a6472", borderDash: dashed ? [6, 4] : [],
  }));
  const [x, y] = axes.map(([text, range]) => ({ title: { display: true, text }, ...range }));
  const label = ({ raw }) => `${raw.subject}: model ${fixed(raw.model, 1)}, rater ${fixed(raw.rated, 1)}`;
  new Chart(id, {
    type: "scatter",
    data: { datasets: [{ data: points, backgroundColor: "#1f5f8b80", borderWidth: 0, pointRadius: 4, clip: 6 }, ...guides] },
    options: {
      animation: false, maintainAspectRatio: false, scales: { x, y },
      plugins: { legend: { display: false }, tooltip: { filter: (item) => item.datasetIndex === 0, callbacks: { label } } },
    },
  });
}

function show({ level, percent, grades, pairs }) {
  const unit = percent ? DATA.unit : "grade";
  const points = pairs
    .filter((pair) => !percent || pair[3] != null)
    .map(([subject, modelPct, modelGrade, ratedPct, ratedGrade]) =>
      percent ? { subject, model: modelPct, rated: ratedPct } : { subject, model: scoreAt(modelGrade), rated: scoreAt(ratedGrade) });
  const interval = (ends) => ends && `95%: ${between(ends)}`;
  fill("tiles",
    tile(`${capital(level)}s compared`, count(points.length)),
    percent && [
      tile("Lin's concordance", fixed(percent.ccc), interval(percent.ccc_interval)),
      tile("Precision (r)", fixed(percent.precision), "1 means no scatter"),
      tile("Bias factor (Cb)", fixed(percent.bias_factor), `location ${fixed(percent.location_shift)}, scale ${fixed(percent.scale_shift)}`),
    ],
    tile("Quadratic kappa", fixed(grades.kappa_quadratic), interval(grades.kappa_quadratic_interval)),
    tile("Same grade", `${fixed(grades.same_pct, 0)}%`, `${fixed(grades.within_one_pct, 0)}% within one`));

  const largest = points.reduce((most, point) => Math.max(most, point.model, point.rated), 1);
  const range = percent ? { min: 0, max: Math.ceil(largest / 5) * 5 } : { min: Math.min(...scores), max: Math.max(...scores) };
  const line = (from, to) => [{ x: range.min, y: from }, { x: range.max, y: to }];
  plot("scatter", points.map((point) => ({ ...point, x: point.rated, y: point.model })),
    [[line(range.min, range.max)]], [[`Rater (${unit})`, range], [`Model (${unit})`, range]]);

  const mean = points.reduce((sum, point) => sum + point.model - point.rated, 0) / points.length;
  const limits = percent?.limits_of_agreement;
  plot("differences", points.map((point) => ({ ...point, x: (point.model + point.rated) / 2, y: point.model - point.rated })),
    [[line(mean, mean)], ...(limits || []).map((end) => [line(end, end), true])],
    [[`Mean of the two (${unit})`, range], ["Model − rater", { grace: "10%" }]]);
  say("limits", `The mean difference is ${fixed(mean)}.` + (limits ? ` The dashed limits of agreement are ${between(limits)}.` : ""));
}

fill("comparison", DATA.comparisons.map((each, value) => el("option", { value }, `Per ${each.level}, ${each.rater}`)));
byId("comparison").addEventListener("change", (event) => show(DATA.comparisons[event.target.value]));
say("unmatched-title", `Rows that did not match: ${count(DATA.unmatched.length)}`);
for (const row of DATA.unmatched) {
  byId("unmatched").append(el("li", {}, el("b", {}, row.subject), ` ${row.reason}`, el("span", { class: "soft" }, row.where)));
}
fill("notes", DATA.notes.map((note) => el("p", {}, note)));
show(DATA.comparisons[0]);
