"use strict";
// Only the rows in view are drawn, so a long search stays quick. Text is only ever set as text.

const FIRST_ROWS = 10;
const MORE_ROWS = 50;
const LARGEST_FIRST = new Set([2, 3, 4]);

const byId = (id) => document.getElementById(id);
const { layers, briefs, trials } = JSON.parse(byId("leaderboard-data").textContent);
const headings = [...document.querySelectorAll("#trials th:has(button)")];
const view = { column: 0, descending: false, rows: FIRST_ROWS };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function architecture(trial) {
  return trial.design ?? (trial.layers.map(([layer]) => layers[layer]).join(" > ") || "empty");
}

function isWanted(trial, words, subset) {
  if (subset && !(subset === "front" ? trial.front : trial.status === subset)) return false;
  const name = architecture(trial).toLowerCase();
  return words.every((word) => (/^\d+$/.test(word) ? trial.cells[1] === word : name.includes(word)));
}

function compare(a, b) {
  const [x, y] = [a.values[view.column], b.values[view.column]];
  if (x === null || y === null) return (x === null) - (y === null);
  return view.descending ? y - x : x - y;
}

function detailRow(trial) {
  const line = (className, ...cells) =>
    element("div", `block ${className}`, ...cells.map((cell) => element("span", "", cell)));
  const content = element("div", "layers");
  if (trial.design) content.append(element("p", "note", element("code", "", trial.design)));
  if (trial.layers.length) {
    content.append(line("legend", trial.design ? "Change" : "Layer", "First score", "Added"));
    for (const [layer, score, gain] of trial.layers) {
      content.append(line("chosen", layers[layer], score, gain));
    }
  } else {
    content.append(element("p", "muted", "The baseline: a network with no chosen layers."));
  }
  if (trial.error) content.append(element("p", "error", `A training ended early: ${trial.error}`));
  const cell = element("td", "words", content);
  cell.colSpan = headings.length + 1;
  return element("tr", "detail", cell);
}

function chip(brief) {
  const [kind, values = ""] = brief.split(/[()]/);
  return element("span", "chip", kind, " ", element("small", "", values.replaceAll(",", "·")));
}

function trialRow(trial) {
  const chips = trial.layers.slice(trial.widths ? -1 : 0).map(([layer]) => chip(briefs[layer]));
  if (trial.widths) chips.push(element("small", "", trial.widths));
  const opener = element("button", "opener", ...(chips.length ? chips : ["empty"]));
  opener.title = opener.ariaLabel = architecture(trial);
  opener.ariaExpanded = "false";
  const tags = ["best", "finalist", "front"].filter((tag) => trial[tag]);
  opener.append(...tags.map((tag) => element("span", `tag ${tag}`, tag)));
  const cells = trial.cells.map((cell) => element("td", "", cell));
  cells.forEach((cell, column) => (cell.dataset.title = headings[column].textContent));
  const row = element("tr", `trial ${trial.status}`, ...cells, element("td", "words", opener));
  row.addEventListener("click", () => {
    const wasOpen = opener.ariaExpanded === "true";
    opener.ariaExpanded = String(!wasOpen);
    if (wasOpen) row.nextElementSibling.remove();
    else row.after(detailRow(trial));
  });
  return row;
}

function draw() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = trials.filter((trial) => isWanted(trial, words, byId("subset").value)).sort(compare);
  const shown = wanted.slice(0, view.rows);
  byId("trials").tBodies[0].replaceChildren(...shown.map(trialRow));
  byId("shown").textContent = `${shown.length} of ${wanted.length.toLocaleString("en")} rows`;
  byId("more").hidden = shown.length === wanted.length;
  const order = view.descending ? "descending" : "ascending";
  headings.forEach((heading, column) => (heading.ariaSort = column === view.column ? order : null));
}

headings.forEach((heading, column) =>
  heading.addEventListener("click", () => {
    view.descending = column === view.column ? !view.descending : LARGEST_FIRST.has(column);
    view.column = column;
    draw();
  }),
);
byId("filter").addEventListener("input", draw);
byId("subset").addEventListener("change", draw);
byId("more").addEventListener("click", () => {
  view.rows += MORE_ROWS;
  draw();
});
draw();
