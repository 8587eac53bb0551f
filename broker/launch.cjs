// tsx's require hook runs the broker in this one process, and starts faster than its CLI or its import hook.
require("tsx/cjs");
require("./broker.ts");
