// Clients of the servers that python/tests/shared/servers.py has started, and a proxy for them.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { Cluster, Redis } from "ioredis";
import { createClient, createCluster } from "redis";

const host = "127.0.0.1";

/** Keys with a scope and without have formats and scripts of their own, so most tests run on both. */
export const SCOPES = [undefined, "api"];

export const scoped = (scope) => (scope ? "with a scope" : "without a scope");

export const readFixture = (name) =>
  JSON.parse(readFileSync(new URL(`../../../core/tests/fixtures/${name}.json`, import.meta.url)));

export function portOf(kind) {
  const port = process.env[`TICKGATE_${kind.toUpperCase()}_PORT`];
  if (!port) throw new Error(`no ${kind} server was started; run cargo xtask test shared`);
  return Number(port);
}

/** Each gives a connected client, and a function that closes it. */
export const LIBRARIES = {
  async "node-redis"(port, isCluster) {
    const options = { socket: { host, port } };
    const client = isCluster ? createCluster({ rootNodes: [options] }) : createClient(options);
    await client.on("error", () => {}).connect();
    return [client, () => client.destroy()];
  },
  async ioredis(port, isCluster) {
    const client = isCluster ? new Cluster([{ host, port }]) : new Redis({ host, port });
    await once(client, "ready");
    return [client.on("error", () => {}), () => client.disconnect()];
  },
};

/**
 * Stands in front of a server. `lose(request, reply)` says whether to hang up instead of replying.
 * `pause` holds all traffic and `stop` hangs up on everyone; each returns what ends that.
 */
export async function startProxy(target) {
  const sockets = new Set();
  let [held, isStopped, request] = [undefined, false, ""];
  const relay = (from, to, isReply) => {
    sockets.add(from);
    from.on("error", () => {}).on("close", () => sockets.delete(from) && to.destroy());
    from.on("data", (data) => {
      if (!isReply) request = `${data}`;
      if (isReply && proxy.lose(request, `${data}`)) from.destroy();
      else if (held) held.push(() => to.write(data));
      else to.write(data);
    });
  };
  const server = createServer((near) => {
    if (isStopped) return near.destroy();
    const far = connect(target, host);
    relay(near, far, false);
    relay(far, near, true);
  });
  await once(server.listen(0, host), "listening");
  const proxy = {
    port: server.address().port,
    lose: () => false,
    pause() {
      held = [];
      return () => {
        for (const write of held) write();
        held = undefined;
      };
    },
    stop() {
      isStopped = true;
      for (const socket of sockets) socket.destroy();
      return () => {
        isStopped = false;
      };
    },
    close() {
      proxy.stop();
      server.close();
    },
  };
  return proxy;
}

export async function until(condition) {
  const deadline = performance.now() + 60_000;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}
