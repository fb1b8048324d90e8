// Reads the visitor's limit with the package's parser, and restates it for each algorithm.

import { Limiter } from "tickgate";

/** The parser takes an option only under its own algorithm, so those that have options are tried too. */
const DEFAULTS = ["leaky_bucket", "token_bucket", "fixed_window", "sliding_window"];
const DEFAULT_SLICES = "slices=10";

export const limiterFor = (policy, algorithm) => new Limiter(policy, { algorithm, maxKeys: 1 });

/**
 * The package's rules, each with its `rate` and `options` as text, and whether its algorithm `isNamed`.
 * Throws if no default algorithm makes the text a policy.
 */
export function readRules(text) {
  const [readings, errors] = [[], []];
  for (const algorithm of DEFAULTS) {
    try {
      readings.push({ algorithm, limiter: limiterFor(withPlainSpaces(text), algorithm) });
    } catch (error) {
      errors.push(error);
    }
  }
  if (readings.length === 0) throw mostUseful(errors);

  const { policy, rules } = readings[0].limiter;
  return policy.split("; ").map((spelling, index) => {
    // In its one spelling, a rule is its rate, its algorithm and its options, with spaces between.
    const [, rate, rest] = spelling.match(/^(.*\/\S+) \S+(.*)$/);
    const options = rest.split(" ").filter((option) => option && option !== DEFAULT_SLICES);
    const isNamed = readings.some(({ algorithm, limiter }) => limiter.rules[index].algorithm !== algorithm);
    return { ...rules[index], rate, options, isNamed };
  });
}

/** Text from a web page or a chat brings non-breaking and zero-width spaces, which the parser refuses. */
function withPlainSpaces(text) {
  return text.replace(/[\u00ad\u200b-\u200f\u2060\ufeff]/g, "").replace(/\p{Zs}/gu, " ");
}

/** Advice to name an option's algorithm may be due only to the default that was tried. */
function mostUseful(errors) {
  const other = errors.find(({ message }) => !message.includes("before this option"));
  if (other) return other;
  const { message } = errors[DEFAULTS.indexOf("token_bucket")];
  return new Error(`${message}. A rule has one algorithm, and takes only that algorithm's options.`);
}

/** A rule as text under `algorithm`. It keeps its options only if they are that algorithm's. */
export function spell(rule, algorithm = rule.algorithm) {
  return [rule.rate, algorithm, ...(algorithm === rule.algorithm ? rule.options : [])].join(" ");
}
