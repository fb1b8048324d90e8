// A Worker may not compile bytes: its bundler hands it a compiled module.
import compiled from "./tickgate.wasm";

export const compile = (): WebAssembly.Module => compiled;

export const isolatesRequests: boolean = true;

export const isCloudflare: boolean = true;
