/**
 * agent-0.1/ is the agent directory that version 0.1 left after a real Pi, the command and a link had used it, and its
 * broker had been killed. Only the sandbox's path, and so the checksums, were changed. Never regenerate it. JSON files
 * end in `.txt` there, to keep the formatter away.
 */
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import type { Sandbox } from "../support/sandbox.ts";

const FIXTURES = fileURLToPath(new URL("agent-0.1/", import.meta.url));
const WRITTEN_AT = 1_799_101_883_055;

/** Fills the sandbox's agent directory as if 0.1 had stopped a minute ago. Returns the session's file. */
export function restoreAgentDir(sandbox: Sandbox): string {
  const shift = Date.now() - 60_000 - WRITTEN_AT;
  for (const name of readdirSync(FIXTURES, { recursive: true, encoding: "utf8" })) {
    if (!statSync(join(FIXTURES, name)).isFile()) continue;
    const text = readFileSync(join(FIXTURES, name), "utf8")
      .replaceAll('"/sandbox/work"', () => JSON.stringify(sandbox.dir("work")))
      .replace(/(?<=":)1799\d{9}\b/g, (time) => `${Number(time) + shift}`)
      .replace(/2027-01-04T[\d:.]+Z/g, (time) => new Date(Date.parse(time) + shift).toISOString())
      .replace(/^[0-9a-f]{8} (.*)$/gm, (_, record) => `${crc32(record).toString(16).padStart(8, "0")} ${record}`);
    const path = join(sandbox.agentDir, name.replace(/\.txt$/, ""));
    sandbox.dir(dirname(path));
    writeFileSync(path, text, { mode: 0o600 });
  }
  return join(sandbox.agentDir, "sessions/work/planner.jsonl");
}
