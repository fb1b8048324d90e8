// A character for each byte takes longer to parse than base64, but compresses a fifth better.
import text from "tickgate:latin1";

export function compile(): WebAssembly.Module {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new WebAssembly.Module(bytes);
}

export const isolatesRequests: boolean = false;

export const isCloudflare: boolean = false;
