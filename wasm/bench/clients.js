// Runs jobs through one JavaScript client for python/benches/clients: CLIENT PACER URL JOBS [RATE].

import { once } from "node:events";
import Anthropic from "@anthropic-ai/sdk";
import Bottleneck from "bottleneck";
import OpenAI from "openai";
import { limitFetch } from "tickgate/fetch";

const [client, pacer, baseURL, jobs, rate] = process.argv.slice(2);
const body = { model: "any", messages: [{ role: "user", content: "Hi" }], max_tokens: 1000 };
const send = pacer === "tickgate" ? limitFetch(rate && `${rate}/s`) : fetch;
const options = { apiKey: "none", baseURL, fetch: send };
const [openai, anthropic] = [new OpenAI(options), new Anthropic(options)];

const call = {
  openai: () => openai.chat.completions.create(body),
  anthropic: () => anthropic.messages.create(body),
  fetch: async () => (await send(baseURL, { method: "POST", body: JSON.stringify(body) })).text(),
}[client];
const job = pacer === "bottleneck" ? new Bottleneck({ minTime: 1000 / rate }).wrap(call) : call;

console.log();
await once(process.stdin, "data");
for (const { reason } of await Promise.allSettled(Array.from({ length: jobs }, () => job())))
  if (reason && reason.status !== 429) throw reason;
