// The broker as one file. broker/launch.cjs runs it for as long as the sources stay as they are now.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";

const require = createRequire(import.meta.url);
const { build } = createRequire(require.resolve("tsx"))("esbuild");

/** Puts federation in the bundle, still to be evaluated on first use. A second copy of the core would break `instanceof`. */
const bundledLinks = {
  name: "bundled-links",
  setup: (bundler) =>
    bundler.onLoad({ filter: /load-links\.ts$/ }, () => ({
      contents: 'export const loadLinks = () => require("../links/links.ts");',
    })),
};

export async function bundleBroker() {
  const { brokerBundlePath } = require("tsx/cjs/api").require(
    resolve("broker/process/source-snapshot.ts"),
    import.meta.url,
  );
  const file = brokerBundlePath();
  const { outputFiles } = await build({
    entryPoints: ["broker/broker.ts"],
    bundle: true,
    platform: "node",
    target: "node26",
    format: "cjs",
    packages: "external",
    define: { "import.meta.url": "bundleUrl" },
    banner: { js: '"use strict";\nconst bundleUrl = require("node:url").pathToFileURL(__filename).href;' },
    plugins: [bundledLinks],
    write: false,
  });
  // A broker may be starting from this directory.
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.partial`, outputFiles[0].contents);
  renameSync(`${file}.partial`, file);
}
