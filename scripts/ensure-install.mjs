// Lets `npm test` and `npm run demo` work straight after a clone. Plain JavaScript, as tsx may not be there yet.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const names = Object.keys({ ...dependencies, ...devDependencies });

if (!names.every((name) => existsSync(`node_modules/${name}/package.json`))) {
  console.log("Installing dependencies with npm ci");
  const { status } = spawnSync("npm ci --include=dev --no-audit --no-fund", { shell: true, stdio: "inherit" });
  process.exitCode = status ?? 1;
}
