// Runs one long job at a time, in tasks short enough for typing to go on between them.

const TASK_MS = 8;

/** Unlike a timer, a message is not held back for 4 ms. */
const { port1, port2 } = new MessageChannel();
let job;
let isScheduled = false;

/** Drops any earlier job, and steps through a generator. A short one is done before this returns. */
export function start(steps, onProgress, onDone) {
  job = { steps, onProgress, onDone };
  work();
}

export function stop() {
  job = undefined;
}

function work() {
  const { steps, onProgress, onDone } = job;
  const deadline = performance.now() + TASK_MS;
  let step = steps.next();
  while (!step.done && performance.now() < deadline) step = steps.next();
  if (step.done) {
    stop();
    onDone(step.value);
    return;
  }
  onProgress(step.value);
  if (!isScheduled) port2.postMessage(null);
  isScheduled = true;
}

port1.onmessage = () => {
  isScheduled = false;
  if (job) work();
};
