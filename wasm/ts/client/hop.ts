// The arguments of one `fetch`, in a form that can be sent again or redirected.

/** Browsers hide where a redirect leads, so there `fetch` must follow it by itself. */
const seesRedirects = () => !("crossOriginIsolated" in globalThis);

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 20;
const BODY_HEADERS = ["encoding", "language", "length", "location", "type"].map((name) => `content-${name}`);
const CREDENTIALS = ["authorization", "cookie", "host", "proxy-authorization"];

export interface Hop {
  input: RequestInfo | URL;
  url: URL;
  init: RequestInit & { method: string; headers: Headers };
  isReplayable: boolean;
  /** How many redirects led here, or undefined if they are not ours to follow. */
  redirects: number | undefined;
}

/** Takes copies at once, as `fetch` does, since the caller may change its arguments while the call waits. */
export async function firstHop(
  input: RequestInfo | URL,
  given: RequestInit | null | undefined,
): Promise<Hop> {
  const request = typeof input === "object" && "url" in input ? input : undefined;
  const url = new URL(request?.url ?? `${input}`, globalThis.document?.baseURI ?? globalThis.location?.href);
  const init = {
    ...given,
    method: given?.method ?? request?.method ?? "GET",
    headers: new Headers(given?.headers ?? request?.headers),
    signal: given?.signal === undefined ? (request?.signal ?? null) : given.signal,
  };
  const follows = (init.redirect ?? request?.redirect ?? "follow") === "follow" && seesRedirects();
  // A redirect's own body would fail the check of integrity.
  const redirects = follows && !(init.integrity ?? request?.integrity) ? 0 : undefined;
  if (redirects === 0) init.redirect = "manual";
  const hop = { input: request ?? url.href, url, init, isReplayable: true, redirects };
  const { body } = init;
  if (body == null && request?.body) {
    const whole = wholeBody(request);
    if (whole) init.body = await whole.arrayBuffer();
    else hop.isReplayable = false;
  } else if (typeof body === "object" && body !== null && !(body instanceof Blob)) {
    hop.isReplayable = !["getReader", "pipe", Symbol.asyncIterator].some((name) => name in body);
    if (hop.isReplayable) {
      const copy = new Response(body);
      const type = copy.headers.get("content-type");
      if (type && !init.headers.has("content-type")) init.headers.set("content-type", type);
      init.body = await copy.arrayBuffer();
    }
  }
  return hop;
}

/** For users' functions. It has the body too, unless that is a stream. */
export function asRequest({ url, init: { method, headers, body = null }, isReplayable }: Hop): Request {
  return new Request(url, { method, headers, body: isReplayable ? body : null });
}

/** Where the response sends the call next, by the Fetch standard's rules. It throws where they fail it. */
export function nextHop(
  { url: from, init, isReplayable, redirects }: Hop,
  response: Response,
): Hop | undefined {
  const { status } = response;
  const location = response.headers.get("location");
  if (redirects === undefined || location === null || !REDIRECTS.includes(status)) return;
  const url = new URL(location, from);
  if (!/^https?:$/.test(url.protocol)) throw new TypeError("a redirect led to a URL that is not HTTP");
  if (redirects === MOST_REDIRECTS) throw new TypeError(`there were more than ${MOST_REDIRECTS} redirects`);
  const [method, headers] = [init.method.toUpperCase(), new Headers(init.headers)];
  const becomesGet = status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
  if (!becomesGet && !isReplayable)
    throw new TypeError("a redirect needs the body again, and it was a stream");
  for (const name of [
    ...(becomesGet ? BODY_HEADERS : []),
    ...(url.origin === from.origin ? [] : CREDENTIALS),
  ])
    headers.delete(name);
  const next = becomesGet ? { ...init, headers, method: "GET", body: null } : { ...init, headers };
  return { input: url.href, url, init: next, isReplayable: true, redirects: redirects + 1 };
}

let tellsStreams: boolean | undefined;

/**
 * The request's body, unless it came from a stream. The standard shows that in one way only: such a request
 * cannot be made `no-cors`. Where a runtime does not keep that rule, any body may be a stream.
 */
function wholeBody(request: Request): Request | undefined {
  const unlessStream = (from: Request) => {
    try {
      return new Request(from, { method: "POST", mode: "no-cors" });
    } catch {
      return undefined;
    }
  };
  const streamed = { method: "POST", body: new ReadableStream(), duplex: "half" };
  tellsStreams ??= !unlessStream(new Request("https://example.invalid", streamed));
  return tellsStreams ? unlessStream(request) : undefined;
}
