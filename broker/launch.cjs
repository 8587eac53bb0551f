// tsx's require hook runs the broker in this one process, and starts faster than its CLI or its import hook.
// The addon is loaded first, because the hook would parse each of its plain JavaScript files.
require("fs-native-extensions");
require("tsx/cjs");
require("./broker.ts");
// Everything is loaded. If anything had to be compiled, this ends the compiler's thread and process.
require("node:module").createRequire(require.resolve("tsx/cjs"))("esbuild").stop();
