// Jest runs these. jest.test.js defines `load` as `require` or `import`.

test("the environment is the bare one, and stays so", async () => {
  await load("tickgate");
  expect([typeof document, typeof TextEncoder, typeof TextDecoder]).toEqual([
    "object",
    "undefined",
    "undefined",
  ]);
  expect(Buffer.alloc(0) instanceof Uint8Array).toBe(false);
});

test("a text key is its bytes, from either realm", async () => {
  const limiter = new (await load("tickgate")).Limiter("3/day");
  const texts = ["a", "é€😀", "\ufeffa", "%41", "x".repeat(256), "x".repeat(257), "é".repeat(5000)];
  const keys = [
    ...texts.map((text) => [text, Buffer.from(text)]),
    ["é\ud800", Buffer.from("c3a9eda080", "hex")],
  ];
  for (const [text, bytes] of keys) {
    const left = [text, bytes, Uint8Array.from(bytes)].map((key) => limiter.check(key).remaining);
    expect(left).toEqual([2, 1, 0]);
  }
});

test("a snapshot opens, from either realm", async () => {
  const { Limiter } = await load("tickgate");
  const limiter = new Limiter("5/day");
  limiter.allow("é", { cost: 2 });
  expect(limiter.snapshot()).toBeInstanceOf(Uint8Array);
  for (const snapshot of [limiter.snapshot(), Buffer.from(limiter.snapshot())])
    expect(new Limiter("5/day", { snapshot }).check("é").remaining).toBe(2);
});

test("text comes back whole", async () => {
  const { Limiter } = await load("tickgate");
  expect(new Limiter("100/minute").check().headers()["RateLimit-Policy"]).toBe('"default";q=100;w=60');
  expect(() => new Limiter("1/é€%")).toThrow("é€%");
  expect(() => new Limiter("1/\ud800")).toThrow("\ufffd");
});

test("acquire waits, and times out", async () => {
  const { Limiter } = await load("tickgate");
  const [paced, spent] = [new Limiter("1/20ms"), new Limiter("1/day")];
  const [first, second] = await Promise.all([paced.acquire(), paced.acquire()]);
  expect(second.decision.atNs - first.decision.atNs >= 20_000_000n).toBe(true);
  spent.allow();
  await expect(spent.acquire("", { timeoutMs: 1 })).rejects.toMatchObject({ name: "TimeoutError" });
}, 60_000);

test("the middleware loads", async () => {
  for (const name of ["fetch", "hono", "express"]) {
    const { rateLimit } = await load(`tickgate/${name}`);
    expect(rateLimit("1/day", name === "fetch" ? () => {} : {})).toBeInstanceOf(Function);
  }
});

test("the shared limiters send commands, and fall back", async () => {
  const [{ RedisLimiter }, { DurableLimiter }] = [
    await load("tickgate/redis"),
    await load("tickgate/cloudflare"),
  ];
  const names = [];
  const refuse = (name) => {
    names.push(`${name}`);
    throw new Error("refused");
  };
  const script = (_, keys) => refuse(keys);
  const options = { prefix: "p".repeat(40), onFailure: "local" };
  for (const limiter of [
    new RedisLimiter({ eval: script, evalsha: script, createScript() {} }, "1/day", options),
    new DurableLimiter({ idFromName: refuse }, "1/day", options),
  ])
    expect([await limiter.allowAsync("é"), await limiter.allowAsync("é")]).toEqual([true, false]);
  expect(names).toEqual(Array(4).fill(expect.stringContaining(options.prefix)));
}, 60_000);
