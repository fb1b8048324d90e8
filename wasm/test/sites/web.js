// The sites whose apps are fetch handlers.

import { rateLimit as forFetch } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";
import { EXPOSED, ORIGIN } from "./common.js";

export const onFetch = {
  header: (request, name) => request.headers.get(name),
  respond: (body, status) => Response.json(body, { status }),
  build(site) {
    const route = async (request) => {
      const [action, status, body] = await site.handle(request, request.tickgate);
      if (action === "abort") throw new Response(null, { status });
      return action === "stream" ? new Response(site.stream()) : Response.json(body, { status });
    };
    const limited = forFetch(site.limits, route, site.options);
    return (...given) =>
      limited(...given).catch((error) =>
        error instanceof Response ? error : new Response(null, { status: 500 }),
      );
  },
};

export const onHono = ({ Hono }, { cors }, { HTTPException }) => ({
  header: (context, name) => context.req.header(name),
  respond: (body, status, context) => context.json(body, status),
  build(site) {
    const app = new Hono();
    if (site.hasCors) app.use(cors({ origin: ORIGIN, exposeHeaders: EXPOSED }));
    app.use(forHono(site.limits, site.options));
    return app.get("/", async (context) => {
      const [action, status, body] = await site.handle(context, context.get("tickgate"));
      if (action === "abort") throw new HTTPException(status);
      return action === "stream" ? context.body(site.stream()) : context.json(body, status);
    }).fetch;
  },
});
