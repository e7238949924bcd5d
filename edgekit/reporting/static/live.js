const PERIOD_MS = 150, RETRY_MS = 1500, STALE_S = 3;
const panels = new Map();
let newest = -1;

function panelOf(name) {
  if (!panels.has(name)) {
    const canvas = el("canvas", { role: "img", "aria-label": name }), caption = el("figcaption", { class: "soft" });
    panels.set(name, { canvas, caption, figure: byId("cameras").appendChild(el("figure", {}, canvas, caption)) });
  }
  return panels.get(name);
}

async function draw(canvas, camera) {
  const picture = el("img", { src: camera.picture });
  await picture.decode();
  [canvas.width, canvas.height] = [picture.width, picture.height];
  const pen = canvas.getContext("2d"), scale = picture.width / camera.width;
  // Lines and text keep their size on the screen, however small the picture is shown.
  const unit = Math.max(canvas.width / canvas.clientWidth, canvas.height / canvas.clientHeight);
  const stroke = (path, dashes = []) => {
    pen.setLineDash(dashes);
    for (const [colour, width] of [["#14181e99", 3], ["#fff", 1.25]]) {
      [pen.strokeStyle, pen.lineWidth] = [colour, width * unit];
      pen.stroke(path);
    }
  };
  pen.drawImage(picture, 0, 0);
  const arm = 12 * unit;
  stroke(new Path2D(`M${canvas.width / 2 - arm} ${canvas.height / 2}h${2 * arm}m${-arm} ${-arm}v${2 * arm}`));
  const marks = camera.marks.map((mark) => ({ ...mark, box: mark.box.map((edge) => edge * scale) }));
  for (const { box: [left, top, right, bottom], severity_pct } of marks) {
    stroke(new Path2D(`M${left} ${top}H${right}V${bottom}H${left}z`), severity_pct == null ? [4 * unit, 4 * unit] : []);
  }
  pen.font = `600 ${12 * unit}px ${getComputedStyle(canvas).fontFamily}`;
  for (const { box: [left, top, right], severity_pct, severity_method, label, reason } of marks) {
    const value = severity_pct == null ? null : namedSeverity(severity_pct, severity_method);
    const whole = present([value, words(label || reason || "")]).join(" ");
    const text = value && pen.measureText(whole).width > right - left ? value : whole;
    if (!text) continue;
    pen.fillStyle = "#14181ed9";
    pen.fillRect(left, top, pen.measureText(text).width + 8 * unit, 18 * unit);
    pen.fillStyle = "#fff";
    pen.fillText(text, left + 4 * unit, top + 13 * unit);
  }
}

async function refresh() {
  const { state, cameras } = await ask("state", { after: newest });
  byId("waiting").hidden = cameras.length > 0;
  for (const camera of cameras) {
    const { canvas, caption, figure } = panelOf(camera.name), stale = camera.age_s > STALE_S;
    if (camera.picture) await draw(canvas, camera);
    figure.classList.toggle("stale", stale);
    caption.textContent = `${camera.name} · ${camera.width} × ${camera.height}` +
      (stale ? ` · no frame for ${Math.round(camera.age_s)} s` : "");
    newest = Math.max(newest, camera.time_s);
  }
  fill("state",
    tile("Frames per second", decimal(state.frames_per_s)),
    tile("GPS", capital(state.gps), !state.has_position && "Rows get no position", !state.has_position),
    Object.entries(state.counts).map(([name, value]) => tile(capital(words(name)), count(value))),
    tile("Dropped frames", count(state.dropped_frames)));
}

async function watch() {
  let pause = PERIOD_MS;
  try {
    await refresh();
    say("trouble", null);
  } catch (error) {
    say("trouble", error.message);
    panels.forEach(({ figure }) => figure.classList.add("stale"));
    fill("state");
    [pause, newest] = [RETRY_MS, -1];
  }
  // A hidden tab gets no animation frames, so it stops asking.
  setTimeout(() => requestAnimationFrame(watch), pause);
}
watch();
