const BLUE = "#4d83a8", MAX_BARS = 20, MAX_CLASSES = 8;
Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#5a6472", borderColor: "#eceef1", locale: "en" });
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.plugins.legend.display = false;

function drawChart(id, description, config) {
  Chart.getChart(id)?.destroy();
  byId(id).ariaLabel = description;
  new Chart(id, config);
}

function drawBars(id, title, labels, data, { colour = BLUE, axis, sideways = false }) {
  const named = { grid: { display: false }, title: { display: Boolean(axis), text: axis }, ticks: { maxRotation: 0, autoSkip: labels.length > LIMITS.length && !sideways, font: { size: sideways ? 12 : 10.5 } } };
  const counted = { beginAtZero: true, border: { display: false }, ticks: { precision: 0, maxTicksLimit: 5 } };
  say(`${id}-title`, title);
  drawChart(id, labels.map((label, index) => `${label}: ${data[index]}`).join(", "), {
    type: "bar",
    data: { labels, datasets: [{ data, backgroundColor: colour, borderColor: "#1c243040", borderWidth: 1, borderRadius: 2, categoryPercentage: 0.95, maxBarThickness: sideways ? 30 : 60 }] },
    options: sideways ? { indexAxis: "y", scales: { x: counted, y: named } } : { scales: { x: named, y: counted } },
  });
}

function drawCharts() {
  byId("charts").hidden = !view.measured;
  if (!view.measured) return;
  byId("units").closest("section").hidden = units.length < 2;
  const many = capital(organNames()[1]), classes = units.filter((each) => each.severity_pct != null).map((each) => classOf(each.severity_pct));
  drawBars("units", `${capital(UNIT)}s by severity`, LIMITS.map((_, index) => className(index)),
    LIMITS.map((_, index) => classes.filter((each) => each === index).length), { colour: COLOURS, axis: axisName() });

  const [none, ...percents] = view.histogram, step = [1, 2, 5].find((each) => percents.length <= MAX_BARS * each) ?? 10;
  const starts = Array.from({ length: Math.ceil(percents.length / step) }, (_, index) => index * step);
  drawBars("organs", `${many} by severity`, ["0", ...starts.map((start) => `${start}–${start + step}`)],
    [none, ...starts.map((start) => percents.slice(start, start + step).reduce((sum, each) => sum + each))], { axis: axisName() });

  const named = view.classes.map(([name, number]) => [name == null ? "no class" : words(name), number]);
  const shown = named.length > MAX_CLASSES ? [...named.slice(0, MAX_CLASSES - 1), ["all others", total(named.slice(MAX_CLASSES - 1))]] : named;
  drawBars("classes", `${many} by class`, shown.map(([name]) => name), shown.map(([, number]) => number), { sideways: true });
}

function drawProgress(visits) {
  const DAY_MS = 864e5, day = (entry) => Date.parse(entry.date) / DAY_MS, named = (x) => longDate(new Date(x * DAY_MS).toISOString().slice(0, 10));
  const line = (key) => visits.map((entry) => ({ x: day(entry), y: entry[key] ?? null }));
  const band = { borderWidth: 0, pointRadius: 0, pointHitRadius: 0, backgroundColor: "#4d83a829" };
  drawChart("progress", visits.map((entry) => `${longDate(entry.date)}: ${decimal(entry.severity_pct)}`).join(", "), {
    type: "line",
    data: { datasets: [
      { data: line("severity_pct"), borderColor: "#1f5f8b", backgroundColor: "#1f5f8b", borderWidth: 2, pointRadius: 4, clip: false },
      { data: line("severity_low"), ...band }, { data: line("severity_high"), ...band, fill: 1 },
    ] },
    options: {
      plugins: { tooltip: { callbacks: { title: ([point]) => named(point.parsed.x), label: (point) => namedSeverity(point.parsed.y, series.method) } } },
      scales: {
        x: { type: "linear", bounds: "data", grid: { display: false }, ticks: { callback: named, maxRotation: 0 },
          afterBuildTicks: (axis) => (axis.ticks = visits.map((entry) => ({ value: day(entry) }))) },
        y: { beginAtZero: true, border: { display: false }, ticks: { maxTicksLimit: 5 }, title: { display: true, text: `${axisName()} (95% band)` } },
      },
    },
  });
}
