// Makes dist/: what runs in plain Node. `pi install git:…` runs this with no development dependencies.
import { chmodSync, copyFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const { buildSync } = createRequire(require.resolve("tsx"))("esbuild");

const shared = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  packages: "external",
  outdir: "dist",
};

rmSync("dist", { recursive: true, force: true });
buildSync({ ...shared, entryPoints: { federation: "federation/index.ts" } });
copyFileSync("federation/api.d.ts", "dist/federation.d.ts");
// Chunks stay directly in dist/, as lib/package-dir.ts needs.
buildSync({ ...shared, entryPoints: { cli: "cli/main.ts" }, splitting: true, banner: { js: "#!/usr/bin/env node" } });
chmodSync("dist/cli.js", 0o755);
