// A character for each byte takes longer to parse than base64, but compresses a fifth better.
import text from "tickgate:latin1";

const bytes = new Uint8Array(text.length);
for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);

export const compiled: WebAssembly.Module = new WebAssembly.Module(bytes);

export const isolatesRequests: boolean = false;

export const isCloudflare: boolean = false;
