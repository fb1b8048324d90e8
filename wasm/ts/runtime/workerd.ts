// A Worker may not compile bytes: its bundler hands it a compiled module.
export { default as compiled } from "./tickgate.wasm";

export const isolatesRequests: boolean = true;

export const isCloudflare: boolean = true;
