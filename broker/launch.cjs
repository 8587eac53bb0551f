// tsx's require hook runs the broker in this one process, and starts faster than its CLI or its import hook.
// The addon is loaded first, because the hook would parse each of its plain JavaScript files.
require("fs-native-extensions");
require("tsx/cjs");
// Indexing source maps is a tenth of the start-up. Stack traces still name their files and functions.
process.setSourceMapsEnabled(false);
// tsx compiles its lexer in the background in about 2 ms. Until then it uses another, which costs 20 ms or more.
setImmediate(() => setTimeout(() => require("./broker.ts"), 3));
