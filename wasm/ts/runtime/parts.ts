/** The exports of each part of the module that has been linked. The bindings call through it. */
export const parts: Record<string, WebAssembly.Exports> = {};
