// tsx's require hook runs the broker in this one process, and starts faster than its CLI or its import hook.
// The addon is loaded first, because the hook would parse each of its plain JavaScript files.
require("fs-native-extensions");
require("tsx/cjs");
// Indexing source maps is a tenth of the start-up. Stack traces still name their files and functions.
process.setSourceMapsEnabled(false);
require("./broker.ts");
