import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useCommand } from "../cli/setup.ts";
import { parley } from "../support/index.ts";
import { SessionFile } from "./sessions.ts";

const useShell = useCommand();

test("the log has what real sessions and scripts said, after everyone has quit", async () => {
  const shell = await useShell();
  const { sandbox } = shell;
  const [planner, builder, ghost, scoped] = await sandbox.online(
    "planner",
    { name: "builder", args: ["--session-dir", sandbox.dir("elsewhere")] },
    { name: "ghost", args: ["--no-session"] },
    { name: "scoped", env: { PI_PARLEY_SCOPE_ID: "web" } },
  );
  const long = `${"A long question. ".repeat(10)}Which port?`;
  builder.model.script(parley({ action: "reply", message: "8443" }));
  await planner.call({ action: "ask", to: "builder", message: long });
  await shell.open("ci");
  await builder.idle();
  await builder.call({ action: "ask", to: "ci", message: "Green?", blocking: false });
  await shell.lines("inbox --as ci");
  await shell.lines(["reply", "--as", "ci", "All green."]);
  await builder.received("All green.");
  await shell.lines(["send", "user", "Between a script and the person", "--as", "ci"]);
  await ghost.call({ action: "send", to: "user", message: "Kept nowhere" });
  await scoped.call({ action: "send", to: "user", message: "In another scope" });
  await Promise.all([planner, builder, ghost, scoped].map((pi) => pi.quit()));
  await shell.run("broker stop");

  const said = async (args: string, env = {}) =>
    (await shell.lines(`log${args}`, { env })).map(
      (m) => `${m.from.name}>${m.to.name} ${m.kind} ${m.outcome}: ${m.text}`,
    );
  expect(await said("")).toEqual([
    `planner>builder ask answered: ${long}`,
    "builder>planner answer delivered: 8443",
    "builder>ci ask answered: Green?",
    "ci>builder answer delivered: All green.",
    expect.stringMatching(/^ci>user note \w+: Between a script and the person$/),
  ]);
  expect(await said(" --with PLANNER --grep PORT --since 1h")).toHaveLength(1);
  expect(await said("", { PI_PARLEY_SCOPE_ID: "web" })).toEqual([expect.stringContaining("In another scope")]);
  expect(sandbox.brokerPid()).toBeUndefined();

  rmSync(join(sandbox.root, "elsewhere"), { recursive: true });
  expect((await said(" --with planner")).join()).toContain(long);
  rmSync(join(sandbox.agentDir, "sessions"), { recursive: true });
  expect(await said(" --with planner")).toEqual([]);
});

test("a body cannot pass for a heading, --follow goes on, and bad options are named", async () => {
  const shell = await useShell();
  const [a, b] = ["a", "b"].map((name) => new SessionFile(shell.sandbox.agentDir, name));
  const old = new SessionFile(shell.sandbox.agentDir, "old", { old: true });
  old.received(a.party, a.message("m0", "from before"));
  a.tell(b, "m1", "one\x1b[2J\r2027-01-04 10:00  user → b  note", { kind: "ask" });
  const following = shell.start("log --follow");
  await following.prints(/^\S+ \d\d:\d\d {2}a → b {2}question m1 · no answer yet\n {2}> one\\u001b\[2J\n {2}> 2027/);
  b.tell(a, "m2", "two", { kind: "answer", replyTo: "m1" });
  await following.prints(/b → a {2}answer m2\n {2}re m1: "one.*\n {2}> two\n$/);
  const { stdout, stderr } = await following.kill();
  expect(stdout.match(/question m1/g)).toHaveLength(1);
  expect(stderr).toContain("--unknown-scope");
  expect(await shell.lines("log --unknown-scope")).toHaveLength(3);
  expect(await shell.run("log --since yesterday")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--since"),
  });
});
