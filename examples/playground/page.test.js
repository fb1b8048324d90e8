// Drives the built page in SITE with the browser at CHROMIUM. `cargo xtask test playground` sets both.
// The parts run in one process, so that they share one browser.

import "./test/verdicts.js";
import "./test/policies.js";
import "./test/editing.js";
import "./test/layout.js";
import "./test/address.js";
import "./test/large-limits.js";
