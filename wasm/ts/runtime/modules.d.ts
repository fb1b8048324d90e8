declare module "*.wasm" {
  const compiled: WebAssembly.Module;
  export default compiled;
}

declare module "*.wasm?module" {
  const compiled: WebAssembly.Module;
  export default compiled;
}

/** The same module as text, in the encoding that follows the colon. */
declare module "tickgate:*" {
  const text: string;
  export default text;
}
