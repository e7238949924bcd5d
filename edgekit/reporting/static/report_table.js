const PAGE_ROWS = 12;
const collator = new Intl.Collator("en", { numeric: true });
let columns, order = { key: "severity_pct", sign: -1 }, page = 0, sorted = null;

const interval = (entry) => (entry.severity_low == null ? "–" : `${decimal(entry.severity_low)} – ${decimal(entry.severity_high)}`);

function allColumns() {
  const tally = (key, name, minor = true) => ({ key, name, minor, always: key === "measured", tally: true,
    cell: (entry) => (entry[key] ? count(entry[key]) : el("span", { class: "zero" }, "0")) });
  const text = (key, name, minor, spell = (value) => value) => ({ key, name, minor, text: true, cell: (entry) => (entry[key] == null ? "–" : spell(entry[key])) });
  const spans = new Set(units.map((each) => each.audpc_days).filter(Boolean));
  return present([
    { key: "name", name: capital(UNIT), text: true, always: true, cell: (entry) => el("button", { title: entry.name }, entry.name) },
    text("genotype", "Genotype", false), text("replicate", "Rep", true),
    view.all_dates && text("date", "Date", true, longDate),
    { key: "severity_pct", name: isIndex(series.method) ? "Index" : "Severity", always: true, figure: true,
      cell: (entry) => [el("b", {}, severity(entry.severity_pct, series.method)), swatch(entry.severity_pct)] },
    { key: "severity_low", name: "95% interval", minor: units.some((each) => each.genotype), figure: true, cell: interval },
    { key: "grade", name: "Grade", minor: true, figure: true, cell: (entry) => String(entry.grade ?? "–") },
    { key: "incidence_pct", name: "Incidence", minor: true, figure: true, cell: (entry) => severity(entry.incidence_pct) },
    { ...text("main_stress", "Main class", true, words), figure: true },
    { key: "audpc", name: "AUDPC", minor: true, cell: (entry) => decimal(entry.audpc) + (spans.size > 1 && entry.audpc_days ? ` in ${entry.audpc_days} d` : "") },
    tally("measured", "Measured", false), tally("unfamiliar", "Unfamiliar"), tally("unknown", "Unknown"), tally("failed", "Failed"), tally("rejected", "Rejected"),
  ]);
}

function resetTable() {
  columns = allColumns().filter(({ key, always }) => always || units.some((each) => each[key] != null));
  if (!columns.some(({ key }) => key === order.key)) order = { key: "severity_pct", sign: -1 };
  [page, sorted] = [0, null];
  byId("table-card").hidden = !units.length;
  byId("search").hidden = units.length <= PAGE_ROWS;
  if (byId("search").hidden) byId("search").value = "";
  say("table-title", byPlot ? "Plots" : "Photos and videos");
  say("table-note", `Choose a ${UNIT} to see its ${organNames()[1]}.` + (byPlot ? "" : " No row has a plot; edgekit plots can assign them."));
}

// Rows without a value come last in either direction.
function sortedUnits() {
  const { key, sign } = order, column = columns.find((each) => each.key === key), wanted = byId("search").value.trim().toLowerCase();
  const value = (entry) => entry[key] ?? (column.tally ? 0 : null);
  const compare = column.text ? collator.compare : (a, b) => a - b;
  return (sorted ??= units
    .filter((each) => [each.name, each.genotype, each.main_stress].some((text) => text && [text, words(text)].some((form) => form.toLowerCase().includes(wanted))))
    .sort((a, b) => (value(a) == null) - (value(b) == null) || (value(a) != null && sign * compare(value(a), value(b))) || collator.compare(a.name, b.name)));
}

function sortBy({ key, text }) {
  order = { key, sign: order.key === key ? -order.sign : text ? 1 : -1 };
  [page, sorted] = [0, null];
  drawTable();
  byId("head").querySelector("[aria-sort] button").focus();
}

function drawTable() {
  const rows = sortedUnits(), first = page * PAGE_ROWS, shown = rows.slice(first, first + PAGE_ROWS);
  const style = ({ text, minor }) => present([text && "text", minor && "minor"]).join(" ");
  const figures = columns.filter(({ figure, minor }) => figure && !(minor && narrow.matches));
  const cell = (column, entry) => (entry.severity_pct == null && column.figure
    ? column === figures[0] && el("td", { class: "text why", colspan: figures.length }, capital(words(entry.reason ?? "no value")))
    : el("td", { class: style(column) }, column.cell(entry)));
  fill("head", el("tr", {}, columns.map((column) =>
    el("th", { class: style(column), scope: "col", "aria-sort": column.key !== order.key ? null : order.sign > 0 ? "ascending" : "descending" },
      el("button", { onclick: () => sortBy(column) }, column.name)))));
  fill("rows", shown.map((entry) => el("tr", { class: entry === chosen ? "chosen" : null, onclick: () => {
    choose(entry, true);
    byId("rows").querySelector(".chosen button").focus({ preventScroll: true });
  } }, columns.map((column) => cell(column, entry)))));
  byId("pages").hidden = units.length <= PAGE_ROWS;
  say("page", rows.length ? `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}` : "No match");
  byId("back").disabled = page === 0;
  byId("forth").disabled = first + PAGE_ROWS >= rows.length;
}

const narrow = matchMedia("(max-width: 640px)");
narrow.addEventListener("change", () => columns && drawTable());
byId("search").addEventListener("input", () => { [page, sorted] = [0, null]; drawTable(); });
byId("back").addEventListener("click", () => { page -= 1; drawTable(); });
byId("forth").addEventListener("click", () => { page += 1; drawTable(); });
