// Vercel's edge runtime may not compile bytes either. The suffix asks its bundler for a compiled module.
import compiled from "./tickgate.wasm?module";

export const compile = (): WebAssembly.Module => compiled;

export const isolatesRequests: boolean = true;

// Next.js uses this runtime on any host, where a client can send what headers it likes.
export const isCloudflare: boolean = false;
