/** `npm run test:host-compat [-- [--sweep] [VERSION...]]`: tests parley under other releases of Pi, each installed alone. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { CHECKOUT } from "../support/cache.ts";
import { DEFAULT_HOST, everyMinorRelease, findHost, HOSTS } from "../support/hosts.ts";

const NEWEST_HOST = Object.keys(HOSTS).at(-1);
const PACKAGED = ["--config", "vitest.packaged.config.ts", "test/hosts/"];
/** The tests of what differs between releases: waking, steering, compaction, abort, /tree and the system prompt. */
const RELEASE_DIFFERENCES = [
  ...["arrival", "reading", "teamwork"].map((name) => `test/pi/${name}.test.ts`),
  "--testNamePattern=wake|woken|next request|any event|failed run|compaction|abort|tree|an interrupt stops|done",
];

const { values, positionals } = parseArgs({ allowPositionals: true, options: { sweep: { type: "boolean" } } });

/** The arguments of each run of Vitest. */
function runsFor(host: string): string[][] {
  if (values.sweep) return [RELEASE_DIFFERENCES];
  if (host === DEFAULT_HOST) return [PACKAGED]; // `npm test` runs the rest on it.
  return [PACKAGED, host === NEWEST_HOST ? ["test/pi/", "test/terminal/", "test/chaos/"] : RELEASE_DIFFERENCES];
}

function passes(host: string, vitestArgs: string[]): boolean {
  const vitest = join(CHECKOUT, "node_modules/vitest/vitest.mjs");
  const env = { ...process.env, PARLEY_TEST_HOST: host };
  return (
    spawnSync(process.execPath, [vitest, "run", ...vitestArgs], { cwd: CHECKOUT, env, stdio: "inherit" }).status === 0
  );
}

let hosts = positionals;
try {
  if (hosts.length === 0) hosts = values.sweep ? await everyMinorRelease() : Object.keys(HOSTS);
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
  const failed = runsFor(host).filter((vitestArgs) => !passes(host, vitestArgs));
  if (failed.length > 0) process.exitCode = 1;
  return `Pi ${host}: ${failed.length > 0 ? "FAILED" : "passed"}`;
});
console.log(summary.join("\n"));
