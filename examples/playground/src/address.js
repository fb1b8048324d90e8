// Keeps the visitor's choice in the address's fragment, which needs no server:
// #limit=30k+tokens/min&cost.tokens=3000&traffic=bursts, or with edited traffic &traffic=0:1,17:2

import { Limiter } from "tickgate";
import { MAX_REQUESTS, patterns, SLOTS, sum } from "./traffic.js";

/** Several times what eight rules and a count for every slot need. */
const MAX_LENGTH = 8000;
const COST = "cost.";

/** Safari throws after 100 changes of address in 30 seconds. This allows at most 90. */
const writes = new Limiter("2/second burst=30", { maxKeys: 1 });
let timer;
/** The fragment that the page last read or wrote. */
let known;

/** Calls `open` now and whenever the address changes, with what it holds and whether it `isDamaged`. */
export function followAddress(open) {
  const read = () => {
    clearTimeout(timer);
    known = location.hash;
    const choice = known.length <= MAX_LENGTH ? decode(new URLSearchParams(known.slice(1))) : undefined;
    open(choice ?? {}, choice === undefined);
  };
  addEventListener("hashchange", read);
  read();
}

/** Replaces the address, so that Back leaves the page instead of undoing each keystroke. */
export function writeAddress(choice) {
  clearTimeout(timer);
  // The visitor has just gone to another address, and its event is on the way.
  if (location.hash !== known) return;
  const { allowed, retryAfterMs } = writes.check();
  if (!allowed) {
    timer = setTimeout(writeAddress, retryAfterMs, choice);
    return;
  }
  try {
    history.replaceState(null, "", `#${encode(choice)}`);
  } catch {
    // A sandboxed frame may not change its address, and the page works without.
  }
  known = location.hash;
}

function encode({ limit, costs, pattern, traffic }) {
  const counts = traffic.flatMap((count, slot) => (count > 0 ? [`${slot}:${count}`] : []));
  const fields = new URLSearchParams([
    ["limit", limit],
    ...[...costs].map(([unit, text]) => [COST + unit, text]),
    ["traffic", pattern ?? (counts.join(",") || "empty")],
  ]);
  // A fragment may hold / : , ; and = as they are, and is easier to read so.
  return `${fields}`.replace(/%(2F|3A|2C|3B|3D)/g, decodeURIComponent);
}

/** Undefined if the traffic is unreadable. The limit and the costs are checked as typed ones are. */
function decode(fields) {
  const costs = [...fields].filter(([name]) => name.startsWith(COST));
  const choice = { costs: new Map(costs.map(([name, text]) => [name.slice(COST.length), text])) };
  // A field of one line would drop the line breaks between rules.
  if (fields.has("limit")) choice.limit = fields.get("limit").replace(/\r?\n/g, "; ");
  const text = fields.get("traffic");
  if (text === null) return choice;
  if (Object.hasOwn(patterns, text)) return { ...choice, pattern: text };

  const traffic = patterns.empty();
  for (const pair of text.split(",")) {
    const [, slot, count] = pair.match(/^(\d+):(\d+)$/)?.map(Number) ?? [];
    if (!(slot < SLOTS)) return undefined;
    traffic[slot] += count;
  }
  return sum(traffic) <= MAX_REQUESTS ? { ...choice, pattern: undefined, traffic } : undefined;
}
