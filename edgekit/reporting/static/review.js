const FETCH_AHEAD = 40;
const CAPTIONS = { Photo: "Photo", Mask: "Mask: outline in white, lesions in blue", Explanation: "Explanation: bright where the colour is unusual" };
const decided = [];  // of this page's own decisions
let places = [], position = 0, more = null, organ = null, chosenClass = null, counts = null, busy = false;

// Finds further places in the queue, which takes a moment in a large survey.
function extend() {
  const into = places, [rank, fid] = places.at(-1) || [];
  const query = { reviewed: Boolean(byId("list").value), ...(places.length && { rank, fid }) };
  return (more ??= ask("queue", query).then((found) => into.push(...found)).finally(() => (more = null)));
}

async function go(to) {
  if (to >= places.length) await extend();
  const next = Math.max(0, Math.min(to, places.length));
  organ = next < places.length ? await ask("organ", { fid: places[next][1] }) : null;
  position = next;
  show();
  if (places.length - position === FETCH_AHEAD) extend().catch(() => {});
}

function show() {
  byId("organ").hidden = !organ;
  for (const id of ["accept", "reject", "next"]) byId(id).disabled = !organ;
  byId("previous").disabled = position === 0;
  byId("undo").disabled = !(decided.length || organ?.correction);
  showProgress();
  const end = byId("list").value ? "No more reviewed organs." : "No more organs to review. Reload the page for any that you skipped.";
  say("message", !organ && (places.length ? end : byId("list").value ? "Nothing is reviewed yet." : "No organ awaits review."));
  if (!organ) return;
  const { correction, portrait } = organ, percent = (share) => `${Math.round(100 * share)}%`;
  fill("pictures", portrait
    ? Object.entries(CAPTIONS).map(([kind, caption]) => el("figure", {}, drawPortrait(portrait, kind), el("figcaption", { class: "soft" }, caption)))
    : el("p", { class: "card soft" }, "This organ was scouted without pictures. Its source file is named below."));
  say("doubt", organ.reason === "unfamiliar" ? "Unlike what the model was trained on"
    : organ.contradicts ? "Class and severity disagree"
    : organ.confidence != null && organ.confidence < 0.7 ? "Unsure of the class"
    : organ.finder_score != null && organ.finder_score < 0.5 ? "Unsure that this is one organ" : null);
  fill("facts", facts([
    [severityName(organ.severity_method), severity(organ.severity_pct, organ.severity_method)],
    ["Class", organ.label == null ? "None given" : words(organ.label) + (organ.confidence == null ? "" : ` (${percent(organ.confidence)})`)],
    ["Plot", organ.plot_id],
    ["Source", organ.source.split(/[\\/]/).at(-1) + (organ.kind === "photo" || organ.frame == null ? "" : `, frame ${organ.frame}`)],
    ["Model", organ.model],
  ]));
  say("verdict", correction && `${capital(correction.verdict)} by ${correction.reviewer}, ` +
    new Date(correction.created_utc).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));
  byId("severity-name").textContent = isIndex(organ.severity_method) ? "Severity index" : "Severity, %";
  Object.assign(byId("severity"), { value: correction?.severity_pct ?? "", placeholder: decimal(organ.severity_pct) });
  byId("new-class").value = "";
  choose(correction?.label ?? organ.label);
}

function showProgress() {
  if (counts) say("progress", `${count(counts.reviewed)} of ${count(counts.measured)} reviewed`);
}

function choose(name) {
  chosenClass = name;
  fill("classes", organ.classes.map((each, index) => el("button", {
    "aria-pressed": each === name,
    onclick: () => { byId("new-class").value = ""; choose(each); },
  }, index < 9 && [el("kbd", {}, index + 1), " "], words(each))));
  const changed = chosenClass !== organ.label || byId("severity").value.trim() || byId("new-class").value.trim();
  byId("accept-name").textContent = changed ? "Save" : "Accept";
}

function reviewer() {
  const name = byId("reviewer").value.trim();
  if (!name) throw new Error("Type your name under Reviewer first.");
  return name;
}

function typedSeverity() {
  const text = byId("severity").value.replace("%", "").replace(",", ".").trim();
  if (text && !(/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) <= 100)) throw new Error("A severity is a number from 0 to 100.");
  return text ? Number(text) : null;
}

async function decide(verdict) {
  if (!organ) return;
  const changes = verdict === "accepted" && { label: byId("new-class").value.trim() || chosenClass, severity_pct: typedSeverity() };
  const decision = { fid: organ.fid, reviewer: reviewer(), verdict, replaces: organ.correction?.id, ...changes };
  const saved = await ask("decide", {}, decision).catch(async (error) => {
    // Someone else's decision may have come first, and should be seen.
    const now = await ask("organ", { fid: organ.fid });
    if (now.correction?.id !== decision.replaces) await go(position);
    throw error;
  });
  decided.push({ position, id: saved.id });
  if (counts && !organ.correction) counts.reviewed += 1;
  organ.correction = saved;
  document.activeElement.blur();
  await go(position + 1);
}

// Takes back the decision on show, or else this page's latest.
async function undo() {
  const last = organ?.correction ? { position, id: organ.correction.id } : decided.at(-1);
  if (!last) return;
  await ask("undo", {}, { correction: last.id, reviewer: reviewer() }).finally(() => {
    const index = decided.findIndex(({ id }) => id === last.id);
    if (index >= 0) decided.splice(index, 1);
  });
  await go(last.position);
  if (counts && !organ.correction) counts.reviewed -= 1;
  showProgress();
}

// One action at a time, so that no key decides on an organ that is not yet on the screen.
async function act(action) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await action();
    say("trouble", null);
  } catch (error) {
    say("trouble", error.message);
    scrollTo(0, 0);
  }
  document.body.ariaBusy = busy = false;
}

async function start() {
  await more;
  places = [];
  decided.length = 0;
  await go(0);
  ask("counts").then((found) => { counts = found; showProgress(); }, () => {});
}

const ACTIONS = {
  accept: () => decide("accepted"), reject: () => decide("rejected"), undo,
  previous: () => go(position - 1), next: () => go(position + 1),
};
const KEYS = { enter: "accept", a: "accept", r: "reject", z: "undo", arrowleft: "previous", arrowright: "next" };
const FIELDS = { s: "severity", c: "new-class" };

for (const [id, action] of Object.entries(ACTIONS)) {
  byId(id).addEventListener("click", (event) => {
    if (event.detail) event.currentTarget.blur();  // or Enter would press it again
    act(action);
  });
}
for (const id of Object.values(FIELDS)) byId(id).addEventListener("input", () => choose(chosenClass));
byId("list").addEventListener("change", ({ target }) => { target.blur(); act(start); });
byId("reviewer").addEventListener("change", ({ target }) => sessionStorage.setItem("reviewer", target.value));
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("input, select")) {
    if (key === "enter" && Object.values(FIELDS).includes(target.id)) act(ACTIONS.accept);
    else if (key === "escape" || key === "enter") target.blur();
    return;
  }
  if (key === "enter" && target.matches("button")) return;
  // A key that is held down may browse, but not decide.
  if (key in KEYS) (!event.repeat || key.startsWith("arrow")) && act(ACTIONS[KEYS[key]]);
  else if (organ && key in FIELDS) byId(FIELDS[key]).select();
  else if (organ && /^[1-9]$/.test(key)) byId("classes").children[key - 1]?.click();
  else return;
  event.preventDefault();
});

byId("title").textContent = DATA.survey + (DATA.plot == null ? "" : ` · plot ${DATA.plot}`);
byId("reviewer").value = sessionStorage.getItem("reviewer") ?? DATA.reviewer;
act(start);
