import "./style.css";
import { drawLane, drawRequests, unitFor } from "./draw.js";
import { algorithms, scaleOf, simulate, sum } from "./simulate.js";
import { patterns, SLOTS } from "./traffic.js";

const $ = (selector) => document.querySelector(selector);
const number = (value) => value.toLocaleString("en");
const slider = $("#requests .track");
const buttons = document.querySelectorAll("#patterns button");

/** The name of the chosen pattern, or undefined once the traffic has been edited. */
let pattern = "boundary";
let traffic = patterns.empty();
let cursor = 0;

const rows = Object.entries(algorithms).map(([algorithm, summary]) => {
  const row = $("#lane").content.firstElementChild.cloneNode(true);
  row.id = algorithm;
  row.querySelector("h2").textContent = algorithm;
  row.querySelector("p").textContent = summary;
  $("#axis").before(row);
  return row;
});

function update() {
  for (const button of buttons) button.ariaPressed = button.value === pattern;
  let problem = "";
  try {
    const policy = $("#policy").value;
    const scale = scaleOf(policy);
    if (pattern) traffic = patterns[pattern](Math.max(scale.limit, 1));
    show(scale, simulate(policy, scale, traffic));
  } catch (error) {
    problem = error.message;
  }
  $("#error").textContent = problem;
  $("#policy").ariaInvalid = $("#board").inert = problem !== "";
}

function show(scale, lanes) {
  slider.replaceChildren(drawRequests(traffic));
  $("#sent").textContent = number(sum(traffic));
  const unit = unitFor(lanes);
  lanes.forEach((lane, index) => {
    const row = rows[index];
    row.querySelector(".track").replaceChildren(lane.problem ?? drawLane(lane, unit));
    row.classList.toggle("over", lane.peak > scale.limit);
    for (const cell of row.querySelectorAll("dd")) {
      cell.textContent = lane.problem ? "–" : number(lane[cell.dataset.count]);
    }
  });
  const ticks = scale.labels.map((textContent) =>
    Object.assign(document.createElement("span"), { textContent }),
  );
  $("#ticks").replaceChildren(...ticks);
}

function moveCursor(slot) {
  cursor = Math.min(Math.max(slot, 0), SLOTS - 1);
  slider.ariaValueNow = cursor;
  $("#board").style.setProperty("--cursor", cursor);
}

function addAtCursor(requests) {
  pattern = undefined;
  traffic[cursor] = Math.max(traffic[cursor] + requests, 0);
  update();
}

for (const track of document.querySelectorAll(".track")) {
  const follow = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    moveCursor(Math.floor(((clientX - left) / width) * SLOTS));
  };
  track.addEventListener("pointermove", follow);
  track.addEventListener("click", (event) => {
    follow(event);
    addAtCursor(event.shiftKey ? -1 : 1);
  });
}

const keys = {
  ArrowLeft: () => moveCursor(cursor - 1),
  ArrowRight: () => moveCursor(cursor + 1),
  Enter: () => addAtCursor(1),
  Delete: () => addAtCursor(-1),
  Backspace: () => addAtCursor(-1),
};
slider.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});

for (const button of buttons) {
  button.addEventListener("click", () => {
    pattern = button.value;
    update();
  });
}

$("#policy").addEventListener("input", update);
$("#board").style.setProperty("--slots", SLOTS);
slider.ariaValueMax = SLOTS - 1;
update();
