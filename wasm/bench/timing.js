export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** Milliseconds, the garbage collector's threads included. */
export function processorTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function shuffled(count) {
  const order = [];
  for (let next = 0; next < count; next++) order.splice(Math.floor(Math.random() * (next + 1)), 0, next);
  return order;
}

/**
 * Gives each run's milliseconds in each round. They take turns in no fixed order, so that noise and the
 * collection of each other's garbage fall on all alike.
 */
export async function interleave(runs, { rounds = 9, warmUps = 2, clock = () => performance.now() } = {}) {
  const times = runs.map(() => []);
  for (let round = -warmUps; round < rounds; round++) {
    for (const index of shuffled(runs.length)) {
      const start = clock();
      await runs[index]();
      if (round >= 0) times[index].push(clock() - start);
    }
  }
  return times;
}
