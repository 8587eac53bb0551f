/** What a process has used, from Linux's /proc. */
import { readdirSync, readFileSync } from "node:fs";

function sumOverThreads(pid: number, file: string, read: (text: string) => number): number {
  return readdirSync(`/proc/${pid}/task`).reduce(
    (sum, thread) => sum + read(readFileSync(`/proc/${pid}/task/${thread}/${file}`, "utf8")),
    0,
  );
}

export function cpuMs(pid: number): number {
  return sumOverThreads(pid, "schedstat", (text) => Number.parseInt(text, 10) / 1e6);
}

export function wakeUps(pid: number): number {
  return sumOverThreads(pid, "status", (text) => Number(/^voluntary_ctxt_switches:\s+(\d+)/m.exec(text)?.[1]));
}

export function processTree(pid: number): number[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return [pid, ...children.flatMap((child) => processTree(Number(child)))];
}

/** Resident memory, with that of all its descendants. */
export function memoryMb(pid: number): number {
  const residentKb = (member: number): number =>
    Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${member}/status`, "utf8"))?.[1]);
  return processTree(pid).reduce((sum, member) => sum + residentKb(member), 0) / 1024;
}
