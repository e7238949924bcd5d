const FIRST_CARDS = 12, MOST_CARDS = 100;
let pictureKind = "Mask";

const unassignedEntry = () => view.entries.map((index) => DATA.entries[index]).find((entry) => entry.name == null && entry.measured);
// Most photos show one organ, so they are also shown together.
const allFiles = () => (!byPlot && units.length > 1 ? { parts: units, measured: view.measured } : null);

// Without `all`, a first look: cards at even steps from the worst to the best.
function drawUnit(all = false) {
  byId("unit").hidden = !chosen;
  if (!chosen) return;
  const { name, measured = 0 } = chosen, method = series.method, valued = chosen.severity_pct != null;
  say("unit-title", chosen.parts ? `${capital(organNames()[1])} of all files` : name == null ? `${capital(organNames()[1])} in no plot` : byPlot ? `Plot ${name}` : name);
  say("unit-facts", present([
    chosen.genotype, chosen.replicate && `replicate ${chosen.replicate}`,
    valued && `${severityName(method)} ${severity(chosen.severity_pct, method)}` + (chosen.severity_low == null ? "" : ` (${interval(chosen)})`),
    chosen.grade != null && `grade ${chosen.grade}`, chosen.incidence_pct != null && `incidence ${severity(chosen.incidence_pct)}`,
    chosen.audpc != null && `AUDPC ${decimal(chosen.audpc)} in ${plural(chosen.audpc_days, "day")}`,
    `${organs(measured)} measured`,
    Object.entries(chosen.unknown_reasons ?? {}).map(([why, number]) => `${count(number)} ${words(why)}`),
    ["unfamiliar", "failed", "rejected"].map((key) => chosen[key] && `${count(chosen[key])} ${key}`),
  ]).join(" · "));
  say("unit-reason", !valued && chosen.reason && `No value. ${capital(words(chosen.reason))}.`);

  const visits = DATA.entries.filter((entry) => byPlot && name != null && entry.name === name && entry.series === chosen.series && entry.date);
  byId("progress-box").hidden = visits.filter((entry) => entry.severity_pct != null).length < 2;
  if (!byId("progress-box").hidden) drawProgress(visits);

  const cards = (chosen.parts ?? [chosen]).flatMap(({ index }) => DATA.gallery[index] ?? []).sort((a, b) => b.severity_pct - a.severity_pct);
  const most = Math.min(cards.length, MOST_CARDS), length = all ? most : Math.min(most, FIRST_CARDS);
  const shown = Array.from({ length }, (_, index) => cards[Math.round((index * (cards.length - 1)) / (length - 1 || 1))]);
  byId("gallery").classList.toggle("few", shown.length < 3);
  fill("gallery", shown.map(drawCard));
  fill("kinds", !chosen.parts && allFiles() && el("button", { onclick: () => choose(allFiles()) }, "All files"), cards.length > 0 && ["Mask", "Photo"].map((kind) =>
    el("button", { "aria-pressed": kind === pictureKind, onclick: () => { pictureKind = kind; drawUnit(all); } }, kind)));
  say("more", length < most && `Show ${most === measured ? "all " : ""}${most}`);
  say("gallery-note", galleryNote(shown.length, measured));
}

function galleryNote(shown, measured) {
  if (!shown) {
    return measured > 0 && (Object.keys(DATA.gallery).length
      ? "No pictures here: they were not stored, or would make this file too large. edgekit review shows all that are stored."
      : "This survey was scouted without pictures.");
  }
  const which = shown === measured ? (shown > 1 ? `All ${organs(shown)}, the worst first. ` : "")
    : `${count(shown)} of ${organs(measured)}, ${shown === 1 ? "from the middle of" : "at even steps through"} the severities. `;
  return `${which}The mask has the outline in white and lesions in blue. The explanation beside it is bright where the colour is unusual; it is not an area.`;
}

function drawCard(card) {
  const { portrait, label, reason, verdict, model_severity_pct: before } = card, shown = (value) => namedSeverity(value, series.method);
  const origin = present([card.plant_id && `plant ${card.plant_id}`, card.root_id && `root ${card.root_id}`, card.frame && `frame ${card.frame}`, card.source]).join(", ");
  return el("figure", {},
    el("div", { class: "pair" }, drawPortrait(portrait, pictureKind), drawPortrait(portrait, "Explanation")),
    el("figcaption", {}, el("b", {}, shown(card.severity_pct)), " ", words(label ?? reason ?? ""),
      verdict && el("span", { class: "soft" }, before == null ? " · reviewed" : ` · corrected from ${shown(before)}`),
      el("span", { class: "soft origin", title: origin }, origin)));
}

byId("more").addEventListener("click", () => drawUnit(true));
