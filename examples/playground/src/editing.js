// Adding and removing requests with a mouse, a finger or the keyboard.

import { $, $$ } from "./dom.js";
import { SLOTS } from "./traffic.js";

/** On a phone a slot is 4 px wide, so a removal takes the nearest request within this many. */
const REACH_PX = 24;

/** `getTraffic` gives the present traffic, and `add` gets a slot and 1 or -1. */
export function listenForEdits(getTraffic, add) {
  const slider = $("#requests .track");
  let cursor = 0;

  function moveCursor(slot) {
    cursor = Math.min(Math.max(slot, 0), SLOTS - 1);
    slider.ariaValueNow = cursor;
    $("#board").style.setProperty("--cursor", cursor);
  }

  function removeNearest(place, reach) {
    const distance = (slot) => Math.abs(slot + 0.5 - place);
    const [nearest] = getTraffic()
      .flatMap((count, slot) => (count > 0 && distance(slot) <= reach ? [slot] : []))
      .sort((a, b) => distance(a) - distance(b));
    if (nearest === undefined) return;
    moveCursor(nearest);
    add(nearest, -1);
  }

  for (const track of $$(".track")) {
    const slotPx = () => track.getBoundingClientRect().width / SLOTS;
    const placeOf = ({ clientX }) => (clientX - track.getBoundingClientRect().left) / slotPx();
    track.addEventListener("pointermove", (event) => moveCursor(Math.floor(placeOf(event))));
    track.addEventListener("click", (event) => {
      moveCursor(Math.floor(placeOf(event)));
      // The keys then go on from where the click was.
      slider.focus({ preventScroll: true });
      if (event.shiftKey || $("#removes").checked) removeNearest(placeOf(event), REACH_PX / slotPx());
      else add(cursor, 1);
    });
  }

  const keys = {
    ArrowLeft: () => moveCursor(cursor - 1),
    ArrowRight: () => moveCursor(cursor + 1),
    Enter: () => add(cursor, 1),
    Delete: () => add(cursor, -1),
    Backspace: () => add(cursor, -1),
  };
  slider.addEventListener("keydown", (event) => {
    // Alt or Command with an arrow is the browser's Back or Forward.
    if (!Object.hasOwn(keys, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  });

  $("#board").style.setProperty("--slots", SLOTS);
  slider.ariaValueMax = SLOTS - 1;
}
