// Timelines as SVG. All share one horizontal scale, so that their slots line up.

import { SLOTS } from "./traffic.js";
import { number } from "./words.js";

const SLOT = 10;
const HEIGHT = 76;
const BASELINE = 50;
const WINDOW_TOP = 9;
const HEADROOM = BASELINE - WINDOW_TOP - 1;
const TALLEST_BLOCK = 8;
const SHORTEST_BLOCK = 4;

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function timeline(label, baseline, ...children) {
  // No lines mark the periods: they would pass for a window's edges.
  const line = shape("path", { class: "baseline", d: `M0 ${baseline}h${SLOTS * SLOT}` });
  const frame = { viewBox: `0 0 ${SLOTS * SLOT} ${HEIGHT}`, preserveAspectRatio: "none" };
  return shape("svg", { ...frame, role: "img", "aria-label": label }, line, ...children);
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
    ? [
        shape(
          "g",
          { class: kind, "data-slot": slot },
          shape("title", {}, `${number(count)} ${kind}`),
          ...rects,
        ),
      ]
    : [];
}

export function drawRequests(traffic) {
  const baseline = HEIGHT - 12;
  const unit = Math.min(TALLEST_BLOCK, (baseline - 6) / Math.max(...traffic));
  const stacks = traffic.flatMap((count, slot) => stack("sent", slot, count, baseline, -1, unit));
  return timeline("Requests over time", baseline, ...stacks);
}

/** The height of one request at which every lane fits. Room beyond twice the `capacity` need not. */
export function unitFor(lanes, capacity) {
  const slots = lanes.flatMap((lane) => lane.slots ?? []);
  const most = (field) => Math.max(1, ...slots.map((slot) => slot[field]));
  const above = Math.max(most("admitted"), Math.min(most("room"), 2 * capacity));
  return Math.min(TALLEST_BLOCK, HEADROOM / above, (HEIGHT - BASELINE - 3) / most("denied"));
}

function windowFrame({ from, to }) {
  const [x, width] = [from * SLOT, (to - from) * SLOT];
  return shape("rect", { class: "window", x, y: WINDOW_TOP, width, height: HEIGHT - WINDOW_TOP - 2 });
}

function peakBracket({ from, to }) {
  return shape("path", { class: "peak", d: `M${from * SLOT} 7v-4H${to * SLOT}v4` });
}

export function drawLane({ slots, admitted, denied, peakSpan, windows }, unit) {
  const steps = slots.map(({ room }) => `V${BASELINE - Math.min(room * unit, HEADROOM)}h${SLOT}`).join("");
  return timeline(
    `${admitted} admitted and ${denied} denied`,
    BASELINE,
    shape("path", { class: "room", d: `M0 ${BASELINE}${steps}V${BASELINE}z` }),
    ...windows.map(windowFrame),
    ...(peakSpan ? [peakBracket(peakSpan)] : []),
    ...slots.flatMap((verdicts, slot) => [
      ...stack("admitted", slot, verdicts.admitted, BASELINE, -1, unit),
      ...stack("denied", slot, verdicts.denied, BASELINE, 1, unit),
    ]),
  );
}
