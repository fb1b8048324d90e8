import { Limiter } from "tickgate";
import { rateLimit } from "tickgate/fetch";

// These counts are in the memory of one isolate. See README.md.
const perClient = new Limiter("10/minute", { maxKeys: 50_000 });

const pathOf = (request) => new URL(request.url).pathname;

function handle(request) {
  if (pathOf(request) === "/health") return new Response("ok\n");
  return Response.json({ hello: pathOf(request) });
}

export default {
  fetch: rateLimit(
    [
      { limiter: perClient, name: "client" },
      { limiter: "1000/second", name: "isolate", key: "" },
    ],
    handle,
    {
      cost: (request) => (request.method === "POST" ? 5 : 1),
      exempt: (request) => pathOf(request) === "/health",
    },
  ),
};
