// Puts the requests, the lanes, their axis and their legend on the page.

import { $, $$, copyOf } from "./dom.js";
import { drawLane, drawRequests, unitFor } from "./draw.js";
import { laneNotes, peakLegend, refusal } from "./notes.js";
import { algorithms } from "./simulate.js";
import { sum } from "./traffic.js";
import { number } from "./words.js";

const board = $("#board");

for (const [algorithm, summary] of Object.entries(algorithms)) {
  const row = copyOf("#lane");
  row.id = algorithm;
  row.querySelector("h2").textContent = algorithm;
  row.querySelector(".summary").textContent = summary;
  board.append(row);
}

export function showRequests(traffic, scale) {
  $("#requests .track").replaceChildren(drawRequests(traffic));
  $("#sent").textContent = number(sum(traffic));
  $$("#ticks span").forEach((tick, index) => {
    tick.textContent = scale.labels[index];
  });
  const { peak, over } = peakLegend(scale);
  $(".legend .peak").textContent = peak;
  $(".legend .over").textContent = over;
}

/** Marks the lanes as out of date while a `part` of the requests is counted, or with none as current. */
export function showProgress(part) {
  board.ariaBusy = part !== undefined;
  $("#progress").value = part ?? 0;
}

export function showLanes(lanes, rules, { rule: { capacity } }) {
  const unit = unitFor(lanes, capacity);
  for (const lane of lanes) {
    const row = $(`#${lane.algorithm}`);
    row.querySelector(".track").replaceChildren(lane.error ? refusal(lane) : drawLane(lane, unit));
    row.querySelector(".note").textContent = laneNotes(lane, lanes, rules).join(" ");
    row.classList.toggle("over", lane.peak > capacity);
    for (const cell of row.querySelectorAll("dd")) {
      cell.textContent = lane.error ? "–" : number(lane[cell.dataset.count]);
    }
  }
  showProgress();
}
