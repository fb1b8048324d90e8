// A response's headers as the core takes them: a line for each name, and one for its value.

import { wrongType } from "./arguments.js";
import type { FollowOptions } from "./types.js";

/** The core ignores a longer one anyway. */
const LONGEST_LINE = 4_096;

export function responseLines(headers: FollowOptions["headers"]): string {
  if (typeof headers !== "object" || headers === null) throw wrongType("headers", "an object", headers);
  let lines = "";
  for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
    const both = `${name}${value}`;
    if (both.length <= LONGEST_LINE && !both.includes("\n")) lines += `${name}\n${value}\n`;
  }
  return lines;
}
