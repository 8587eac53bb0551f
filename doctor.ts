/** What `pi-parley doctor` and `/parley doctor` report. It starts no broker and mends nothing. */
import { accessSync, constants, existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { dialer, loadLocks } from "./broker/client/dial.ts";
import type { RuntimePaths } from "./broker/process/paths.ts";
import { readBuild } from "./broker/process/source-snapshot.ts";
import type { Health, Receiver, Results } from "./broker/protocol/types.ts";
import type { Config } from "./config.ts";
import { within } from "./lib/async.ts";
import { systemClock } from "./lib/clock.ts";
import { parseObject } from "./lib/json.ts";
import { PACKAGE_DIR } from "./lib/package-dir.ts";
import { duration, errorText, inert } from "./lib/text.ts";
import { ParleyError } from "./types.ts";

const ANSWER_WITHIN_MS = 3000;
const LOCK_POLL_MS = 10;
export const STUCK_BROKER_CURE =
  'If that lasts, check with "ps" that the process is the broker, then resume or end it. Its mail is on disk.';
const RESTART = 'Run "pi-parley broker restart". Mail and open questions are kept.';

export interface Finding {
  check: "config" | "directory" | "install" | "lock" | "broker" | "version" | "storage";
  level: "ok" | "warning" | "problem";
  text: string;
  /** What to do about it. Present unless the level is `ok`. */
  cure?: string;
}

/** Never rejects. A frozen broker delays it by three seconds. */
export async function diagnose(config: Config): Promise<Finding[]> {
  const { paths } = config;
  return [
    ...checkConfig(config),
    checkDirectory(paths.dir),
    checkInstall(),
    await checkLock(paths.dir),
    ...(await checkBroker(paths)),
  ];
}

export function findingsText(findings: Finding[]): string {
  const lines = findings.flatMap(({ check, level, text, cure }) => [
    `${level.padEnd(9)}${check}: ${text}`,
    ...(cure ? [`${" ".repeat(9)}${cure}`] : []),
  ]);
  return inert(lines.join("\n"));
}

/** One request to the running broker, without registering. Undefined when none is listening. */
export async function askBroker<T extends "health" | "stop">(
  paths: RuntimePaths,
  type: T,
): Promise<Results[T] | undefined> {
  let settle: (frame?: string) => void = () => {};
  const firstFrame = new Promise<string | undefined>((resolve) => {
    settle = resolve;
  });
  const receiver: Receiver = { receive: settle, malformed: () => settle(""), closed: () => settle("closed") };
  const line = await dialer(paths)(receiver, new AbortController().signal).catch((error) => {
    if (!(error instanceof ParleyError)) throw error;
  });
  if (!line) return undefined;
  line.transport.send(JSON.stringify({ type, requestId: 1, secret: line.secret }));
  const text = await within(systemClock, ANSWER_WITHIN_MS, firstFrame);
  line.transport.close();
  // It was on its way out, as an idle broker may be at any moment.
  if (text === "closed") return undefined;
  if (text === undefined) throw new ParleyError("E_NOT_CONNECTED", `The broker${pidNote(paths)} does not answer.`);
  const frame = parseObject(text);
  if (frame?.result) return frame.result as Results[T];
  throw new ParleyError("E_PROTOCOL", `The broker${pidNote(paths)} refused: ${frame?.reason ?? "no reason given"}`);
}

/** Undefined when there is none. Rejects when there is one that cannot be reached. */
export async function runningBroker(paths: RuntimePaths): Promise<Health | undefined> {
  // One that is starting or stopping holds the lock for a moment without listening.
  const deadline = performance.now() + ANSWER_WITHIN_MS;
  while (performance.now() < deadline) {
    const health = await askBroker(paths, "health");
    if (health || !existsSync(paths.ownershipLock)) return health;
    const locks = await loadLocks().catch(() => undefined);
    if (!locks?.isLocked(paths.ownershipLock)) return undefined;
    await sleep(LOCK_POLL_MS);
  }
  throw new ParleyError("E_NOT_CONNECTED", `A broker${pidNote(paths)} holds the lock, and is not listening.`);
}

async function checkBroker(paths: RuntimePaths): Promise<Finding[]> {
  try {
    const health = await runningBroker(paths);
    if (health) return healthFindings(health, paths);
    return [{ check: "broker", level: "ok", text: "Not running. It starts when it is needed." }];
  } catch (error) {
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

function checkInstall(): Finding {
  try {
    // Bun runs the broker's TypeScript by itself.
    if (!process.versions.bun) createRequire(join(PACKAGE_DIR, "package.json")).resolve("tsx/cjs");
    return { check: "install", level: "ok", text: `pi-parley ${readBuild().version} in ${PACKAGE_DIR}.` };
  } catch (error) {
    return brokenInstall("install", "The package is incomplete", error);
  }
}

/** Tried on a file of its own, on the file system where the broker's lock is. */
async function checkLock(dir: string): Promise<Finding> {
  let locks: typeof import("./lib/process-lock.ts");
  try {
    locks = await loadLocks();
  } catch (error) {
    return brokenInstall("lock", "The native lock does not load", (error as Error).cause);
  }
  let scratch: string | undefined;
  try {
    scratch = mkdtempSync(join(existsSync(dir) ? dir : tmpdir(), "parley-doctor-"));
    const file = join(scratch, "lock");
    const release = locks.tryProcessLock(file);
    const excludes = locks.isLocked(file);
    release?.();
    if (!release || !excludes) throw new Error("it does not keep a second holder out");
    return { check: "lock", level: "ok", text: "The native lock works." };
  } catch (error) {
    const cure = "Point PI_CODING_AGENT_DIR at a directory that you can write, on a local file system.";
    return { check: "lock", level: "problem", text: `The native lock fails: ${errorText(error)}.`, cure };
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

function brokenInstall(check: Finding["check"], what: string, error: unknown): Finding {
  const text = `${what}: ${errorText(error).split("\n")[0]}`;
  return { check, level: "problem", text, cure: `Run "npm install" in ${PACKAGE_DIR}.` };
}

/** For a person to look at. Nothing is ever signalled on the word of this file. */
function pidNote({ pidFile }: RuntimePaths): string {
  try {
    return ` (process ${Number.parseInt(readFileSync(pidFile, "utf8"), 10) || "unknown"})`;
  } catch {
    return "";
  }
}
