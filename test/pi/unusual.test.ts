/** Sessions that are not the usual kind: no file, a file that fails, no model, scripts that call tools. */
import { mkdirSync, renameSync, rmdirSync } from "node:fs";
import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { hostIsAtLeast } from "../support/hosts.ts";
import { until, useSandbox } from "../support/index.ts";
import { piAndPeer, timesShown } from "../support/pair.ts";

const isShown = ({ type, message }) => type === "message_end" && message.role === "custom";

test("with --no-session, mail is let go once it is read, and a reload does not repeat it", async () => {
  const { pi, peer } = await piAndPeer({ args: ["--no-session"] });
  await peer.send("pi", "fleeting");
  await pi.model.saw("> fleeting");
  await until(async () => (await peer.heldFor("pi")) === 0);
  await pi.idle();
  await pi.reload();
  await pi.prompt("Anything?");
  expect(timesShown(pi.model.requests.at(-1), "fleeting")).toBe(1);
});

test.each(["kill", "quit"] as const)("mail that Pi could not write to its file outlives a %s", async (ending) => {
  const { sandbox, pi, peer } = await piAndPeer({ config: { inboundTrigger: "never" } });
  const file = pi.sessionFile as string;
  // A directory in its place fails every write, even for root.
  renameSync(file, `${file}.aside`);
  mkdirSync(file);
  await peer.send("pi", "unwritten");
  await pi.event(({ type }) => type === "extension_error");
  rmdirSync(file);
  renameSync(`${file}.aside`, file);
  await pi[ending]();
  expect(await peer.heldFor("pi")).toBe(1);

  const resumed = await sandbox.pi({ session: file });
  await resumed.received("unwritten");
  await resumed.prompt("Anything?");
  await until(async () => (await peer.heldFor("pi")) === 0);
  expect(resumed.mail()).toHaveLength(1);
});

test.each(["quit", "SIGTERM", "SIGHUP"] as const)(
  "a new session that ends by %s before it has a file leaves its mail held",
  async (how) => {
    const sandbox = await useSandbox();
    sandbox.config({ inboundTrigger: "never" });
    const peer = await Caller.join(sandbox, "peer");
    const pi = await sandbox.pi("new");
    await peer.sees("new");
    await peer.send("new", "early");
    await pi.event(isShown);
    expect(await peer.heldFor("new")).toBe(1);
    await (how === "quit" ? pi.quit() : pi.kill(how));
    expect(await peer.heldFor("new")).toBe(1);
  },
);

test("a session that has no model shows a question once, and its asker learns that nobody is answering", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  sandbox.write("agent/models.json", { providers: {} });
  const pi = await sandbox.pi({ name: "pi", model: false });
  await peer.sees("pi");
  await peer.send("pi", "Anybody there?", { kind: "ask" });
  await pi.event(isShown);
  await until(() => peer.conversation.asks.open[0]?.cause === "no_model");
  const { messages } = await pi.rpc("get_messages");
  expect(JSON.stringify(messages).split("> Anybody there?")).toHaveLength(2);
  expect(await pi.quit()).toBe(0);
});

test.runIf(hostIsAtLeast("1.11.0"))(
  "an answer that a codemode script waited for is kept, and not shown again",
  async () => {
    const { pi, peer } = await piAndPeer({ args: ["--tools", "+codemode"] });
    const code = 'return await tools.parley({ action: "ask", to: "peer", message: "Which port?" })';
    const calling = pi.call({ code }, "codemode");
    await peer.reply("Which port?", "8443");
    expect((await calling).text).toContain("> 8443");
    await until(async () => (await peer.heldFor("pi")) === 0);
    await pi.reload();
    expect((await pi.call({ action: "status" })).details.outstandingAsks).toEqual([]);
    expect(timesShown(pi.model.requests.at(-1), "8443")).toBe(1);
  },
);
