/** Runs every `sh` block of README.md and docs/, on the machine that test/install/reader.ts describes. */
import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commandsOf, type Example, examples } from "../install/markdown.ts";
import { MAILBOX, Reader, type Script } from "../install/reader.ts";
import { CHECKOUT } from "../support/cache.ts";
import { HOSTS } from "../support/hosts.ts";
import { HOST, needsProgram, until } from "../support/index.ts";
import { tarball } from "../support/package.ts";
import { run } from "../support/processes.ts";

const SHELL = /^(sh|bash|shell|console)$/;
const manifest = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));

/** Commands for a checkout, which CI runs itself. Here it is only checked that the script exists. */
const NPM_SCRIPT = /^(?:\w+=\S+ +)*npm (?:run(?: -s)? (\S+)|(test)\b)/;
/** These need another coding agent, so `npm run test:agents` covers them in its sandbox. */
const OTHER_AGENTS = /^(claude|codex|opencode|omp|gemini)\b|^pi-parley (mcp|setup (--remove )?\w)/;

const prints = (text: string) => (script: Script) =>
  until(
    () => script.output().includes(text) || !script.isRunning(),
    () => `"${text}" in:\n${script.output()}`,
  ).then(() => expect(script.output()).toContain(text));

/** Commands that wait until they are interrupted, each with the proof that it works. */
const WAITING: [command: RegExp, proof: (script: Script, reader: Reader) => Promise<unknown>][] = [
  [/^while .*pi-parley inbox/s, (_, reader) => reader.run(`pi-parley ask ${MAILBOX} "Do the checks pass?"`)],
  [
    /^pi-parley inbox .*--(wait|follow)/,
    (script, reader) => reader.run(`pi-parley send ${MAILBOX} Deployed.`).then(() => prints("Deployed.")(script)),
  ],
  [/^pi-parley watch(?![^#]*--once)/, prints("builder")],
  [/^pi-parley link/, prints("Linked to")],
  [
    /^pi-parley log[^#]* (-f|--follow)\b/,
    (script, reader) => reader.run("pi-parley send builder Followed.").then(() => prints("Followed.")(script)),
  ],
];

async function follow(reader: Reader, example: Example): Promise<void> {
  // Ordinary commands share a shell, because one may set a variable for the next.
  let pending: string[] = [];
  const flush = async (): Promise<void> => {
    if (pending.length > 0) await reader.run(pending.join("\n"));
    pending = [];
  };
  for (const command of commandsOf(example)) {
    const npmScript = NPM_SCRIPT.exec(command);
    const proof = WAITING.find(([pattern]) => pattern.test(command))?.[1];
    if (npmScript) {
      expect(Object.keys(manifest.scripts)).toContain(npmScript[1] ?? npmScript[2]);
    } else if (proof) {
      await flush();
      const script = reader.start(command);
      await proof(script, reader).finally(script.stop);
    } else if (!OTHER_AGENTS.test(command)) {
      pending.push(command);
    }
  }
  await flush();
}

// The manual gives the paths of a current Pi.
describe.runIf(HOST === Object.keys(HOSTS).at(-1))("the manual", () => {
  const sshd = needsProgram("sshd");
  for (const program of ["git", "jq", "make"]) needsProgram(program);

  test("every shell example runs", { timeout: 600_000 }, async () => {
    const reader = await Reader.create(sshd);
    const all = examples(SHELL);
    expect(all.length).toBeGreaterThan(5);
    const failures: string[] = [];
    for (const example of all) {
      // More than one page makes this link.
      rmSync(join(reader.sandbox.root, "home/.local/bin/pi-parley"), { force: true });
      await follow(reader, example).catch((error) => failures.push(`${example.where}: ${error.message}`));
    }
    expect(failures.join("\n\n"), "Fix the page, or add what it names to test/install/reader.ts").toBe("");
  });

  test("the update steps replace the broker, and keep its mail", async () => {
    const reader = await Reader.create(sshd);
    const { sandbox, sessions } = reader;
    const next = sandbox.dir("next");
    await run("tar", ["-xzf", await tarball(), "-C", next]);
    sandbox.write("next/package/package.json", { ...manifest, version: "99.0.0" });
    appendFileSync(join(next, "package/broker/broker.ts"), "// A later release.\n");
    await run("tar", ["-czf", "next.tgz", "package"], { cwd: next });
    reader.releases.set("99.0.0", join(next, "next.tgz"));
    await reader.run(`pi-parley send ${MAILBOX} "Sent before the update."`);
    const oldBroker = sandbox.brokerPid();

    const [update, restart] = examples(SHELL, ["docs/updating.md"]);
    await reader.run(update.code);
    for (const pi of sessions) await pi.reload();
    expect(await reader.run("pi-parley doctor || true")).toContain("pi-parley broker restart");
    expect(sandbox.brokerPid()).toBe(oldBroker);
    expect(await reader.run(restart.code)).toContain("99.0.0");

    expect(sandbox.brokerPid()).not.toBe(oldBroker);
    expect(await reader.run(`pi-parley inbox --as ${MAILBOX}`)).toContain("Sent before the update.");
    await until(async () => (await reader.run("pi-parley list")).includes("builder"), "the session to rejoin");
    await reader.run("pi-parley ask builder Ready?");
  });
});
