/** Breaks a temporary copy of the code in one way at a time. The simulation has to notice each. */
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../broker/package-dir.ts";

const MAX_SEEDS = "2000";
const COPIED = /^(broker|conversation|test|package\.json|tsconfig\.json|.*\.ts)$/;

/** What is broken, in which file, the code, and what replaces it. */
const MUTATIONS: [string, string, string, string][] = [
  [
    "mail is released before the session has a file",
    "conversation/inbox.ts",
    "if (this.history.store.keeps(ids[0] as string))",
    "if (true)",
  ],
  [
    "the receiver does not look for a repeat in its history",
    "conversation/inbox.ts",
    "this.history.tracker.get(id) !== undefined",
    "false",
  ],
  [
    "an offer is not journaled before it leaves",
    "broker/core/courier.ts",
    'this.scope.commit({ op: "offer", ids })',
    'this.scope.ledger.apply({ op: "offer", ids })',
  ],
  [
    "a torn tail is not cut off",
    "broker/store/journal.ts",
    "if (this.raggedEnd) this.disk.truncate(this.name, this.size);",
    "",
  ],
  [
    "a reconnect sends what is outstanding in reverse",
    "broker/client/outstanding.ts",
    "of this.entries.values()) this.unsent.add",
    "of [...this.entries.values()].reverse()) this.unsent.add",
  ],
  [
    "a send with no verdict is called failed",
    "broker/client.ts",
    'delivery: "unknown", code: "E_DELIVERY_UNKNOWN"',
    'delivery: "failed", code: "E_DELIVERY_UNKNOWN"',
  ],
  [
    "the broker does not recognise a send that is repeated",
    "broker/core/admission.ts",
    "scope.hasAccepted(message.id) ||",
    "",
  ],
  ["all scopes share one journal", "broker/core/scope.ts", "key + MAIL_FILE_SUFFIX", '"all" + MAIL_FILE_SUFFIX'],
  ["a ring of waits is not broken", "broker/core/waits.ts", "if (asked === start) return [wait];", ""],
  [
    "a compaction is counted each time that it is reported",
    "broker/core/compaction.ts",
    "!events.includes(event)",
    "true",
  ],
];

const copy = mkdtempSync(join(tmpdir(), "parley-mutant-"));

function simulate(seeds: string): { passed: boolean; finding?: string; output: string } {
  const args = ["--import", "tsx", "test/simulation/run.ts", seeds, "--bail"];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: copy, encoding: "utf8" });
  return { passed: status === 0, finding: /^seed \d+: (?!exception).*/.exec(stdout)?.[0], output: stdout + stderr };
}

try {
  for (const name of readdirSync(PACKAGE_DIR).filter((name) => COPIED.test(name)))
    cpSync(join(PACKAGE_DIR, name), join(copy, name), { recursive: true });
  symlinkSync(join(PACKAGE_DIR, "node_modules"), join(copy, "node_modules"), "junction");

  let lastSeed = 1;
  for (const [name, file, code, replacement] of MUTATIONS) {
    const path = join(copy, file);
    const source = readFileSync(path, "utf8");
    if (source.split(code).length !== 2) throw new Error(`${file} must contain this exactly once: ${code}`);
    writeFileSync(path, source.replace(code, replacement));
    // A mutant that only crashes says nothing about the referee.
    const { finding, output } = simulate(MAX_SEEDS);
    writeFileSync(path, source);
    console.log(`${finding ? "caught" : "MISSED"}: ${name}\n  ${finding ?? output}`);
    if (finding) lastSeed = Math.max(lastSeed, Number(/\d+/.exec(finding)));
    else process.exitCode = 1;
  }
  const control = simulate(String(lastSeed));
  console.log(`With nothing broken: ${control.output.trim()}`);
  if (!control.passed) process.exitCode = 1;
} finally {
  rmSync(copy, { recursive: true, force: true });
}
