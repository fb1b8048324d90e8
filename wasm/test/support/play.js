// `node play.js node|workerd SCRIPT` prints the answers to a conformance script.

import { readFileSync } from "node:fs";
import { play } from "./player.js";
import { startWorker } from "./workerd.js";

const [runtime, path] = process.argv.slice(2);
const script = readFileSync(path, "utf8");

if (runtime === "node") {
  process.stdout.write(play(script));
} else {
  const worker = await startWorker(`${import.meta.dirname}/player-worker.js`);
  try {
    process.stdout.write(await (await worker.fetch("/", { method: "POST", body: script })).text());
  } finally {
    await worker.stop();
  }
}
