import { ConcurrencyLimiter, Limiter } from "tickgate";

const limiter = new Limiter("1/day");
const [arrived, admitted] = [[], []];

// Enough calls at module scope to reach the seeding of the hash, which has to wait.
for (let key = 0; key < 100; key++) limiter.block(key, { durationMs: 1 });

const paced = new Limiter("50/s leaky_bucket");

const pool = new ConcurrencyLimiter(2, { queue: 100 });

const ROUTES = {
  slots: () => pool.status(),
  work: () => pool.run(() => scheduler.wait(2).then(() => pool.status().inFlight)),
  // The request ends with two slots taken, and a waiter in the queue.
  abandon() {
    for (let call = 0; call < 3; call++) pool.acquire();
  },
  state: () => ({ arrived, admitted }),
  take: () => limiter.allow(),
  free: () => limiter.reset(),
  pace: async () => `${(await paced.acquire()).decision.atNs}`,
  async wait(name, timeoutMs) {
    arrived.push(name);
    await limiter.acquire("", { timeoutMs: timeoutMs && Number(timeoutMs) });
    admitted.push(name);
    // Shows that the waiter woke in its own request.
    await scheduler.wait(1);
    return name;
  },
  // The request ends while its waiter is in the line.
  vanish(name) {
    ROUTES.wait(name);
  },
};

export default {
  async fetch(request) {
    const [, route, ...rest] = new URL(request.url).pathname.split("/");
    try {
      return Response.json((await ROUTES[route](...rest)) ?? null);
    } catch (error) {
      return Response.json(error.name);
    }
  },
};
