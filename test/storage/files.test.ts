/** Storage faults on the real file system, under a real broker. */
import { appendFileSync, chmodSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeLine } from "../../broker/store/journal-lines.ts";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import { Caller } from "../support/client.ts";
import { needsPosix, needsProgram, until, useSandbox } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";

const BROKER = [process.execPath, join(PACKAGE_DIR, "broker/launch.cjs")];

const stateOf = (sandbox: Sandbox) => join(sandbox.runtimeDir, "state");
const filesOf = (sandbox: Sandbox) => readdirSync(stateOf(sandbox)).map((name) => join(stateOf(sandbox), name));
const journalOf = (sandbox: Sandbox) => filesOf(sandbox).find((path) => path.endsWith(".mail")) as string;
const modeOf = (path: string) => statSync(path).mode & 0o777;

function startBrokerWith(sandbox: Sandbox, [brokerCommand, ...brokerArgs]: string[]): void {
  sandbox.config({ brokerCommand, brokerArgs });
}

/** Leaves "b" offline, with a mailbox that a later "b" inherits. */
async function writerToAbsent(sandbox: Sandbox): Promise<Caller> {
  const a = await Caller.join(sandbox, "a");
  await (await Caller.join(sandbox, "b")).conversation.close();
  return a;
}

/** Queues mail for "b", and kills the broker with nobody left to start another. */
async function killedWithMail(...texts: string[]) {
  const sandbox = await useSandbox();
  const a = await writerToAbsent(sandbox);
  for (const text of texts) expect((await a.send("b", text)).delivery).toBe("queued");
  await a.conversation.close();
  await sandbox.killBroker();
  return { sandbox, journal: journalOf(sandbox) };
}

async function reader(sandbox: Sandbox) {
  const { mail, client } = await Caller.join(sandbox, "b");
  return { texts: mail.map(({ message }) => message.content.text), problems: client.brokerProblems };
}

test("a file that can grow no more refuses sends by name, and keeps all that it accepted", async () => {
  needsPosix("sh");
  const sandbox = await useSandbox();
  // Under the limit, tsx would leave half-written files in its cache.
  startBrokerWith(sandbox, ["sh", "-c", 'ulimit -f 128; TSX_DISABLE_CACHE=1 exec "$@"', "sh", ...BROKER]);
  const a = await writerToAbsent(sandbox);
  const accepted: string[] = [];
  for (let index = 0; index < 20; index++) {
    const text = `${index} ${"x".repeat(10_000)}`;
    const { delivery, code, reason } = await a.send("b", text);
    if (delivery === "queued") accepted.push(text);
    else expect(`${delivery} ${code} ${reason}`).toMatch(/^failed E_STORAGE .*\.mail cannot be written: EFBIG/);
  }
  expect(accepted.length).toBeGreaterThan(0);
  expect(accepted.length).toBeLessThan(20);

  await a.conversation.close();
  await sandbox.killBroker();
  sandbox.config({});
  expect(await reader(sandbox)).toEqual({ texts: accepted, problems: [] });
});

describe("a read-only directory", () => {
  // Root may write anywhere, so its broker is started without that right.
  const unprivileged = process.getuid?.() === 0 ? [needsProgram("setpriv"), "--bounding-set=-dac_override"] : [];

  async function readOnly(dirOf: (sandbox: Sandbox) => string) {
    const sandbox = await useSandbox();
    startBrokerWith(sandbox, [...unprivileged, ...BROKER]);
    const dir = sandbox.dir(dirOf(sandbox));
    chmodSync(dir, 0o500);
    onTestFinished(() => chmodSync(dir, 0o700));
    return { sandbox, dir };
  }

  test("for the journals refuses sends by name, until it is mended", async () => {
    const { sandbox, dir } = await readOnly(stateOf);
    const [a, b] = [await Caller.join(sandbox, "a"), await Caller.join(sandbox, "b")];
    expect(await a.send("b", "refused")).toMatchObject({
      delivery: "failed",
      code: "E_STORAGE",
      reason: expect.stringMatching(`${dir}.* cannot be written: EACCES`),
    });
    chmodSync(dir, 0o700);
    expect((await a.send("b", "accepted")).delivery).toBe("delivered");
    expect(b.mail).toHaveLength(1);
  });

  test("for the broker itself fails a send with the cause", async () => {
    const { sandbox, dir } = await readOnly(({ runtimeDir }) => runtimeDir);
    expect(await new Caller(sandbox, "a").send("b", "refused")).toMatchObject({
      delivery: "failed",
      reason: expect.stringMatching(`could not start.*EACCES.*${dir}`),
    });
  });
});

test("a torn last record is cut off, and the file goes on being used", async () => {
  const { sandbox, journal } = await killedWithMail("one", "two");
  appendFileSync(journal, encodeLine({ op: "letter" }, "never accepted").subarray(0, -5));
  const a = await Caller.join(sandbox, "a");
  await a.send("b", "three");
  await a.conversation.close();
  await sandbox.killBroker();
  expect(await reader(sandbox)).toEqual({ texts: ["one", "two", "three"], problems: [] });
});

test("damage mid-file costs that record alone, and is reported until the kept copy is deleted", async () => {
  const { sandbox, journal } = await killedWithMail("one", "middle", "three");
  const damaged = readFileSync(journal, "utf8").replace("middle", "muddle");
  writeFileSync(journal, damaged);
  const { texts, problems } = await reader(sandbox);
  const copy = filesOf(sandbox).find((path) => path.includes(".damaged-")) as string;
  expect(texts).toEqual(["one", "three"]);
  expect(problems).toEqual([expect.stringMatching(`${basename(journal)} was damaged.*${basename(copy)}`)]);
  expect(readFileSync(copy, "utf8")).toBe(damaged);
  if (process.platform !== "win32") expect(modeOf(copy)).toBe(0o600);

  await sandbox.killBroker();
  expect((await Caller.join(sandbox, "c")).client.brokerProblems).toEqual(problems);
  rmSync(copy);
  expect((await Caller.join(sandbox, "d")).client.brokerProblems).toEqual([]);
});

test("a journal of a newer version refuses sends by name, and is left as it is", async () => {
  const { sandbox, journal } = await killedWithMail("one");
  const header = String(encodeLine({ format: "pi-parley-journal", version: 2 }));
  const newer = readFileSync(journal, "utf8").replace(/^.*\n/, header);
  writeFileSync(journal, newer);
  const a = await writerToAbsent(sandbox);
  const reason = expect.stringMatching(`${basename(journal)}.*format version 2.*reads 1`);
  expect(a.client.brokerProblems).toEqual([reason]);
  expect(await a.send("b", "two")).toMatchObject({ delivery: "failed", code: "E_STORAGE", reason });
  await a.conversation.close();
  await sandbox.killBroker("SIGTERM");
  expect(readFileSync(journal, "utf8")).toBe(newer);
});

test("under any umask the files are private, and a broker that stops leaves no released body", async () => {
  needsPosix("sh");
  const sandbox = await useSandbox();
  startBrokerWith(sandbox, ["sh", "-c", 'umask 0; exec "$@"', "sh", ...BROKER]);
  const a = await writerToAbsent(sandbox);
  const c = await Caller.join(sandbox, "c");
  await a.send("b", "still waiting");
  await a.send("c", "already read");
  await until(async () => (await a.heldFor("c")) === 0, "the release");
  const modes = () => [modeOf(stateOf(sandbox)), ...new Set(filesOf(sandbox).map(modeOf))];
  expect(modes()).toEqual([0o700, 0o600]);

  await Promise.all([a, c].map(({ conversation }) => conversation.close()));
  await sandbox.killBroker("SIGTERM");
  const stored = filesOf(sandbox).map((path) => readFileSync(path, "utf8"));
  expect(stored.join()).toContain("still waiting");
  expect(stored.join()).not.toContain("already read");
  expect(modes()).toEqual([0o700, 0o600]);
});
