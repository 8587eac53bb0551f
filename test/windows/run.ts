/**
 * Runs tests on Windows Node under Wine, in a copy of the working tree.
 *   npm run test:windows                 the selection
 *   npm run test:windows -- --all        the whole of `npm test`
 *   npm run test:windows -- ARGUMENTS    whatever vitest selects with them
 */
import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findOnPath } from "../../lib/command.ts";
import { CHECKOUT } from "../support/cache.ts";
import { run } from "../support/processes.ts";
import { SELECTION } from "./selection.ts";
import { Wine } from "./wine.ts";

const FOR_WINDOWS = ["--os=win32", "--cpu=x64", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund"];

async function copyWorkingTree(to: string): Promise<void> {
  const files = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: CHECKOUT });
  for (const file of files.split("\0"))
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(to, file));
}

/** Returns the installed package's directory. */
async function installPacked(project: string): Promise<string> {
  mkdirSync(project);
  await run("npm", ["pack", "--pack-destination", project], { cwd: CHECKOUT });
  const [tarball] = readdirSync(project);
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true }));
  await run("npm", ["install", "--prefer-offline", ...FOR_WINDOWS, `./${tarball}`], { cwd: project });
  return join(project, "node_modules", "pi-parley");
}

async function main(args: string[]): Promise<boolean> {
  const missing = ["wine", "wineserver", "setarch", "ld"].filter((name) => !findOnPath(name, process.env));
  if (missing.length > 0)
    throw new Error(
      `Not installed: ${missing.join(", ")}. See "Testing" in docs/platforms.md. On Windows, run npm test.`,
    );
  const wine = new Wine();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => wine.close().finally(() => process.exit(1)));
  try {
    console.log("Setting up Wine, Windows Node and the packed package");
    await wine.boot();
    const checkout = join(wine.drive, "pi-parley");
    await copyWorkingTree(checkout);
    const [packed] = await Promise.all([
      // The space and the accent catch a path that is unquoted or decoded wrongly.
      installPacked(join(wine.drive, "Zoë's project")),
      run("npm", ["ci", "--prefer-offline", ...FOR_WINDOWS], { cwd: checkout }),
    ]);
    wine.addCommand(join(checkout, "node_modules/.bin/tsx"), join(checkout, "node_modules/tsx/dist/cli.mjs"));
    const filters = args.length === 0 ? SELECTION : args.filter((arg) => arg !== "--all");
    const env = { NO_COLOR: "1", PARLEY_TEST_PACKED: wine.windowsPath(packed) };
    return await wine.node(
      [
        "node_modules/vitest/vitest.mjs",
        "run",
        "-c",
        "test/windows/vitest.config.ts",
        "--reporter=verbose",
        ...filters,
      ],
      checkout,
      env,
    );
  } finally {
    await wine.close();
  }
}

process.exitCode = (await main(process.argv.slice(2))) ? 0 : 1;
