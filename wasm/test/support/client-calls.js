// What client-runtimes.test.js runs on each runtime.

import { Limiter } from "tickgate";
import { limitFetch } from "tickgate/fetch";

const limiter = new Limiter("100/day fixed_window");
const send = limitFetch(limiter, { key: "api", concurrency: 1 });
const withNoPolicy = limitFetch();

export async function calls(api) {
  const retried = await (await send(`${api}/once`, { method: "POST", body: "a" })).text();
  const moved = await send(`${api}/moved`, { method: "POST", body: "b" });
  const redirected = `${await moved.text()} ${moved.redirected} ${new URL(moved.url).pathname}`;
  const stream = await send(`${api}/endless`);
  const behindAStream = await send(`${api}/echo`, { signal: AbortSignal.timeout(50) }).catch(
    (error) => error.name,
  );
  await stream.body.cancel();
  const afterIt = (await send(`${api}/echo`)).status;
  return { retried, redirected, behindAStream, afterIt, charged: limiter.status("api")[0].used };
}

export const paced = async (api) => (await withNoPolicy(`${api}/paced`)).status;
