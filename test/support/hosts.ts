import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, installOnce } from "./cache.ts";
import { run } from "./processes.ts";

const UPSTREAM = "@mariozechner/pi-coding-agent";
const FORK = "@earendil-works/pi-coding-agent";

const RELEASE = /^\d+\.\d+\.\d+$/;
const OLDEST_FORK = "0.80.3";

export const DEFAULT_HOST = "0.73.1";

/** The releases that CI tests, oldest first. */
export const HOSTS: Record<string, { distribution: string; pinnedSiblings?: string[] }> = {
  "0.73.1": { distribution: UPSTREAM },
  "0.80.3": { distribution: FORK, pinnedSiblings: ["pi-agent-core", "pi-ai", "pi-tui"] },
  "0.82.1": { distribution: FORK },
  "0.85.1": { distribution: FORK },
  "1.12.0": { distribution: FORK },
};

/** The version of Pi that this run tests, for cases where hosts differ. */
export const HOST = process.env.PARLEY_TEST_HOST || DEFAULT_HOST;

export function hostIsAtLeast(version: string): boolean {
  return isAtLeast(HOST, version);
}

function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}

export interface Host {
  /** The executable and leading arguments that start Pi. */
  command: [string, ...string[]];
  nodeModules: string;
  packageDir: string;
}

/** A named host is installed alone in the cache. With no name, it is the checkout's own Pi. */
export async function findHost(version = process.env.PARLEY_TEST_HOST): Promise<Host> {
  if (!version) return hostIn(join(CHECKOUT, "node_modules"), UPSTREAM);
  if (!RELEASE.test(version))
    throw new Error(`"${version}" is not a release of Pi. CI tests ${Object.keys(HOSTS).join(", ")}.`);
  const host = HOSTS[version] ?? { distribution: FORK };
  const nodeModules = await installOnce(`pi-${version}`, {
    dependencies: { [host.distribution]: version },
    overrides: Object.fromEntries((host.pinnedSiblings ?? []).map((name) => [`@earendil-works/${name}`, version])),
  });
  return hostIn(nodeModules, host.distribution);
}

/** The default host, and the last patch of every minor release of the fork that parley supports. Asks the registry. */
export async function everyMinorRelease(): Promise<string[]> {
  const published: string[] = JSON.parse(await run("npm", ["view", FORK, "versions", "--json"]));
  const supported = published
    .filter((version) => RELEASE.test(version) && isAtLeast(version, OLDEST_FORK))
    .sort((one, other) => (isAtLeast(one, other) ? 1 : -1));
  const lastPatches = new Map(supported.map((version) => [version.replace(/\.\d+$/, ""), version]));
  return [DEFAULT_HOST, ...lastPatches.values()];
}

function hostIn(nodeModules: string, distribution: string): Host {
  const packageDir = join(nodeModules, distribution);
  const { bin } = JSON.parse(readFileSync(join(packageDir, "package.json"), "utf8"));
  return { command: [process.execPath, join(packageDir, bin.pi)], nodeModules, packageDir };
}
