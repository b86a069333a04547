// Draws the figures of analysis/plot/figure_json.h, and makes the tables sortable.
// Names come from users, so they reach the page only as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const chosen = { statistic: data.statistics[0], model: "", slowest: 0, hidden: new Set() };
const WIDTH = 640, HEIGHT = 360, LEFT = 62, RIGHT = 625, TOP = 10, BOTTOM = 315;

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(
    tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const brief = (value, digits = 4) => String(Number(value.toPrecision(digits)));

// Axes

function roundTics(low, high, log) {
  const tics = [];
  if (log && high / low > 6) {
    const multiples = high / low > 300 ? [1] : [1, 2, 5];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
      tics.push(...multiples.map(multiple => multiple * 10 ** power));
  } else {
    const least = (high - low) / 7, power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find(multiple => multiple * power >= least) * power;
    for (let i = Math.ceil(low / step); i * step <= high; i++) tics.push(i * step);
  }
  return tics.filter(value => value >= low && value <= high).map(value => [value, brief(value, 10)]);
}

// An axis that follows the data is fitted to what is shown, so hiding a policy zooms in.
function fit(axis, values, from, to) {
  let { low, high, tics } = axis;
  if (axis.follows && values.length) {
    low = values.reduce((a, b) => Math.min(a, b));
    high = values.reduce((a, b) => Math.max(a, b));
    const room = Math.max((high / low) ** 0.05, 1.1);
    [low, high] = axis.log ? [low / room, high * room] : [0, high * 1.05 || 1];
    tics = roundTics(low, high, axis.log);
  }
  const scale = axis.log ? Math.log : value => value;
  const place = value => from + (to - from) *
    (scale(Math.min(Math.max(value, low), high)) - scale(low)) / (scale(high) - scale(low));
  return { ...axis, tics, place };
}

function drawAxes(svg, x, y) {
  for (const [value, label] of x.tics) {
    add(svg, "path", { d: `M${x.place(value)} ${TOP}V${BOTTOM}`, stroke: "#e4e4e4" });
    add(svg, "text", { x: x.place(value), y: BOTTOM + 16, "text-anchor": "middle" }, label);
  }
  for (const [value, label] of y.tics) {
    add(svg, "path", { d: `M${LEFT} ${y.place(value)}H${RIGHT}`, stroke: "#e4e4e4" });
    add(svg, "text", { x: LEFT - 6, y: y.place(value) + 4, "text-anchor": "end" }, label);
  }
  add(svg, "path", { d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}`, stroke: "#222", fill: "none" });
  add(svg, "text", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 8, "text-anchor": "middle" }, x.label);
  add(svg, "text",
    { transform: `translate(14 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "text-anchor": "middle" }, y.label);
}

// Series

function drawSeries(svg, series, x, y) {
  const group = add(svg, "g", { class: "series", stroke: series.colour, fill: "none" });
  const path = (d, attributes) => add(group, "path", { d, ...attributes });
  const dashes = series.dashed ? "7 4" : "none";
  if (["curve", "line", "guide"].includes(series.mark))
    path("M" + series.points.map(point => `${x(point.x)} ${y(point.y)}`).join("L"),
      { "stroke-width": series.mark === "guide" ? 1 : 2, "stroke-dasharray": dashes });
  for (const { x: px, y: py, dx = 0, dy = 0, overloaded } of series.points) {
    if (series.mark === "boxes") {
      path(`M${x(px - dx)} ${y(py - dy)}H${x(px + dx)}V${y(py + dy)}H${x(px - dx)}Z`,
        { fill: series.colour, stroke: "none" });
    } else if (series.mark === "ticks") {
      path(`M${x(px)} ${y(py) - 3}v6`);
    } else if (series.mark !== "line") {
      if (dx || dy)
        path(`M${x(px - dx)} ${y(py)}H${x(px + dx)}M${x(px)} ${y(py - dy)}V${y(py + dy)}`, { opacity: 0.5 });
      add(group, "circle", { cx: x(px), cy: y(py), r: 3.5, fill: overloaded ? "white" : series.colour });
    }
  }
}

function drawLegend(legend, allSeries) {
  const byLabel = new Map(allSeries.filter(each => each.label).map(each => [each.label, each]));
  for (const [label, series] of byLabel) {
    const entry = add(legend, "span");
    const points = ["boxes", "ticks"].includes(series.mark)
      ? [{ x: 15, y: 6, dx: 11, dy: 4 }] : [{ x: 4, y: 6 }, { x: 26, y: 6 }];
    drawSeries(add(entry, "svg", { width: 30, height: 12 }), { ...series, points }, x => x, y => y);
    entry.append(label);
  }
}

function drawLimit(svg, limit, x, y) {
  const across = limit.axis === "y", at = (across ? y : x).place(limit.ms);
  add(svg, "path", {
    class: "limit", stroke: "#c00", "stroke-width": 1.5, "stroke-dasharray": "2 3",
    d: across ? `M${LEFT} ${at}H${RIGHT}` : `M${at} ${TOP}V${BOTTOM}`,
  });
  add(svg, "text", across ? { x: LEFT + 6, y: at - 5, fill: "#c00" }
    : { x: at - 5, y: BOTTOM - 6, fill: "#c00", "text-anchor": "end" }, limit.name);
}

// Hovering

function reading(axis, value, margin) {
  const tic = axis.follows ? null : axis.tics.find(([at]) => at === value);
  return `${axis.label}: ${tic ? tic[1] : brief(value)}${margin ? " ±" + brief(margin, 2) : ""}`;
}

function describe(series, point, x, y, onlyNote) {
  if (onlyNote) return point.note;
  return [series.label, point.note, reading(x, point.x, point.dx), reading(y, point.y, point.dy),
    point.overloaded && "overloaded"].filter(Boolean).join("\n");
}

// From a place in the picture to a point, or to the edge of a box.
function distance(series, point, x, y, at) {
  const gap = (axis, value, margin, place) => {
    const half = series.mark === "boxes" ? Math.abs(axis.place(value + margin) - axis.place(value)) : 0;
    return Math.max(Math.abs(place - axis.place(value)) - half, 0);
  };
  return Math.hypot(gap(x, point.x, point.dx, at.x), gap(y, point.y, point.dy, at.y));
}

function followPointer(svg, allSeries, x, y) {
  const tip = document.getElementById("tip");
  const onlyNote = allSeries.some(series => series.mark === "boxes");
  svg.onpointerleave = () => { tip.hidden = true; };
  svg.onpointermove = event => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    let nearest = null, least = 25;
    for (const series of allSeries) {
      for (const point of series.points) {
        const gap = distance(series, point, x, y, at);
        if (gap < least) [nearest, least] = [[series, point], gap];
      }
    }
    tip.hidden = !nearest;
    if (!nearest) return;
    tip.textContent = describe(...nearest, x, y, onlyNote);
    tip.style.left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20) + "px";
    tip.style.top = Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4) + "px";
  };
}

// Figures

// A series' label starts with its policy's.
function isHidden(series) {
  const owners = data.policies.filter(({ label }) =>
    series.label === label || series.label.startsWith(label + " ") || series.label.startsWith(label + ", "));
  return owners.length > 0 && owners.every(policy => chosen.hidden.has(policy.spec));
}

// The panel with this title, among the section's figures of this statistic.
function findPanel(section, statistic, title) {
  for (const figure of data.figures) {
    const panel = figure.panels.indexOf(title);
    if (figure.section === section && figure.statistic === statistic && panel >= 0)
      return { ...figure, series: figure.series.filter(each => each.panel === panel && !isHidden(each)) };
  }
  return null;
}

function show(section, figure, limit) {
  const element = document.getElementById(section), svg = element.querySelector("svg");
  element.hidden = !figure;
  if (!figure) return;
  const [x, y] = [["x", LEFT, RIGHT], ["y", BOTTOM, TOP]].map(([name, from, to]) => {
    const values = figure.series.flatMap(series => series.points.map(point => point[name]));
    return fit(figure[name], limit?.axis === name ? [...values, limit.ms] : values, from, to);
  });
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  drawAxes(svg, x, y);
  for (const series of figure.series) drawSeries(svg, series, x.place, y.place);
  if (limit) drawLimit(svg, limit, x, y);
  element.querySelector(".legend")?.remove();
  drawLegend(add(element, "div", { class: "legend" }), figure.series);
  followPointer(svg, figure.series, x, y);
}

const slowest = data.figures.filter(figure => figure.section === "slowest");

// An objective names its own jobs, so it overrides the choice of a model.
function showAll() {
  const { name, limit_ms: ms, model: own, of_latency: ofLatency } = chosen.statistic;
  const model = !ms ? chosen.model : own ?? "";
  const curves = findPanel("curves", name, ms ? "" : model);
  if (curves && ms) curves.y = { ...curves.y, label: name.slice(0, name.lastIndexOf("<")) + " (ms)" };
  const tail = findPanel("tail", null, model);
  show("curves", curves, ms && { axis: "y", ms, name });
  show("tail", tail ?? findPanel("tail", null, ""), tail && ofLatency && { axis: "x", ms, name });
  show("queue", findPanel("queue", null, ""));
  show("slowest", slowest[chosen.slowest]);
  const models = document.getElementById("model");
  if (models) [models.disabled, models.selectedIndex] = [Boolean(ms), data.models.indexOf(model) + 1];
  for (const table of document.querySelectorAll("#summary table"))
    for (const row of table.tBodies[0].rows) row.hidden = chosen.hidden.has(row.cells[1].textContent);
}

// Controls

function addChoice(parent, id, label, names, choose) {
  const select = add(add(parent, "label", {}, label), "select", { id });
  for (const name of names) add(select, "option", {}, name);
  select.onchange = () => { choose(select.selectedIndex); showAll(); };
}

function addControls() {
  const controls = document.getElementById("controls");
  const offered = data.statistics.filter(({ name, limit_ms: ms }) =>
    ms || data.figures.some(figure => figure.statistic === name));
  if (offered.some(statistic => statistic.limit_ms) && offered.every(statistic => statistic.limit_ms))
    offered.push({ name: "no objective" });
  if (offered.length)
    addChoice(controls, "statistic", "Statistic ", offered.map(statistic => statistic.name),
      index => { chosen.statistic = offered[index]; });
  if (data.models.length)
    addChoice(controls, "model", "Jobs ", ["all", ...data.models],
      index => { chosen.model = data.models[index - 1] ?? ""; });
  for (const { spec, label } of data.policies.length > 1 ? data.policies : []) {
    const holder = add(controls, "label"), box = add(holder, "input", { type: "checkbox", checked: "" });
    holder.append(" " + label);
    box.onchange = () => { chosen.hidden[box.checked ? "delete" : "add"](spec); showAll(); };
  }
  addChoice(document.querySelector("#slowest figcaption"), "run", "",
    slowest.map(figure => figure.panels[0]), index => { chosen.slowest = index; });
}

// Tables

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = row => row.cells[heading.cellIndex].textContent;
  const number = row => ({ baseline: 1, inf: Infinity })[text(row)] ?? parseFloat(text(row));
  // Rows with no number stay last, in either direction.
  const rows = [...table.tBodies[0].rows].sort((a, b) =>
    isNaN(number(a)) - isNaN(number(b)) ||
    sign * (number(a) - number(b) || text(a).localeCompare(text(b), "en", { numeric: true })));
  table.tBodies[0].append(...rows);
}

for (const heading of document.querySelectorAll("th")) {
  const name = heading.textContent;
  heading.textContent = "";
  add(heading, "button", {}, name).onclick = () => sortBy(heading.closest("table"), heading);
}
addControls();
document.getElementById("plots").hidden = data.figures.length === 0;
showAll();
