// The bundles in dist/. They use tsx's esbuild, because `pi install git:…` builds with no development dependencies.
import { chmodSync, copyFileSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const { build } = createRequire(require.resolve("tsx"))("esbuild");

const PACKAGE_DIR = fileURLToPath(new URL("..", import.meta.url));
const SHARED = { bundle: true, platform: "node", target: "node26", packages: "external", outdir: "dist" };

export async function bundleFederation() {
  await build({ ...SHARED, format: "esm", entryPoints: { federation: "federation/index.ts" } });
  copyFileSync("federation/api.d.ts", "dist/federation.d.ts");
}

/** The command, and the plugin that it installs in OpenCode. */
export async function bundleCommand() {
  // Chunks stay directly in dist/, as lib/package-dir.ts needs.
  await build({
    ...SHARED,
    format: "esm",
    entryPoints: { cli: "cli/main.ts", opencode: "agents/opencode/plugin.ts" },
    splitting: true,
    banner: { js: "#!/usr/bin/env node" },
  });
  chmodSync("dist/cli.js", 0o755);
}

/** The bundle exports one function, which takes `require` and the bundle's URL and returns fresh modules. */
export async function bundleExtension(dir = PACKAGE_DIR) {
  const { outputFiles } = await build({
    ...SHARED,
    absWorkingDir: dir,
    format: "cjs",
    entryPoints: ["extension/register.ts"],
    // Every import must go through that `require`, which knows Pi's modules.
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "bundleUrl" },
    // The parentheses make V8 compile the function at once, and so put it in the compile cache that newer Pi turns on.
    banner: { js: '"use strict";\nmodule.exports = (function (require, bundleUrl) {\nconst module = {};' },
    footer: { js: "return module.exports;\n});" },
    write: false,
  });
  // Node reads pure ASCII faster, and esbuild leaves other characters in regular expressions.
  const source = outputFiles[0].text.replace(
    /[\x80-\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  // Another session may be loading the file.
  const file = join(dir, "dist/extension.cjs");
  mkdirSync(join(dir, "dist"), { recursive: true });
  writeFileSync(`${file}.${process.pid}`, source);
  renameSync(`${file}.${process.pid}`, file);
}
