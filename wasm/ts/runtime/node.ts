// Node, Deno and Bun. The module travels in the script, so any bundler can move it.
import base64 from "tickgate:base64";

/** The build makes a copy of this file for each part of the module. */
export function compile(): WebAssembly.Module {
  return new WebAssembly.Module(Buffer.from(base64, "base64"));
}

/** Whether callers run in requests that share no timers or promises, and can end at any moment. */
export const isolatesRequests: boolean = false;

/** Whether `CF-Connecting-IP` can be believed. */
export const isCloudflare: boolean = false;
