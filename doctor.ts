/** What `pi-parley doctor` and `/parley doctor` report. It starts no broker and mends nothing. */
import { accessSync, constants, existsSync, mkdtempSync, rmdirSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { brokerHealth } from "./broker/client/admin.ts";
import { checkBrokerLoads } from "./broker/client/spawn.ts";
import type { RuntimePaths } from "./broker/process/paths.ts";
import { checkNode, INSTALL_ADVICE, loadLocks, PlatformError } from "./broker/process/platform.ts";
import { readBuild } from "./broker/process/source-snapshot.ts";
import type { Health } from "./broker/protocol/types.ts";
import type { Config } from "./config.ts";
import { shellWord } from "./lib/command.ts";
import { PACKAGE_DIR } from "./lib/package-dir.ts";
import { removeFile } from "./lib/replace-file.ts";
import { duration, errorText, inert } from "./lib/text.ts";

const PROCESS_LIST = process.platform === "win32" ? "tasklist" : "ps";
export const STUCK_BROKER_CURE = `If that lasts, check with "${PROCESS_LIST}" that the process is the broker, then resume or end it. Its mail is on disk.`;
const RESTART = 'Run "pi-parley broker restart". Mail and open questions are kept.';

export interface Finding {
  /** What was looked at, such as `config`, `lock` or `broker`. */
  check: string;
  level: "ok" | "warning" | "problem";
  text: string;
  /** What to do about it. Present unless the level is `ok`. */
  cure?: string;
}

/** Never rejects. A frozen broker delays it by three seconds. */
export async function diagnose(config: Config): Promise<Finding[]> {
  const { paths } = config;
  const node = checkRuntime();
  if (node.level !== "ok") return [node];
  const lock = await checkLock(paths.dir);
  const [install, broker] = await Promise.all([checkInstall(config, lock), checkBroker(paths)]);
  return [
    node,
    ...checkConfig(config),
    ...configWarnings(config),
    checkDirectory(paths.dir),
    install,
    ...checkBuild(),
    lock,
    ...broker,
  ];
}

export function findingsText(findings: Finding[]): string {
  const lines = findings.flatMap(({ check, level, text, cure }) => [
    `${level.padEnd(9)}${check}: ${text}`,
    ...(cure ? [`${" ".repeat(9)}${cure}`] : []),
  ]);
  return inert(lines.join("\n"));
}

async function checkBroker(paths: RuntimePaths): Promise<Finding[]> {
  try {
    const health = await brokerHealth(paths);
    if (health) return healthFindings(health, paths);
    return [{ check: "broker", level: "ok", text: "Not running. It starts when it is needed." }];
  } catch (error) {
    // Without the lock nothing can be said of the broker, and the lock has its own finding.
    if (error instanceof PlatformError) return [];
    return [{ check: "broker", level: "problem", text: errorText(error), cure: STUCK_BROKER_CURE }];
  }
}

export function healthFindings(health: Health, paths: RuntimePaths): Finding[] {
  const { pid, sessions, startedAt, problems } = health;
  const text = `Running as process ${pid} for ${duration(Date.now() - startedAt)}, with ${sessions} connected.`;
  const cure = `Check the free space and the files in ${paths.state}, and see ${paths.log}.`;
  return [
    { check: "broker", level: "ok", text },
    checkVersion(health),
    ...problems.map((problem): Finding => ({ check: "storage", level: "problem", text: problem, cure })),
  ];
}

function checkVersion(running: Health): Finding {
  const installed = readBuild();
  if (running.sourceSnapshot === installed.sourceSnapshot)
    return { check: "version", level: "ok", text: "The broker runs the installed code." };
  const order = running.version.localeCompare(installed.version, "en", { numeric: true });
  const relation = order === 0 ? "runs other code than" : order < 0 ? "is older than" : "is newer than";
  return {
    check: "version",
    level: "warning",
    text: `The broker (${running.version}, ${running.sourceSnapshot}) ${relation} this package (${installed.version}, ${installed.sourceSnapshot}).`,
    cure: order > 0 ? `Update the package in ${PACKAGE_DIR}.` : RESTART,
  };
}

function checkConfig({ problems, enabled, paths, scope }: Config): Finding[] {
  const cure = "Correct or remove it, then /reload the sessions that are running.";
  if (problems.length > 0) return problems.map((text) => ({ check: "config", level: "problem", text, cure }));
  if (!enabled) {
    const turnOn = `Remove "enabled": false from ${paths.config}, then /reload.`;
    return [{ check: "config", level: "warning", text: "Parley is turned off.", cure: turnOn }];
  }
  const source = existsSync(paths.config) ? `${paths.config} is valid.` : "No config.json, so the defaults apply.";
  return [{ check: "config", level: "ok", text: scope ? `${source} The scope is ${JSON.stringify(scope)}.` : source }];
}

function configWarnings({ warnings }: Config): Finding[] {
  return warnings.map((text) => ({ check: "config", level: "warning", text, cure: "Correct or remove it." }));
}

function checkDirectory(dir: string): Finding {
  let nearest = dir;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  try {
    const stats = statSync(nearest);
    if (!stats.isDirectory()) throw new Error("it is not a directory");
    accessSync(nearest, constants.R_OK | constants.W_OK | constants.X_OK);
    if (nearest !== dir) return { check: "directory", level: "ok", text: `${dir} will be made on first use.` };
    // Windows has neither owners nor modes of this kind.
    if (process.getuid && stats.uid !== process.getuid()) throw new Error(`it belongs to user ${stats.uid}`);
    if (!process.getuid || (stats.mode & 0o077) === 0)
      return { check: "directory", level: "ok", text: `${dir} is writable${process.getuid ? " and private" : ""}.` };
    const text = `${dir} is open to other users (mode ${(stats.mode & 0o777).toString(8)}), and mail is kept there.`;
    return { check: "directory", level: "warning", text, cure: 'Run "chmod 700" on it.' };
  } catch (error) {
    const cure = "Make it a directory that you own and can write, or point PI_CODING_AGENT_DIR elsewhere.";
    return { check: "directory", level: "problem", text: `${nearest} cannot be used: ${errorText(error)}.`, cure };
  }
}

function checkRuntime(): Finding {
  try {
    checkNode();
    const { bun, node } = process.versions;
    const text = `${bun ? `Bun ${bun}` : `Node ${node}`} on ${process.platform}-${process.arch}.`;
    return { check: "platform", level: "ok", text };
  } catch (error) {
    const { problem, cure } = error as PlatformError;
    return { check: "platform", level: "problem", text: problem, cure };
  }
}

/** Runs the broker's own command, so that it also finds a `brokerCommand` that is missing or has an old Node. */
async function checkInstall(config: Config, lock: Finding): Promise<Finding> {
  try {
    await checkBrokerLoads(config.paths, config);
    return { check: "install", level: "ok", text: `pi-parley ${readBuild().version} in ${PACKAGE_DIR}.` };
  } catch (error) {
    const reason = errorText(error);
    const problem = (text: string, cure?: string): Finding => ({ check: "install", level: "problem", text, cure });
    if (lock.level !== "ok") return problem("A broker cannot start without the native lock.", lock.cure);
    if (reason === INSTALL_ADVICE) return problem("The package is incomplete.", INSTALL_ADVICE);
    return problem(`A broker cannot start. ${reason}`, `Check brokerCommand and brokerArgs in ${config.paths.config}.`);
  }
}

/** An install from git that runs no scripts has no build. Sessions work without it. */
function checkBuild(): Finding[] {
  if (existsSync(join(PACKAGE_DIR, "dist", "cli.js"))) return [];
  const dir = shellWord(PACKAGE_DIR, "DIRECTORY");
  const text = `${PACKAGE_DIR} has not been built, so the pi-parley command and pi-parley/federation are missing.`;
  return [{ check: "build", level: "problem", text, cure: `Run: npm run build --prefix ${dir}` }];
}

/** Tries the lock on a file of its own, on the file system where the broker's lock is. */
async function checkLock(dir: string): Promise<Finding> {
  try {
    const locks = await loadLocks();
    const scratch = mkdtempSync(join(existsSync(dir) ? dir : tmpdir(), "parley-doctor-"));
    const file = join(scratch, "lock");
    try {
      const release = locks.tryProcessLock(file);
      const excludes = locks.isLocked(file);
      release?.();
      if (!release || !excludes) throw new Error("it does not keep a second holder out");
    } finally {
      removeFile(file);
      rmdirSync(scratch);
    }
    return { check: "lock", level: "ok", text: "The native lock works." };
  } catch (error) {
    if (error instanceof PlatformError)
      return { check: "lock", level: "problem", text: error.problem, cure: error.cure };
    const cure = "Point PI_CODING_AGENT_DIR at a directory that you can write, on a local file system.";
    return { check: "lock", level: "problem", text: `The native lock fails: ${errorText(error)}.`, cure };
  }
}
