// A field for the cost of a request in each unit that has one.

import { $, $$, copyOf } from "./dom.js";

/** Shows a map of texts by unit. `onInput` gets the unit and its new text. */
export function showCostFields(costs, onInput) {
  const inputs = () => $$("#costs input");
  // Replacing a field would take the focus from it.
  if (`${inputs().map(({ name }) => name)}` !== `${[...costs.keys()]}`) {
    $("#cost-fields").replaceChildren(...[...costs.keys()].map((unit) => fieldFor(unit, onInput)));
  }
  for (const input of inputs()) {
    if (input.value !== costs.get(input.name)) input.value = costs.get(input.name);
  }
  $("#costs").hidden = costs.size === 0;
}

function fieldFor(unit, onInput) {
  const field = copyOf("#cost");
  const input = field.querySelector("input");
  input.name = unit;
  input.addEventListener("input", () => onInput(unit, input.value));
  field.append(unit);
  return field;
}
