// The sites whose apps are listeners of Node's HTTP server.

import { Readable } from "node:stream";
import fastifyCors from "@fastify/cors";
import { getRequestListener } from "@hono/node-server";
import cors from "cors";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit as forFastify, rateLimitHook } from "tickgate/fastify";
import { EXPOSED, ORIGIN } from "./common.js";
import { onHono } from "./web.js";

const CORS = { origin: ORIGIN, exposedHeaders: EXPOSED };
const header = (request, name) => request.headers[name];
const aborted = (status) => Object.assign(new Error("aborted"), { status, statusCode: status });

async function onExpress(name) {
  const { default: express } = await import(name);
  return {
    header,
    respond: (body, status, _, response) => response.status(status).json(body),
    build(site) {
      const app = express().set("env", "test");
      if (site.hasCors) app.use(cors(CORS));
      const route = async (request, response) => {
        const [action, status, body] = await site.handle(request, request.tickgate);
        if (action === "abort") throw aborted(status);
        if (action === "stream") Readable.fromWeb(site.stream()).pipe(response);
        else response.status(status).json(body);
      };
      app.use(forExpress(site.limits, site.options));
      return app.get("/", (request, response, next) => route(request, response).catch(next));
    },
  };
}

async function onFastify(name, isForRoute = false) {
  const { default: fastify } = await import(name);
  return {
    header,
    respond: (body, status, _, reply) => reply.code(status).send(body),
    async build(site) {
      const app = fastify();
      if (site.hasCors) app.register(fastifyCors, CORS);
      if (!isForRoute) app.register(forFastify, { limits: site.limits, ...site.options });
      const hooks = isForRoute ? { preHandler: rateLimitHook(site.limits, site.options) } : {};
      const route = async (request, reply) => {
        const [action, status, body] = await site.handle(request, request.tickgate);
        if (action === "abort") throw aborted(status);
        reply.code(status).send(action === "stream" ? Readable.fromWeb(site.stream()) : body);
      };
      // Fastify 4.0 crashes if a client hangs up on the stream of an async handler.
      app.get("/", hooks, (request, reply) => void route(request, reply).catch((error) => reply.send(error)));
      await app.ready();
      return (request, response) => app.server.emit("request", request, response);
    },
  };
}

async function onHonoForNode(name) {
  const hono = onHono(
    ...(await Promise.all(["", "/cors", "/http-exception"].map((part) => import(name + part)))),
  );
  return { ...hono, build: (site) => getRequestListener(hono.build(site)) };
}

export const FRAMEWORKS = {
  express: onExpress,
  "express-4": onExpress,
  fastify: onFastify,
  "fastify-4": onFastify,
  "fastify-route": () => onFastify("fastify", true),
  hono: onHonoForNode,
  "hono-4.0": onHonoForNode,
};
