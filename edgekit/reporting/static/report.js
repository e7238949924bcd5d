// Light to dark, so that the order survives any colour blindness and grey print. The limits are the same in every report.
const LIMITS = [1, 3, 6, 12, 25, 50, 100];
const COLOURS = ["#fcf5c4", "#fdcf8c", "#fb9b66", "#e5605f", "#ad347c", "#651a80", "#20114b"];
const classOf = (value) => LIMITS.findIndex((limit) => value <= limit);
const className = (index) => `${LIMITS[index - 1] ?? 0}–${LIMITS[index]}`;
const swatch = (value) => el("i", value == null ? { class: "swatch none" } : { class: "swatch", style: `background:${COLOURS[classOf(value)]}` });
const longDate = (date) => new Date(`${date}T12:00`).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric" });
const dateName = (each) => (each.all_dates ? "All dates" : each.date ? longDate(each.date) : DATA.pooled ? "All dates together" : "No date");
const total = (tally) => tally.reduce((sum, [, number]) => sum + number, 0);
const byPlot = DATA.by === "plot", UNIT = byPlot ? "plot" : "file";
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const organNames = () => ({ leaf: ["leaf", "leaves"] })[series.organ] || (series.organ.includes("root") ? ["root slice", "root slices"] : ["organ", "organs"]);
const organs = (number) => plural(number, ...organNames());
const axisName = () => (isIndex(series.method) ? "Severity index" : "Severity, %");

let series, view, units, chosen;
DATA.entries.forEach((entry, index) => (entry.index = index));

function seriesName(each) {
  const namesakes = DATA.series.filter(({ model, sha256 }) => model === each.model && sha256 !== each.sha256);
  return present([each.model, namesakes.length > 0 && each.sha256.slice(0, 8), isIndex(each.method) && "(index)"]).join(" ");
}

// One entry for each plot or file. A plot that only other dates have seen is listed too.
function unitsOfView() {
  const found = new Map(), number = DATA.series.indexOf(series);
  for (const entry of view.entries.map((index) => DATA.entries[index])) {
    const key = byPlot ? entry.name : entry.index;
    if (entry.name != null && (entry.date || !found.has(key))) found.set(key, entry);
  }
  for (const { name, genotype, replicate, date, series: its } of byPlot ? DATA.entries : []) {
    const reason = date ? "not seen on this date" : "not seen";
    if (its === number && name != null && !found.has(name)) found.set(name, { series: its, name, genotype, replicate, reason });
  }
  return [...found.values()];
}

function drawSummary() {
  const values = units.map((each) => each.severity_pct).filter((value) => value != null).sort((a, b) => a - b);
  const median = (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2, shown = (value) => severity(value, series.method);
  const lost = [[total(view.unknown), "unknown"], [view.failed, "failed"], [view.rejected, "rejected"]].filter(([number]) => number);
  fill("summary",
    tile(`${capital(UNIT)}s with a value`, count(values.length), `of ${count(units.length)}`),
    tile(`${severityName(series.method)}, median ${UNIT}`, values.length ? shown(median) : "–",
      values.length > 1 && `from ${shown(values[0])} to ${shown(values.at(-1))}`),
    tile(`${capital(organNames()[1])} measured`, count(view.measured), view.unfamiliar > 0 && `${count(view.unfamiliar)} unfamiliar`),
    tile("Not measured", count(lost.reduce((sum, [number]) => sum + number, 0)), lost.map(([number, kind]) => `${count(number)} ${kind}`).join(", ")));
}

function showView() {
  view = series.views[byId("date").selectedIndex];
  units = unitsOfView();
  say("subtitle", `${dateName(view)} · model ${seriesName(series)}`);
  drawSummary();
  drawMap();
  resetTable();
  drawCharts();
  drawNotes();
  choose(units.find(({ name }) => name === chosen?.name) ?? allFiles() ?? sortedUnits()[0] ?? unassignedEntry());
}

function showSeries() {
  series = DATA.series[byId("series").selectedIndex];
  fill("date", series.views.map((each) => el("option", {}, dateName(each))));
  const same = series.views.findIndex((each) => view && dateName(each) === dateName(view));
  byId("date").selectedIndex = same < 0 ? series.views.length - 1 : same;
  byId("date-choice").hidden = series.views.length < 2;
  showView();
}

function choose(entry, reveal = false) {
  chosen = entry;
  drawTable();
  markOnMap();
  drawUnit();
  if (reveal) byId("unit").scrollIntoView({ behavior: "smooth", block: byId("unit").offsetHeight > innerHeight ? "start" : "nearest" });
}

say("title", DATA.title);
say("note", DATA.note);
say("footer", `Written from ${DATA.survey} on ${longDate(DATA.written)} by edgekit ${DATA.version}. Map by Leaflet, charts by Chart.js.`);
byId("series-choice").hidden = DATA.series.length < 2;
byId("series").addEventListener("change", showSeries);
byId("date").addEventListener("change", showView);
if (DATA.series.length) {
  fill("series", DATA.series.map((each) => el("option", {}, seriesName(each))));
  byId("series").selectedIndex = DATA.series.length - 1;
  showSeries();
} else {
  byId("results").hidden = byId("date-choice").hidden = true;
  say("empty", "This survey has no rows yet. Add photos or video with edgekit scout, and write the report again.");
}
