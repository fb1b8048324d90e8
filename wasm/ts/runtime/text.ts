// Jest's jsdom has no TextEncoder or TextDecoder. These slow ones do what this package asks of them.

class PlainEncoder {
  encode(text: string): Uint8Array {
    const bytes = unescape(encodeURIComponent(text.replace(/\p{Cs}/gu, "\ufffd")));
    return Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
  }

  /** Writes all of the text or none. */
  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = this.encode(text);
    if (bytes.length > target.length) return { read: 0, written: 0 };
    target.set(bytes);
    return { read: text.length, written: bytes.length };
  }
}

class PlainDecoder {
  /** Rust's text is always valid UTF-8. */
  decode(bytes: Iterable<number> = []): string {
    return decodeURIComponent(escape(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
  }
}

export const Encoder: new () => PlainEncoder = globalThis.TextEncoder ?? PlainEncoder;

export const Decoder: new (
  label: "utf-8",
  options: { ignoreBOM: true },
) => { decode(bytes: Uint8Array): string } = globalThis.TextDecoder ?? PlainDecoder;
