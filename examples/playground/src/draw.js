// Timelines as SVG. All share one horizontal scale, so that their slots line up.

import { PERIODS, SLOTS, SLOTS_PER_PERIOD } from "./traffic.js";

const SLOT = 10;
const HEIGHT = 76;
const BASELINE = 48;
const TALLEST_BLOCK = 8;
const SHORTEST_BLOCK = 4;

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function timeline(label, baseline, ...children) {
  const periods = Array.from(
    { length: PERIODS + 1 },
    (_, n) => `M${n * SLOTS_PER_PERIOD * SLOT} 0v${HEIGHT}`,
  );
  const grid = shape("path", { class: "grid", d: `M0 ${baseline}h${SLOTS * SLOT}${periods.join("")}` });
  const frame = { viewBox: `0 0 ${SLOTS * SLOT} ${HEIGHT}`, preserveAspectRatio: "none" };
  return shape("svg", { ...frame, role: "img", "aria-label": label }, grid, ...children);
}

/** `count` requests up (-1) or down (1) from the baseline: a block each, or one bar if blocks would be too thin. */
function stack(kind, slot, count, baseline, direction, unit) {
  const [blocks, size, gap] =
    unit >= SHORTEST_BLOCK ? [count, unit, 1] : [Math.min(count, 1), count * unit, 0];
  const height = Math.max(size - gap, 1);
  const rects = Array.from({ length: blocks }, (_, index) => {
    const y = baseline + direction * (1 + index * size) - (direction < 0 ? height : 0);
    return shape("rect", { x: slot * SLOT + 1, y, width: SLOT - 2, height, rx: 1.5 });
  });
  return count
    ? [shape("g", { class: kind, "data-slot": slot }, shape("title", {}, `${count} ${kind}`), ...rects)]
    : [];
}

export function drawRequests(traffic) {
  const baseline = HEIGHT - 12;
  const unit = Math.min(TALLEST_BLOCK, (baseline - 6) / Math.max(...traffic));
  const stacks = traffic.flatMap((count, slot) => stack("sent", slot, count, baseline, -1, unit));
  return timeline("Requests over time", baseline, ...stacks);
}

/** The height of one request at which every lane fits. */
export function unitFor(lanes) {
  const slots = lanes.flatMap((lane) => lane.slots ?? []);
  const most = (field) => Math.max(1, ...slots.map((slot) => slot[field]));
  return Math.min(TALLEST_BLOCK, (BASELINE - 6) / most("room"), (HEIGHT - BASELINE - 3) / most("denied"));
}

export function drawLane({ slots, admitted, denied, peak, peakSlot }, unit) {
  const steps = slots.map(({ room }) => `V${BASELINE - room * unit}h${SLOT}`).join("");
  const span = Math.min(SLOTS_PER_PERIOD, SLOTS - peakSlot) * SLOT;
  return timeline(
    `${admitted} admitted and ${denied} denied`,
    BASELINE,
    shape("path", { class: "room", d: `M0 ${BASELINE}${steps}V${BASELINE}z` }),
    shape("path", { class: "peak", d: peak ? `M${peakSlot * SLOT} 8v-4h${span}v4` : "" }),
    ...slots.flatMap((verdicts, slot) => [
      ...stack("admitted", slot, verdicts.admitted, BASELINE, -1, unit),
      ...stack("denied", slot, verdicts.denied, BASELINE, 1, unit),
    ]),
  );
}
