/** What saves a team's model requests: urgency, done, group asks, waits, attachments by path and projects. */
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { after, Gate, hold, needsProgram, parley, until, useSandbox } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

const STOP = { urgency: "interrupt", provenance: { type: "script" } } as const;

test("quiet mail costs no request, and done makes an answer cost one", async () => {
  const { pi, peer } = await piAndPeer();
  await peer.send("pi", "for your information", { urgency: "quiet" });
  await pi.received("for your information");
  pi.model.script(({ news }) =>
    parley({ action: "reply", replyTo: /question (\w+)/.exec(news)?.[1], message: "8443", done: true }),
  );
  expect((await peer.ask("pi", "Which port?")).wait?.end).toBe("answered");
  await peer.sees("pi", { status: "idle" });
  expect(pi.model.requests.map(({ news }) => news.match(/^> .*/gm))).toEqual([
    ["> for your information", "> Which port?"],
  ]);
});

test("done never ends a turn that has something to read, or the turn of pi -p", async () => {
  const { sandbox, pi, peer } = await piAndPeer();
  const done = parley({ action: "send", to: "peer", message: "Finished.", done: true });
  pi.model.script(
    [done, parley({ action: "list" })],
    async () => (await peer.send("pi", "one more thing")) && done,
    "Seen.",
  );
  await pi.prompt("Work.");
  expect(pi.model.requests.map(({ news }) => /other session|one more thing/.exec(news)?.[0])).toEqual([
    undefined,
    "other session",
    "one more thing",
  ]);
  expect(await sandbox.print("Work.", { script: [done, "The output."] })).toMatchObject({
    code: 0,
    stdout: "The output.\n",
  });
});

test.each(["tool", "response"])("an interrupt stops a running %s, and other mail is read with it", async (what) => {
  const { pi, peer } = await piAndPeer();
  const gate = new Gate();
  pi.model.script(what === "tool" ? hold(gate) : after(gate));
  await pi.begin("Work.");
  await gate.reached();
  const busy = await peer.send("pi", "no hurry");
  expect(busy.busy?.activity).toBe(what === "tool" ? "tool:hold" : "thinking");
  expect((await peer.send("pi", "STOP", { urgency: "interrupt" })).interrupted).toBeUndefined();
  expect((await peer.send("pi", "Do not push.", STOP)).interrupted).toBe(true);
  expect((await pi.model.read("> Do not push.")).text.match(/^> .*/gm)).toEqual([
    "> no hurry",
    "> STOP",
    "> Do not push.",
  ]);
});

test("an interrupt ends the reader's wait, and leaves its question open", async () => {
  const { pi, peer } = await piAndPeer();
  pi.model.script(parley({ action: "ask", to: "peer", message: "Which port?" }));
  await pi.begin("Work.");
  await peer.received("Which port?");
  await peer.send("pi", "Do not push.", STOP);
  expect((await pi.model.read("> Do not push.")).text).toContain("gave way to an urgent message");
  await peer.reply("Which port?", "8443");
  expect(timesShown(await pi.model.read("> 8443"), "Do not push.")).toBe(1);
});

test("one call asks a group, and another waits until a colleague has finished", async () => {
  const { sandbox, pi, peer } = await piAndPeer();
  const [builder] = await sandbox.online("builder");
  builder.model.script(parley({ action: "reply", message: "Ready too.", done: true }));
  const asking = pi.call({ action: "ask", targets: ["peer", "builder"], message: "Ready?" });
  await peer.reply("Ready?", "Ready.");
  expect((await asking).text.match(/^> .*/gm)).toEqual(["> Ready.", "> Ready too."]);
  await until(async () => (await peer.heldFor("pi")) === 0);

  const gate = new Gate();
  builder.model.script(hold(gate));
  await pi.call({ action: "send", to: "builder", message: "Build it." });
  expect((await pi.call({ action: "wait", to: "builder", timeout: 0.2 })).text).toContain("still working");
  await pi.call({ action: "wait", to: "builder", blocking: false });
  const waiting = pi.call({ action: "wait", to: "builder" });
  await peer.sees("pi", { status: "tool:parley" });
  gate.open();
  expect((await waiting).text).toBe('"builder" is idle.');
  await pi.model.read('[parley: "builder" is idle.]');
});

test("a file is attached by its path, and one that cannot be is refused by name", async () => {
  const { sandbox, pi, peer } = await piAndPeer();
  sandbox.write("work/change.diff", "\ufeff+one\r\n+two\r\n");
  sandbox.write("work/large.log", "x".repeat(1_100_000));
  writeFileSync(join(pi.cwd, "image.png"), Buffer.from([0x89, 0x50, 0, 0]));
  const send = (attachment: object) => ({
    action: "send",
    to: "peer",
    message: "See this.",
    attachments: [attachment],
  });
  const given = [
    { path: "change.diff", name: "", content: "" },
    { path: "missing.txt" },
    { path: "image.png" },
    { path: "large.log" },
    { type: "file", name: "empty-handed" },
  ];
  const results = await pi.callTools(given.map((attachment) => parley(send(attachment))));
  expect(results.map(({ text }) => text)).toEqual(
    [
      /^Delivered/,
      /"missing.txt".*no such file/,
      /"image.png" is binary/,
      /"large.log".*1 MiB/,
      /"empty-handed" needs a path or content/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(peer.mail.map(({ message }) => message.content.attachments)).toEqual([
    [{ type: "file", name: "change.diff", content: "+one\n+two\n" }],
  ]);

  const [blind] = await sandbox.online({ name: "blind", args: ["--tools", "parley"] });
  expect((await blind.call(send({ path: "change.diff" }))).text).toContain("has no read tool");
});

describe("with git", () => {
  needsProgram("git");

  test("sessions in one repository see branches, get its broadcasts, and hear of each other's edits once", async () => {
    const sandbox = await useSandbox();
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd: sandbox.dir("shop"),
        stdio: "ignore",
      });
    git("init", "-b", "main");
    git("commit", "--allow-empty", "-m", "Start");
    git("worktree", "add", "-b", "feature", "../tree");
    const outsider = await Caller.join(sandbox, "outsider");
    const [a, b] = await sandbox.online({ name: "a", cwd: "shop" }, { name: "b", cwd: "tree/src" });
    expect((await a.call({ action: "list" })).text).toMatch(
      /"a".*branch main.*\n- "b".*branch feature.*\n- "outsider"/,
    );
    git("switch", "-c", "fix");
    await outsider.sees("a", { branch: "fix" });
    const { details } = await a.call({ action: "broadcast", cwd: ".", message: "Rebased.", urgency: "quiet" });
    expect(details.outcomes.map(({ to }) => to)).toEqual(["b"]);

    expect((await a.call({ path: "src/cart.ts", content: "1" }, "write")).text).not.toContain("parley");
    const requests = a.model.requests.length;
    expect((await b.call({ path: "cart.ts", content: "2" }, "write")).text).toMatch(
      /"src\/cart.ts" was also changed by "a"/,
    );
    expect((await b.call({ path: "cart.ts", content: "3" }, "write")).text).not.toContain("parley");
    expect(a.model.requests).toHaveLength(requests);
  });
});

test("a model that is held to the schema can clear its focus", async () => {
  const { pi, peer } = await piAndPeer();
  await pi.call({ action: "list", profile: { description: "checking how the focus is cleared" } });
  await pi.call({ action: "list", to: "", profile: { description: "none" } });
  expect((await peer.sees("pi")).description).toBeUndefined();
});
