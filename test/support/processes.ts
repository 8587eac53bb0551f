import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { commandFor } from "../../lib/command.ts";
import { until } from "./wait.ts";

const ANNOUNCEMENTS = process.env.PARLEY_TEST_PROCESSES ?? join(tmpdir(), "parley-test-processes");

export interface Process {
  pid: number;
  command: string;
}

/** Runs a program to its end. Rejects, with its error output, unless it succeeds. */
export async function run(
  command: string,
  args: string[],
  options: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
): Promise<string> {
  const start = commandFor(command, args, options.env ?? process.env);
  const running = promisify(execFile)(start.file, start.args, { ...options, ...start.options, maxBuffer: 64 << 20 });
  running.child.stdin?.end();
  return (await running).stdout;
}

/** What a process must inherit for `processesMarked` to find it. Only Windows needs anything. */
export function trackingEnv(): NodeJS.ProcessEnv {
  if (process.platform !== "win32") return {};
  mkdirSync(ANNOUNCEMENTS, { recursive: true });
  const preload = `--require ${JSON.stringify(fileURLToPath(new URL("announce.cjs", import.meta.url)))}`;
  const others = (process.env.NODE_OPTIONS ?? "").replace(preload, "");
  return { PARLEY_TEST_PROCESSES: ANNOUNCEMENTS, NODE_OPTIONS: `${others} ${preload}`.trim() };
}

/** Live processes that inherited `name=value`. That proves whose they are, even once they have detached. */
export function processesMarked(name: string, value: string): Process[] {
  const mark = `${name}=${value}`;
  if (process.platform === "win32") return announced().filter(({ env }) => env[name] === value);
  if (process.platform !== "linux") {
    return execFileSync("ps", ["-axEww", "-o", "pid=,command="], { encoding: "utf8", maxBuffer: 64 << 20 })
      .split("\n")
      .filter((line) => `${line} `.includes(` ${mark} `))
      .map((line) => ({ pid: Number.parseInt(line, 10), command: line.replace(/^\s*\d+ | \w+=.*$/g, "") }));
  }
  return readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid) && procList(pid, "environ").includes(mark))
    .map((pid) => ({ pid: Number(pid), command: procList(pid, "cmdline").join(" ").trim() }));
}

function announced(): (Process & { env: NodeJS.ProcessEnv })[] {
  return readdirSync(ANNOUNCEMENTS).flatMap((name) => {
    try {
      return JSON.parse(readFileSync(join(ANNOUNCEMENTS, name), "utf8"));
    } catch {
      return []; // It has just exited, or is still writing the file.
    }
  });
}

function procList(pid: string, file: string): string[] {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
  } catch {
    return []; // It has just exited, or belongs to another user.
  }
}

/** Kills what `find` lists until it lists nothing, since a dying session may still start a broker. */
export async function endProcesses(find: () => Process[]): Promise<void> {
  await until(() => {
    const found = find();
    for (const { pid } of found) {
      try {
        process.kill(pid, "SIGKILL");
      } catch (error) {
        // Windows gives EPERM for a process that is already on its way out.
        if (!["ESRCH", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      }
    }
    return found.length === 0;
  }, "the test's processes to exit");
}
