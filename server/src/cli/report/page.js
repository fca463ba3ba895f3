// Draws the report from the JSON in the page. The user's text enters the document only as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
// Loops below this share of the run are listed only on request.
const COLD = 0.005;
// The most arrows in one dependence graph.
const ARROWS = 12;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "click") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const faint = (...children) => html("p", { class: "faint" }, ...children);
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));
const clip = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const times = (factor) => factor.toFixed(2) + "x";
const percent = (share) => (share === null ? "" : share > 0 && share < 0.01 ? "<1%" : Math.round(share * 100) + "%");
const place = (item) => `${item.file}:${item.line}`;

let chosen = null;
let showCold = false;

function drawTree() {
  const children = new Map();
  for (const loop of data.loops) {
    if (!children.has(loop.parent)) children.set(loop.parent, []);
    children.get(loop.parent).push(loop);
  }
  const profiled = data.loops.some((loop) => loop.share !== null);
  const rows = [];
  const add = (parent, depth) => {
    for (const loop of (children.get(parent) ?? []).sort((a, b) => b.share - a.share)) {
      if (profiled && !showCold && loop.share < COLD) continue;
      rows.push(
        html("button", { class: `loop ${loop.verdict}`, "data-loop": loop.id, title: place(loop), click: () => choose(loop) },
          html("span", { style: `padding-left: ${depth * 14}px` },
            `${loop.function} `, html("span", { class: "faint" }, place(loop))),
          html("span", { class: "verdict" }, (loop.recommended ? "★ " : "") + loop.verdict),
          html("span", { class: "bar" }, html("span", { style: `width: ${loop.share * 100}%` })),
          html("span", {}, percent(loop.share))));
      add(loop.id, depth + 1);
    }
  };
  add(null, 0);
  const hidden = data.loops.length - rows.length;
  const reveal = () => { showCold = true; drawTree(); };
  byId("tree").replaceChildren();
  fill(byId("tree"), {}, [
    rows,
    hidden > 0 && html("p", {}, html("button", { class: "more", click: reveal }, `Show ${count(hidden, "cold loop")}`)),
    faint(prose(profiled ? "Shares are of counted operations. ★ marks a recommended loop."
      : "There is no profile. Run `parlens profile` or `parlens tune` to see the shares.")),
  ]);
  markChosen();
}

function markChosen() {
  for (const row of document.querySelectorAll(".loop")) row.setAttribute("aria-pressed", +row.dataset.loop === chosen?.id);
}

// Shows a file with a note above each loop and fault, and scrolls to `range` if there is one.
function drawSource(name, range) {
  const notes = new Map();
  const note = (line, node) => notes.set(line, [...(notes.get(line) ?? []), node]);
  for (const loop of data.loops.filter((each) => each.file === name)) {
    const facts = [loop.verdict, loop.share && `${percent(loop.share)} of the run`,
      loop.speed_up && `measured ${times(loop.speed_up.factor)}`, loop.recommended && loop.pragma];
    note(loop.line, html("button", { class: `note ${loop.verdict}`, click: () => choose(loop) }, facts.filter(Boolean).join(" · ")));
  }
  for (const fault of data.faults.filter((each) => each.file === name)) {
    note(fault.line, html("div", { class: "note blocked" }, prose(`${fault.code}: ${fault.message}`)));
  }
  const source = byId("source");
  source.replaceChildren();
  data.files.find((file) => file.name === name).lines.forEach((text, at) => {
    const within = range && range.line <= at + 1 && at + 1 <= range.end_line;
    const line = html("div", { class: within ? "line within" : "line", "data-line": at + 1 }, html("code", {}, text));
    fill(source, {}, [notes.get(at + 1) ?? [], line]);
  });
  byId("files").value = name;
  source.scrollTop = (source.querySelector(".within")?.offsetTop ?? 0) - 90;
}

// Each access stands once in the column of its iteration, and each dependence is an arrow across.
function graph(dependences) {
  const [width, box, step, top] = [720, 240, 48, 24];
  const columns = [new Map(), new Map()];
  const row = (side, point) => {
    const key = JSON.stringify(point);
    if (!columns[side].has(key)) columns[side].set(key, { point, rows: [] });
    return columns[side].get(key);
  };
  const arrows = dependences.map((arrow, at) => ({ ...arrow, y: top + at * step + 20, ends: [row(0, arrow.from), row(1, arrow.to)] }));
  for (const arrow of arrows) for (const end of arrow.ends) end.y ??= arrow.y;
  const boxes = columns.flatMap((column, side) => [...column.values()].map(({ point, y }) => {
    const x = side * (width - box - 2) + 1;
    const text = (point.text ?? "").trim();
    return svg("g", {}, svg("title", {}, text),
      svg("rect", { class: "box", x, y: y - 19, width: box, height: 38, rx: 5 }),
      svg("text", { class: "faint", x: x + 8, y: y - 4 }, point.line ? clip(place(point), 34) : "variable"),
      svg("text", { class: "code", x: x + 8, y: y + 12 }, clip(text, 32)));
  }));
  const lines = arrows.map(({ ends: [from, to], y, label, removed }) => {
    const [tone, left, right] = [removed ? "proven" : "blocked", box + 1, width - box - 9];
    const path = `M${left} ${from.y} L${left + 24} ${y} H${right - 24} L${right} ${to.y}`;
    return svg("g", { class: "dependence" }, svg("path", { class: `arrow ${tone}`, d: path }),
      svg("path", { class: `tip ${tone}`, d: `M${right} ${to.y - 4} l8 4 l-8 4z` }),
      label.map((text, at) => svg("text", { x: width / 2, y: y - 6 + at * 21, "text-anchor": "middle" }, clip(text, 32))));
  });
  return svg("svg", { id: "graph", viewBox: `0 0 ${width} ${top + arrows.length * step}`, role: "img", "aria-label": "Dependence graph" },
    svg("text", { class: "faint", x: 1, y: 14 }, "An earlier iteration"),
    svg("text", { class: "faint", x: width - box, y: 14 }, "A later iteration"), boxes, lines);
}

function choose(loop) {
  chosen = loop;
  const more = loop.dependences.length - ARROWS;
  const safe = loop.verdict === "proven" || loop.verdict === "observed";
  const legend = "A solid arrow is a dependence that blocks the loop. A dashed one is removed by the pragma.";
  byId("chosen").hidden = false;
  byId("chosen").replaceChildren();
  fill(byId("chosen"), {}, [
    html("h2", {}, `${place(loop)} in ${loop.function}`),
    html("p", {}, html("span", { class: `verdict ${loop.verdict}` }, loop.verdict), ": ", prose(loop.reason)),
    loop.pragma && html("pre", {}, loop.pragma),
    loop.share !== null && faint(`${percent(loop.share)} of the run · ${count(loop.executions, "execution")} · ${count(loop.iterations, "iteration")}`),
    loop.dependences.length > 0
      ? [graph(loop.dependences.slice(0, ARROWS)), faint(legend, more > 0 && ` ${more} more are not drawn.`)]
      : faint(safe ? "No dependence joins two of its iterations." : "There is no pair of accesses to draw."),
  ]);
  markChosen();
  drawSource(loop.file, loop);
}

function drawScaling() {
  const { predicted, measured, loops } = data.scaling;
  if (predicted.length === 0) return byId("scaling").append(faint("No profiled loop is recommended, so there is nothing to predict."));
  const [width, height, left, bottom] = [480, 250, 38, 36];
  const highest = Math.max(...predicted, ...measured.map((point) => Math.min(point.high, point.factor * 1.5)));
  const tick = highest <= 3 ? 0.5 : Math.ceil(highest / 6);
  const ceiling = Math.ceil((highest * 1.05) / tick) * tick;
  const x = (threads) => left + 14 + ((threads - 1) / (predicted.length - 1)) * (width - left - 30);
  const y = (factor) => 10 + (1 - Math.min(factor, ceiling) / ceiling) * (height - bottom - 10);
  const parts = [];
  for (let factor = 0; factor <= ceiling; factor += tick) {
    parts.push(svg("line", { class: "grid", x1: left, x2: width, y1: y(factor), y2: y(factor) }),
      svg("text", { class: "faint", x: left - 6, y: y(factor) + 4, "text-anchor": "end" }, factor + "x"));
  }
  for (let threads = 1; threads <= predicted.length; threads += Math.ceil(predicted.length / 16)) {
    parts.push(svg("text", { class: "faint", x: x(threads), y: height - 20, "text-anchor": "middle" }, String(threads)));
  }
  parts.push(svg("text", { class: "faint", x: width / 2, y: height - 3, "text-anchor": "middle" }, "threads"),
    svg("polyline", { class: "predicted", points: predicted.map((factor, at) => `${x(at + 1)},${y(factor)}`).join(" ") }));
  for (const { threads, factor, low, high } of measured) {
    const last = threads === predicted.length;
    parts.push(svg("line", { class: "measured", x1: x(threads), x2: x(threads), y1: y(low), y2: y(high) }),
      svg("circle", { class: "measured", cx: x(threads), cy: y(factor), r: 3.5 }),
      svg("text", { x: x(threads) + (last ? -8 : 8), y: y(factor) + 17, "text-anchor": last ? "end" : "start" }, times(factor)));
  }
  byId("scaling").append(
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Speed-up by thread count" }, parts),
    faint(prose(`The dashed line is predicted for ${count(loops, "loop")}. ` + (measured.length > 0
      ? "The points are measured, with 95% confidence intervals." : "Run `parlens tune` to measure it."))));
}

function drawTransactions() {
  if (data.transactions.length === 0) return;
  const row = (each) => {
    const { commits, reads, writes, abort_rate } = each.counts ?? {};
    const counted = each.counts
      ? [commits.toLocaleString("en"), reads.toFixed(1), writes.toFixed(1), (abort_rate * 100).toFixed(1) + "%"]
      : ["–", "–", "–", "–"];
    const sizes = [each.size, each.target].map((size) => size?.toLocaleString("en") ?? "–");
    return html("tr", {}, html("td", {}, html("button", { click: () => drawSource(each.file, each) }, `${each.function} ${place(each)}`)),
      [String(each.end_line - each.line + 1), ...counted, ...sizes].map((text) => html("td", {}, text)));
  };
  const titles = ["Transaction", "Lines", "Commits", "Reads", "Writes", "Aborts", "Size", "Target"];
  byId("transactions").hidden = false;
  byId("transactions").append(
    html("table", {}, html("tr", {}, titles.map((title) => html("th", {}, title))), data.transactions.map(row)),
    faint(prose(data.transactions.some((each) => each.counts)
      ? "Reads and writes are the mean distinct addresses in a commit. Aborts are a share of the attempts. Sizes are instructions. All are from the bundled runtime."
      : "Run `parlens profile`, or pass `--stm-stats`, for sizes and abort rates.")));
}

function start() {
  data.loops.forEach((loop, at) => (loop.id = at));
  const [best] = data.scaling.measured;
  document.title = document.querySelector("h1").textContent = `parlens report: ${data.name}`;
  byId("headline").textContent = [
    best && `Measured ${times(best.factor)} on ${count(best.threads, "thread")}`,
    `${count(data.loops.length, "loop")}, ${data.loops.filter((loop) => loop.recommended).length} recommended`,
    data.transactions.length > 0 && count(data.transactions.length, "transaction"),
  ].filter(Boolean).join(" · ");
  fill(byId("files"), {}, data.files.map((file) => html("option", { value: file.name }, file.name)));
  byId("files").addEventListener("change", (event) => drawSource(event.target.value));
  drawTree();
  drawScaling();
  drawTransactions();
  const [first] = [...data.loops].sort((a, b) => b.recommended - a.recommended || b.share - a.share);
  if (first) choose(first);
  else if (data.files.length > 0) drawSource(data.files[0].name, data.transactions.find((each) => each.file === data.files[0].name));
  else byId("listing").hidden = true;
}

start();
