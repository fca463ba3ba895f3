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
const inEditor = () => typeof acquireVsCodeApi === "function";
const command = (name) => `\`parlens ${name}\``;
// In an editor's panel, a command goes by its name there.
const reworded = (text) => (inEditor() ? text.replace(/`parlens ([pt])(rofile|une)`/g, (_, first, rest) => first.toUpperCase() + rest) : text);
const prose = (text) => reworded(text).split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));
const clip = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const times = (factor) => factor.toFixed(2) + "x";
const percent = (share) => (share === null ? "" : share > 0 && share < 0.01 ? "<1%" : Math.round(share * 100) + "%");
const place = (item) => `${item.file}:${item.line}`;
const outcome = (move) => `${move.title}: ${move.fate === "kept" ? "kept" : "not kept"}, ${move.outcome}`;

let chosen = null;
let showCold = false;

const tone = (loop) => (loop.stale ? "unknown" : loop.verdict.replace("in parallel code", "parallel").replace("rewritable", "observed"));
const isOffered = (loop) => loop.pragma && !loop.timing?.adverse;

function drawTree() {
  const children = new Map();
  for (const loop of data.loops) {
    if (!children.has(loop.parent)) children.set(loop.parent, []);
    children.get(loop.parent).push(loop);
  }
  const profiled = data.programs.length > 0 || data.loops.some((loop) => loop.share !== null || loop.stale);
  const below = (loop) => children.get(loop.id) ?? [];
  // What a stale loop costs is not known, so it and the loops around it are never hidden.
  const isShown = (loop) => !profiled || showCold || loop.stale || loop.share >= COLD || below(loop).some(isShown);
  const rows = [];
  const add = (loops, depth) => {
    for (const loop of loops.filter(isShown).sort((a, b) => b.stale - a.stale || b.share - a.share)) {
      rows.push(
        html("button", { class: `loop ${tone(loop)}`, "data-loop": loop.id, title: place(loop), click: () => choose(loop) },
          html("span", { style: `padding-left: ${Math.min(depth, 8) * 14}px` },
            `${loop.function} `, html("span", { class: "faint" }, place(loop))),
          html("span", { class: "verdict" }, (loop.recommended ? "★ " : "") + loop.verdict),
          html("span", { class: "bar" }, html("span", { style: `width: ${loop.share * 100}%` })),
          html("span", {}, loop.stale ? "stale" : percent(loop.share))));
      add(below(loop), depth + 1);
    }
  };
  add(children.get(null) ?? [], 0);
  const shown = new Set(rows.map((row) => +row.dataset.loop));
  const hidden = data.loops.filter((loop) => !shown.has(loop.id));
  const cold = hidden.filter((loop) => loop.share !== null).length;
  const kinds = [cold > 0 && count(cold, "cold loop"), hidden.length > cold && count(hidden.length - cold, "unmeasured loop")];
  const reveal = () => {
    showCold = true;
    drawTree();
    document.querySelector(`[data-loop="${hidden[0].id}"]`)?.focus();
  };
  byId("tree").replaceChildren(...rows);
  byId("legend").replaceChildren();
  fill(byId("legend"), {}, [
    hidden.length > 0 && html("p", {}, html("button", { class: "more", click: reveal }, `Show ${kinds.filter(Boolean).join(" and ")}`)),
    faint(prose(data.loops.length === 0 ? "These files have no loop."
      : profiled ? "Shares are of counted operations. ★ marks a recommended loop. The arrow keys move through the list."
      : `There is no profile. Run ${command("profile")} or ${command("tune")} to see the shares.`)),
    data.loops.some((loop) => loop.stale) && faint(prose(`A stale loop has changed since it was profiled. Run ${command("profile")} again.`)),
  ]);
  markChosen();
}

// The list is one stop for the Tab key: at the chosen loop, or else at the first.
function markChosen() {
  const rows = [...document.querySelectorAll(".loop")];
  const stop = rows.find((row) => +row.dataset.loop === chosen?.id) ?? rows[0];
  for (const row of rows) fill(row, { "aria-pressed": +row.dataset.loop === chosen?.id, tabindex: row === stop ? 0 : -1 }, []);
}

function moveInTree(event) {
  const rows = [...document.querySelectorAll(".loop")];
  const at = rows.indexOf(document.activeElement);
  const next = rows[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}

// Shows a file with a note above each loop and fault, and scrolls to `range` if there is one.
function drawSource(name, range) {
  const notes = new Map();
  const note = (line, node) => notes.set(line, [...(notes.get(line) ?? []), node]);
  for (const loop of data.loops.filter((each) => each.file === name)) {
    const pragma = loop.recommended && loop.pragma;
    const timed = loop.timing && (pragma === loop.timing.pragma || !loop.pragma ? "" : `${loop.timing.pragma}: `) + loop.timing.outcome;
    const facts = [loop.verdict, loop.share && `${percent(loop.share)} of the run`, pragma, timed];
    note(loop.line, html("button", { class: `note ${tone(loop)}`, tabindex: -1, click: () => choose(loop) }, prose(facts.filter(Boolean).join(" · "))));
  }
  for (const move of data.moves.filter((each) => each.file === name && each.line)) {
    note(move.line, html("div", { class: `note ${move.fate === "kept" ? "proven" : "unknown"}` }, prose(outcome(move))));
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
    html("p", {}, html("span", { class: `verdict ${tone(loop)}` }, loop.verdict), ": ", prose(loop.reason)),
    isOffered(loop) && [faint(loop.recommended ? "Recommended:" : "Safe, but not recommended:"), html("pre", {}, loop.pragma)],
    loop.rewrite && faint(prose(`${loop.recommended ? "Recommended" : "A rewrite removes this"}: ${loop.rewrite}.`)),
    loop.timing?.adverse && html("p", { class: "verdict blocked" }, "Its pragma is not recommended."),
    loop.share !== null && faint(`${percent(loop.share)} of the run · ${count(loop.executions, "execution")} · ${count(loop.iterations, "iteration")}`),
    loop.dependences.length > 0
      ? [html("div", { class: "wide", tabindex: 0, role: "group", "aria-label": "Dependences" }, graph(loop.dependences.slice(0, ARROWS))),
        faint(legend, more > 0 && ` ${more} more are not drawn.`)]
      : faint(safe ? "No dependence joins two of its iterations." : "There is no pair of accesses to draw."),
  ]);
  markChosen();
  drawSource(loop.file, loop);
}

function drawScaling() {
  const { predicted, measured, loops, files } = data.scaling;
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
    faint(prose(`The dashed line is predicted for ${count(loops, "loop")} of ${clip(files.join(", "), 80)}. ` + (measured.length > 0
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
    return html("tr", {}, html("td", {}, html("button", { click: () => { drawSource(each.file, each); byId("source").focus(); } }, `${each.function} ${place(each)}`)),
      [String(each.end_line - each.line + 1), ...counted, ...sizes].map((text) => html("td", {}, text)));
  };
  const titles = ["Transaction", "Lines", "Commits", "Reads", "Writes", "Aborts", "Size", "Target"];
  byId("transactions").hidden = false;
  byId("transactions").append(
    html("div", { class: "wide" },
      html("table", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title))), data.transactions.map(row))),
    ...data.moves.map((move) => html("p", { class: "move" },
      prose(`${move.line ? place(move) : `In ${move.function}, before it last changed`}: ${outcome(move)}.`))),
    faint(prose(data.transactions.some((each) => each.counts)
      ? "Reads and writes are the mean distinct addresses in a commit. Aborts are a share of the attempts. Sizes are instructions. All are from the bundled runtime."
      : "Run `parlens profile`, or pass `--stm-stats`, for sizes and abort rates.")));
}

function start() {
  data.loops.forEach((loop, at) => (loop.id = at));
  const [best] = data.scaling.measured;
  document.title = document.querySelector("h1").textContent = `parlens report: ${data.name}`;
  fill(byId("outlook"), {}, [data.outlook && html("p", {}, prose(data.outlook))]);
  fill(byId("programs"), {}, data.programs.map((program) => faint("Profiled: ", html("code", {}, program))));
  byId("tree").addEventListener("keydown", moveInTree);
  byId("headline").textContent = [
    best && `Measured ${times(best.factor)} on ${count(best.threads, "thread")} with the edits to ${clip(data.scaling.files.join(", "), 60)}`,
    `${count(data.loops.length, "loop")}, ${data.loops.filter((loop) => loop.recommended).length} recommended`,
    data.transactions.length > 0 && count(data.transactions.length, "transaction"),
  ].filter(Boolean).join(" · ");
  fill(byId("files"), {}, data.files.map((file) => html("option", { value: file.name }, file.name)));
  byId("files").addEventListener("change", (event) => drawSource(event.target.value));
  drawTree();
  drawScaling();
  drawTransactions();
  const [first] = [...data.loops].sort((a, b) => b.first - a.first || b.recommended - a.recommended || b.share - a.share);
  if (first) choose(first);
  else if (data.files.length > 0) drawSource(data.files[0].name, data.transactions.find((each) => each.file === data.files[0].name));
  else byId("listing").hidden = true;
}

start();
