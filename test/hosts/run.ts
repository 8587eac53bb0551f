/** `npm run test:host-compat [-- VERSION...]`: tests parley under each supported Pi, installed alone. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { CHECKOUT } from "../support/cache.ts";
import { DEFAULT_HOST, findHost, HOSTS } from "../support/hosts.ts";

const NEWEST_HOST = Object.keys(HOSTS).at(-1);

function passes(host: string, vitestArgs: string[]): boolean {
  const vitest = join(CHECKOUT, "node_modules/vitest/vitest.mjs");
  const env = { ...process.env, PARLEY_TEST_HOST: host };
  return (
    spawnSync(process.execPath, [vitest, "run", ...vitestArgs], { cwd: CHECKOUT, env, stdio: "inherit" }).status === 0
  );
}

const hosts = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(HOSTS);

try {
  for (const host of hosts) {
    console.log(`Preparing Pi ${host}`);
    await findHost(host);
  }
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}

const summary = hosts.map((host) => {
  console.log(`\nTesting under Pi ${host}`);
  const results = [passes(host, ["--config", "vitest.packaged.config.ts", "test/hosts/"])];
  // `npm test` runs these on the default host.
  if (host !== DEFAULT_HOST)
    results.push(passes(host, ["test/pi/", ...(host === NEWEST_HOST ? ["test/terminal/"] : [])]));
  if (results.includes(false)) process.exitCode = 1;
  return `Pi ${host}: ${results.includes(false) ? "FAILED" : "passed"}`;
});
console.log(summary.join("\n"));
