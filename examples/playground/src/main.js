// Holds what the visitor has chosen, and redraws the page when that changes.

import "./style.css";
import { followAddress, writeAddress } from "./address.js";
import * as background from "./background.js";
import { showLanes, showProgress, showRequests } from "./board.js";
import { showCostFields } from "./cost-fields.js";
import { defaultCosts, withCosts } from "./costs.js";
import { $, $$ } from "./dom.js";
import { listenForEdits } from "./editing.js";
import { policyNotes } from "./notes.js";
import { readRules } from "./policy.js";
import { scaleOf } from "./scale.js";
import { simulate } from "./simulate.js";
import { MAX_REQUESTS, patterns, sum } from "./traffic.js";

/** `pattern` is undefined once `traffic` has been edited. `costs` has the text that was given for each unit. */
const FIRST_CHOICE = { limit: "5/second", pattern: "boundary", traffic: patterns.empty(), costs: new Map() };

let choice;
/** The costs in the fields, of which those that `choice` lacks are defaults. */
let shownCosts;

function open(fromAddress, isDamaged) {
  choice = { ...FIRST_CHOICE, ...fromAddress };
  shownCosts = choice.costs;
  redraw({ isNew: true });
  if (isDamaged) $("#error").textContent = "This address is damaged or too large, so the page starts afresh.";
}

function change(changes) {
  choice = { ...choice, ...changes };
  redraw();
  writeAddress({ ...choice, costs: shownCosts });
}

function redraw({ isNew = false } = {}) {
  if ($("#policy").value !== choice.limit) $("#policy").value = choice.limit;
  for (const button of $$("#patterns button")) button.ariaPressed = button.value === choice.pattern;
  let [problem, notes, parsed] = ["", []];
  try {
    parsed = readRules(choice.limit);
    settleCosts(defaultCosts(parsed), isNew);
    notes = draw(withCosts(parsed, shownCosts));
  } catch (error) {
    problem = error.message;
    background.stop();
    showProgress();
  }
  $("#error").textContent = problem;
  $("#notes").textContent = notes.join(" ");
  $("#policy").ariaInvalid = !parsed;
  $("#board").inert = problem !== "";
}

function settleCosts(defaults, isNew) {
  shownCosts = new Map([...defaults].map(([unit, cost]) => [unit, choice.costs.get(unit) ?? `${cost}`]));
  // An address holds default costs too. Those should go on following the limit.
  if (isNew)
    choice.costs = new Map([...shownCosts].filter(([unit, text]) => text !== `${defaults.get(unit)}`));
  showCostFields(shownCosts, (unit, text) => change({ costs: new Map(choice.costs).set(unit, text) }));
}

/** Returns the notes on the policy. The lanes follow when they have been counted. */
function draw(rules) {
  const scale = scaleOf(rules);
  if (choice.pattern) choice.traffic = patterns[choice.pattern](Math.max(scale.rule.capacity, 1));
  showRequests(choice.traffic, scale);
  const steps = simulate(rules, scale, choice.traffic);
  background.start(steps, showProgress, (lanes) => showLanes(lanes, rules, scale));
  return policyNotes(rules, scale);
}

function addRequests(slot, count) {
  const traffic = choice.traffic.with(slot, choice.traffic[slot] + count);
  if (traffic[slot] >= 0 && sum(traffic) <= MAX_REQUESTS) change({ pattern: undefined, traffic });
}

$("#policy").addEventListener("input", ({ target }) => change({ limit: target.value }));
for (const button of $$("#patterns button")) {
  button.addEventListener("click", () => change({ pattern: button.value }));
}
for (const button of $$("#examples button")) {
  const example = { limit: button.value, pattern: button.dataset.pattern };
  button.title = example.limit;
  button.addEventListener("click", () => change({ ...example, costs: new Map() }));
}
listenForEdits(() => choice.traffic, addRequests);
followAddress(open);
