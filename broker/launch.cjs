// tsx's require hook runs the broker in this one process, and starts faster than its CLI or its import hook.
const { existsSync } = require("node:fs");
const { createRequire } = require("node:module");

// The addon is loaded first, because the hook would parse each of its plain JavaScript files.
require("fs-native-extensions");
const unregister = require("tsx/cjs/api").register();

// The build bundles the broker, which nearly halves its start. The bundle's name has a hash of the sources,
// so after any edit the sources run.
const bundle = require("./process/source-snapshot.ts").brokerBundlePath();
if (existsSync(bundle)) {
  unregister();
  require(bundle);
} else require("./broker.ts");

// If anything had to be compiled, this ends the compiler's thread and process.
createRequire(require.resolve("tsx"))("esbuild").stop();
