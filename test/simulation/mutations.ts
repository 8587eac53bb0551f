/** Breaks a temporary copy of the code in one way at a time. The simulation has to notice each. */
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";

const MAX_SEEDS = "2000";
/** The first argument is a pattern, to try only the mutations whose names match. */
const ONLY = new RegExp(process.argv[2] ?? "");
const COPIED = /^(broker|conversation|lib|test|package\.json|tsconfig\.json|.*\.ts)$/;

/** Each names the rule that the referee must then find broken: a mutant that only crashes proves nothing. */
const MUTATIONS = [
  {
    name: "mail is released before the session has a file",
    rule: "lost",
    file: "conversation/inbox.ts",
    code: "if (!local && !this.history.store.keeps(id)) return;",
    replacement: "",
  },
  {
    name: "a torn tail is not cut off",
    rule: "lost",
    file: "broker/store/journal.ts",
    code: "if (this.raggedEnd) this.disk.truncate(this.name, this.size);",
    replacement: "",
  },
  {
    name: "the receiver does not ask its host whether it has the mail already",
    rule: "twice",
    file: "conversation/inbox.ts",
    code: "this.update([held]);",
    replacement: "",
  },
  {
    name: "an offer is not journaled before it leaves",
    rule: "refused-but-shown",
    file: "broker/core/dispatcher.ts",
    code: 'this.journal.commit({ op: "offer", ids })',
    replacement: 'this.messages.apply({ op: "offer", ids })',
  },
  {
    name: "a send with no verdict is called failed",
    rule: "refused-but-shown",
    file: "broker/client.ts",
    code: 'delivery: "unknown", code: "E_DELIVERY_UNKNOWN"',
    replacement: 'delivery: "failed", code: "E_DELIVERY_UNKNOWN"',
  },
  {
    name: "a reconnect sends what is outstanding in reverse",
    rule: "order",
    file: "broker/client/pending-requests.ts",
    code: "of this.entries.values()) this.unsent.add",
    replacement: "of [...this.entries.values()].reverse()) this.unsent.add",
  },
  {
    name: "all scopes are one",
    rule: "scope",
    file: "broker/core/scope.ts",
    code: "digest(JSON.stringify(id))",
    replacement: 'digest("")',
  },
  {
    name: "a ring of waits is not broken",
    rule: "stall",
    file: "broker/core/waits.ts",
    code: "if (target === start) return [edge];",
    replacement: "",
  },
  {
    name: "a compaction is counted each time that it is reported",
    rule: "false-notice",
    file: "broker/core/compaction.ts",
    code: "!events.includes(event)",
    replacement: "true",
  },
  {
    name: "a reader is not told of its sender's compaction",
    rule: "lost-notice",
    file: "broker/client.ts",
    code: "if (peerCompaction) incoming.peerCompaction = peerCompaction;",
    replacement: "",
  },
  {
    name: "released mail is not removed from the journal",
    rule: "kept",
    file: "broker/core/mail-journal.ts",
    code: "this.file.rewrite();",
    replacement: "{}",
  },
  {
    name: "mail is released when it is stored, before it is read",
    rule: "lost",
    file: "conversation/inbox.ts",
    code: 'if (held.stage === "read") this.release',
    replacement: "if (hostHas(held.stage)) this.release",
  },
  {
    name: "mail that has left the context is not presented again",
    rule: "lost",
    file: "conversation/inbox.ts",
    code: 'stage === "stored" ? "waiting" : stage',
    replacement: "stage",
  },
  {
    name: "a batch that the host lost is not presented again",
    rule: "lost",
    file: "conversation/inbox.ts",
    code: 'held.stage = "waiting";',
    replacement: ";",
  },
  {
    name: "the presenter trusts the host to say when a run has ended",
    rule: "deaf",
    file: "conversation/presenter.ts",
    code: "if (isRunning(hostState)) this.lookWithin(POLL_MS.running);",
    replacement: "if (isRunning(hostState)) return;",
  },
  {
    name: "a second steer passes one that the host has not stored",
    rule: "order",
    file: "conversation/presenter.ts",
    code: ' || inbox.at("presented").length > 0) return;',
    replacement: ") return;",
  },
  {
    name: "mail is not fitted to the context",
    rule: "overflow",
    file: "conversation/presenter.ts",
    code: "budget.room()",
    replacement: "Infinity",
  },
  {
    name: "a session at rest does not report its open questions",
    rule: "unreported",
    file: "conversation/presenter.ts",
    code: "questions.report(hostState);",
    replacement: "",
  },
  {
    name: "messages do not count their hops",
    rule: "loop",
    file: "conversation/loop-guard.ts",
    code: "+ Number(has.note)",
    replacement: "",
  },
];

const copy = mkdtempSync(join(tmpdir(), "parley-mutant-"));

function simulate(...options: string[]): { passed: boolean; finding?: string; output: string } {
  const args = ["--import", "tsx", "test/simulation/run.ts", ...options];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: copy, encoding: "utf8" });
  return { passed: status === 0, finding: /^seed \d+: .*/.exec(stdout)?.[0], output: stdout + stderr };
}

try {
  for (const name of readdirSync(PACKAGE_DIR).filter((name) => COPIED.test(name)))
    cpSync(join(PACKAGE_DIR, name), join(copy, name), { recursive: true });
  symlinkSync(join(PACKAGE_DIR, "node_modules"), join(copy, "node_modules"), "junction");

  let lastSeed = 1;
  for (const { name, rule, file, code, replacement } of MUTATIONS.filter(({ name }) => ONLY.test(name))) {
    const path = join(copy, file);
    const source = readFileSync(path, "utf8");
    if (source.split(code).length !== 2) throw new Error(`${file} must contain this exactly once: ${code}`);
    writeFileSync(path, source.replace(code, replacement));
    const { finding, output } = simulate(MAX_SEEDS, "--find", rule);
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
