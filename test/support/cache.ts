import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { run } from "./processes.ts";

export const CHECKOUT = resolve(import.meta.dirname, "../..");
/** In the run's home: the directory whose commands hide installed coding agents. */
export const NO_AGENTS_DIR = "no-agents";

/** A directory that is kept between runs. */
export function cacheDir(name: string): string {
  const dir = resolve(process.env.PARLEY_TEST_CACHE || join(CHECKOUT, ".cache"), name);
  mkdirSync(dir, { recursive: true });
  return dir;
}

/** Installs an npm project with this manifest into the cache, once, and returns its `node_modules`. */
export async function installOnce(name: string, manifest: object): Promise<string> {
  const dir = join(cacheDir("installed"), name);
  if (!existsSync(dir)) {
    // The rename keeps an interrupted or concurrent install from passing as a finished one.
    const staging = mkdtempSync(`${dir}.partial-`);
    try {
      writeFileSync(join(staging, "package.json"), JSON.stringify({ private: true, ...manifest }));
      await run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: staging });
      if (!existsSync(dir)) renameSync(staging, dir);
    } finally {
      rmSync(staging, { recursive: true, force: true });
    }
  }
  return join(dir, "node_modules");
}
