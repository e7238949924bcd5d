const MAX_NAMES = 150, TRACK_COLOUR = "#1b7fc4";
let map, drawn, names, mark, shapes = new Map();

const textNode = (text) => el("span", {}, text);  // Leaflet would read a string as HTML
const paint = (value) => (value == null
  ? { color: "#5a6472", weight: 1, dashArray: "3 3", fillColor: "#fff", fillOpacity: 0.6 }
  : { color: "#1c2430", opacity: 0.35, weight: shapes.size > 1000 ? 0.4 : 1, fillColor: COLOURS[classOf(value)], fillOpacity: 1 });

function createMap() {
  // One finger scrolls the page and two move the map; the wheel zooms only after a click.
  map = L.map("map", { preferCanvas: true, attributionControl: false, maxZoom: 27, zoomSnap: 0, scrollWheelZoom: false, dragging: !L.Browser.mobile });
  L.control.scale({ imperial: false }).addTo(map);
  names = L.layerGroup().addTo(map);
  map.on("moveend", drawNames).on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
}

function drawNames() {
  names.clearLayers();
  const inView = [...shapes].flatMap(([name, parts]) => parts.filter((part) => part.getBounds && map.getBounds().intersects(part.getBounds())).map((part) => [name, part]));
  for (const [name, part] of inView.length > MAX_NAMES ? [] : inView) {
    const bounds = part.getBounds(), size = map.project(bounds.getSouthEast()).subtract(map.project(bounds.getNorthWest()));
    if (size.x < 8 * name.length + 12 || size.y < 22) continue;
    names.addLayer(L.tooltip(bounds.getCenter(), { content: textNode(name), permanent: true, direction: "center", className: "name", opacity: 1 }));
  }
}

function drawMap() {
  const named = new Map(units.map((each) => [each.name, each])), features = [];
  const tracks = DATA.tracks.filter(([id]) => view.tracks.includes(id) || !DATA.series.some(({ views }) => views.some((each) => each.tracks.includes(id))));
  const anything = DATA.outlines.length + view.spots.length + tracks.length > 0;
  byId("map-card").hidden = !anything;
  shapes = new Map();
  if (!anything) return;
  if (!map) createMap();
  const add = (layer, value, entry, text) => {
    features.push([layer, value]);
    layer.bindTooltip(() => textNode(text), { sticky: true });
    if (entry) layer.on("click", () => choose(entry, true));
  };
  const addPlot = (layer, name) => {
    const entry = named.get(name), value = entry?.severity_pct;
    add(layer, value, entry, `Plot ${name}: ${value == null ? words(entry?.reason ?? "not seen") : namedSeverity(value, series.method)}`);
    shapes.set(name, [...(shapes.get(name) ?? []), layer]);
  };
  for (const [name, rings] of DATA.outlines) addPlot(L.polygon(rings), name);
  const radius = view.spots.length > 500 ? 3.5 : DATA.outlines.length ? 4.5 : 7;
  for (const [lat, lon, value, number, index] of view.spots) {
    const entry = DATA.entries[index], dot = L.circleMarker([lat, lon], { radius });
    if (byPlot && entry?.name != null) addPlot(dot, entry.name);
    else add(dot, value, entry, `${namedSeverity(value, series.method)}${number > 1 ? `, the mean of ${organs(number)}` : ""}`);
  }
  features.forEach(([layer, value]) => layer.setStyle(paint(value)));
  const line = L.polyline(tracks.map(([, places]) => places), { color: TRACK_COLOUR, weight: tracks.length > 20 || shapes.size > 1000 ? 1 : 2, interactive: false });
  // One stray position, or the drive to the field, must not shrink the plots to a speck.
  const layers = features.map(([layer]) => layer), framed = shapes.size ? [...shapes.values()].flat() : layers;
  const bounds = framed.length ? L.featureGroup(framed).getBounds() : line.getBounds();
  drawn?.remove();
  map.invalidateSize().fitBounds(bounds.extend(bounds.getCenter().toBounds(2)), { padding: [28, 28], animate: false });
  drawn = L.layerGroup([...layers, line]).addTo(map);
  layers.slice(DATA.outlines.length).forEach((dot) => dot.bringToFront());
  drawNames();
  fill("legend", el("b", {}, axisName()), LIMITS.map((limit, index) => el("span", {}, swatch(limit), className(index))),
    features.some(([, value]) => value == null) && el("span", {}, swatch(null), "no value"),
    tracks.length > 0 && el("span", {}, el("i", { class: "track" }), "track"));
  const plotDots = [...shapes.values()].some(([part]) => !part.getBounds), otherDots = view.spots.some((spot) => !byPlot || DATA.entries[spot[4]]?.name == null);
  say("map-note", present(["North is up.",
    plotDots && "A plot without an outline is a dot at its mean position.",
    otherDots && `A dot${byPlot ? " outside the plots" : ""} shows the mean of the ${organNames()[1]} seen there.`,
    view.unplaced > 0 && `No position for ${organs(view.unplaced)}.`]).join(" "));
}

function markOnMap() {
  mark?.remove();
  const styles = [["#1c2430", 5], ["#fff", 2]].map(([color, weight]) => ({ color, weight, radius: 10, fill: false, interactive: false }));
  const parts = (shapes.get(chosen?.name) ?? []).flatMap((part) => styles.map((style) =>
    (part.getBounds ? L.polygon(part.getLatLngs(), style) : L.circleMarker(part.getLatLng(), style))));
  mark = parts.length ? L.layerGroup(parts).addTo(map) : null;
}
