// `node middleware.js STACK` prints the microseconds of a request with no middleware, and then what tickgate
// and the peer add. Each stack needs a process of its own, as Hono's adapter for Node replaces `Response`.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { Duplex } from "node:stream";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { rateLimit as expressPeer } from "express-rate-limit";
import { Hono } from "hono";
import { rateLimiter as honoPeer } from "hono-rate-limiter";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit as forHono } from "tickgate/hono";
import { interleave, mean, processorTime } from "./timing.js";

const WINDOW_MS = 3_600_000;
const ADDRESSES = Array.from({ length: 200 }, (_, index) => `203.0.113.${index}`);

/** Gives a function for each client, which makes a request and gives its status. */
function throughFetch(app) {
  return ADDRESSES.map((remoteAddress) => {
    const [request, bindings] = [
      new Request("http://localhost/"),
      { incoming: { socket: { remoteAddress } } },
    ];
    return async () => (await app.fetch(request, bindings)).status;
  });
}

/** The same, through Node's HTTP server. Its sockets are in memory, as the kernel would only add noise. */
function throughNode(listener) {
  const server = createServer(listener).on("request", ({ socket }, response) =>
    response.on("close", socket.finish),
  );
  const request = Buffer.from("GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n");
  return ADDRESSES.map((remoteAddress) => {
    let [reply, answer] = ["", undefined];
    const write = (chunk, _, done) => {
      reply += chunk;
      done();
    };
    const socket = Object.assign(new Duplex({ read() {}, write, decodeStrings: false }), { remoteAddress });
    socket.finish = () => answer(Number(reply.slice(9, 12)));
    server.emit("connection", socket);
    return () =>
      new Promise((resolve) => {
        [reply, answer] = ["", resolve];
        socket.push(request);
      });
  });
}

function hono(middleware) {
  const app = new Hono();
  for (const each of middleware) app.use(each);
  return app.get("/", (context) => context.text("hello"));
}

// The peer has no default key, so it gets the quickest way to the same one.
const keyGenerator = (context) => context.env.incoming.socket.remoteAddress;
const HONO = { ours: forHono, peer: (options) => honoPeer({ ...options, keyGenerator }) };

const STACKS = {
  hono: { ...HONO, rounds: 400, serve: (middleware) => throughFetch(hono(middleware)) },
  "hono-node": {
    ...HONO,
    rounds: 400,
    serve: (middleware) => throughNode(getRequestListener(hono(middleware).fetch)),
  },
  express: {
    rounds: 100,
    ours: forExpress,
    peer: expressPeer,
    serve: (middleware) =>
      throughNode(express().use([...middleware, (_, response) => response.send("hello")])),
  },
};

async function contender(clients, status) {
  // This uses up a limit of one.
  for (const request of clients) await request();
  return async () => {
    for (const request of clients) assert.equal(await request(), status);
  };
}

const { ours, peer, serve, rounds } = STACKS[process.argv[2]];
const runs = [await contender(serve([]), 200)];
for (const [limit, status] of [
  [10_000_000, 200],
  [1, 429],
]) {
  for (const middleware of [ours(`${limit}/hour`), peer({ limit, windowMs: WINDOW_MS })])
    runs.push(await contender(serve([middleware]), status));
}
const [bare, ...others] = await interleave(runs, { rounds, warmUps: rounds >> 2, clock: processorTime });
const added = others.map((times) => times.map((ms, round) => ms - bare[round]));
console.log(JSON.stringify([bare, ...added].map((times) => (mean(times) * 1000) / ADDRESSES.length)));
process.exit();
