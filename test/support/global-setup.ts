import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { cacheDir, NO_AGENTS_DIR } from "./cache.ts";
import { findHost } from "./hosts.ts";
import { endProcesses, type Process, processesMarked, trackingEnv } from "./processes.ts";
import { until } from "./wait.ts";

const MARK = "PARLEY_TEST_RUN";

/** Keeps every test away from the real home directory, and fails a run that leaves a broker behind. */
export default async function setup(): Promise<() => Promise<void>> {
  await findHost(); // Installed here, where no test's time limit is running.

  const home = mkdtempSync(join(tmpdir(), "parley-home-"));
  for (const name of Object.keys(process.env)) {
    if (/^(PI_|CLAUDE|CODEX|OPENCODE|ANTHROPIC_|XDG_)/.test(name)) delete process.env[name];
  }
  process.env.npm_config_userconfig ??= join(homedir(), ".npmrc"); // It may name a mirror.
  Object.assign(
    process.env,
    { HOME: home, USERPROFILE: home, npm_config_cache: cacheDir("npm"), [MARK]: home },
    trackingEnv(),
  );
  hideAgents(join(home, NO_AGENTS_DIR));

  const brokers = (): Process[] =>
    processesMarked(MARK, home).filter(({ pid, command }) => pid !== process.pid && /broker/.test(command));

  return async () => {
    // Well short of the idle exit, which would hide a broker that no test stopped.
    await until(() => brokers().length === 0, "brokers to exit", 1_000).catch(() => {});
    const left = brokers();
    await endProcesses(brokers);
    rmSync(home, { recursive: true, force: true });
    if (left.length > 0) {
      process.exitCode = 1;
      throw new Error(`The tests left a broker running:\n${left.map(({ command }) => command).join("\n")}`);
    }
  };
}

/** Puts commands that fail ahead of any coding agent that the developer has installed. */
function hideAgents(dir: string): void {
  mkdirSync(dir);
  for (const name of ["claude", "codex", "opencode", "omp"]) {
    if (process.platform === "win32") writeFileSync(join(dir, `${name}.cmd`), "@exit /b 127\r\n");
    else writeFileSync(join(dir, name), "#!/bin/sh\nexit 127\n", { mode: 0o755 });
  }
  process.env.PATH = [dir, process.env.PATH].join(delimiter);
}
