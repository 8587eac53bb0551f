import { execFile, execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { until } from "./wait.ts";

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
  const running = promisify(execFile)(command, args, { ...options, maxBuffer: 64 << 20 });
  running.child.stdin?.end();
  return (await running).stdout;
}

/** Live processes that inherited `name=value`. That proves whose they are, even once they have detached. */
export function processesMarked(name: string, value: string): Process[] {
  const mark = `${name}=${value}`;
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
        if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
      }
    }
    return found.length === 0;
  }, "the test's processes to exit");
}
