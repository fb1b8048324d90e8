import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { Limiter } from "tickgate";
import { spell } from "./support/player.js";

const POLICY =
  "9/s; 7/s leaky_bucket; 30/10s fixed_window; 25/7s sliding_window; 20/5s sliding_log; 22/6s sliding_counter";
const KEYS = ["alice", 7, "é😀", "\ud800", "\ud801", "long".repeat(99), ""];

const PROGRAM = `
import json, sys
from tickgate import Limiter
policy, snapshot, calls = json.load(sys.stdin)
limiter = Limiter(policy, snapshot=snapshot and bytes.fromhex(snapshot))
def spell(d):
    wait = d.delay_ns if d.allowed else d.retry_after_ns
    return f"{'yes' if d.allowed else 'no'} {d.remaining} {wait} {d.reset_after_ns}"
answers = [spell(limiter.check(key, cost, now_ns=now)) for key, cost, now in calls]
json.dump([answers, limiter.snapshot().hex()], sys.stdout)`;

function inPython(snapshot, calls) {
  const input = JSON.stringify([POLICY, snapshot, calls]);
  return JSON.parse(execFileSync(process.env.PYTHON, ["-I", "-X", "utf8", "-c", PROGRAM], { input }));
}

function inJavaScript(snapshot, calls) {
  const limiter = new Limiter(POLICY, { snapshot: snapshot ? Buffer.from(snapshot, "hex") : undefined });
  const answers = calls.map(([key, cost, now]) => spell(limiter.check(key, { cost, nowNs: BigInt(now) })));
  return [answers, Buffer.from(limiter.snapshot()).toString("hex")];
}

test("a snapshot from Python continues in JavaScript, and back", () => {
  const calls = Array.from({ length: 900 }, (_, index) => [
    KEYS[index % 7],
    1 + (index % 3),
    index * 13_000_007,
  ]);
  const [first, fromPython] = inPython(null, calls.slice(0, 300));
  const [second, fromJavaScript] = inJavaScript(fromPython, calls.slice(300, 600));
  const [third] = inPython(fromJavaScript, calls.slice(600));
  assert.deepEqual([...first, ...second, ...third], inJavaScript(null, calls)[0]);
  assert.notDeepEqual(second, inJavaScript(null, calls.slice(300, 600))[0]);
});
