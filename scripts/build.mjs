// `node scripts/build.mjs [cli]` makes dist/ in the working directory. With `cli`, it builds only the command.
import { rmSync } from "node:fs";
import { bundleCommand, bundleExtension, bundleFederation } from "./bundle.mjs";
import { bundleBroker } from "./bundle-broker.mjs";

rmSync("dist", { recursive: true, force: true });
await bundleCommand();
if (process.argv[2] !== "cli") await Promise.all([bundleBroker(), bundleFederation(), bundleExtension(process.cwd())]);
