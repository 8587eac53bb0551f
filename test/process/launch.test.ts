import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join, parse } from "node:path";
import { expect, test } from "vitest";
import type { Intent } from "../../conversation/intent.ts";
import { deliveryResult } from "../../message-results.ts";
import { launcherCommandLine, PROJECT_LAUNCH_NAMESPACE } from "../../project-agent.ts";
import { Caller } from "../support/client.ts";
import { needsPosix, until, useSandbox } from "../support/index.ts";
import { World } from "../support/memory/world.ts";
import type { Sandbox } from "../support/sandbox.ts";

const launching = (cwd: string, more: Partial<Intent> = {}): Intent => ({
  kind: "note",
  to: { cwd },
  text: "hello",
  launch: { focus: true },
  ...more,
});
const SHOWN = { now: 0, room: Number.POSITIVE_INFINITY };
const provider = (name: string) => ({
  name,
  presence: { extensions: [{ namespace: PROJECT_LAUNCH_NAMESPACE, ownerEligible: false }] },
});

test("any directory name reaches the command as plain text, bare, in quotes and in the variable", async () => {
  needsPosix("sh");
  const sandbox = await useSandbox();
  const root = sandbox.dir('it\'s $(touch a) `touch b`; "$&" {root} * \\\n-x');
  sandbox.config({
    projectLauncher: `printf '%s\\0' {root} "{root}/d" '{root}' "$PI_PARLEY_PROJECT_ROOT" "$PWD" "$PI_PARLEY_STABLE_ID" > ../seen.part; mv ../seen.part ../seen`,
  });
  const a = await Caller.join(sandbox, "a", { env: { PI_PARLEY_STABLE_ID: "mine" } });
  const sending = a.conversation.deliver(launching(root));
  await until(() => existsSync(join(sandbox.root, "seen")));
  expect(readFileSync(join(sandbox.root, "seen"), "utf8").split("\0")).toEqual([
    root,
    `${root}/d`,
    root,
    root,
    root,
    "",
    "",
  ]);
  expect(readdirSync(root)).toEqual([]);

  const newcomer = await Caller.join(sandbox, "newcomer", { cwd: root });
  expect(deliveryResult(launching(root), await sending, SHOWN).details).toMatchObject({
    delivery: "delivered",
    openedProjectPane: true,
    projectRoot: root,
    projectLauncher: "configured-command",
  });
  await newcomer.received("hello");
});

test.each([
  [undefined, "work", "no launcher is set up"],
  ["exit 7", "work", "code 7"],
  ['sh -c "cd {root} && touch ran"', "work", "inside a quoted command"],
  ["./open.sh {root}", "work", "would be a file of the project"],
  ["touch ran", "missing", "is not a directory"],
])("the launcher %j in %s does not start, and says why", async (projectLauncher, dir, cause) => {
  const sandbox = await useSandbox();
  sandbox.dir("work");
  sandbox.config({ projectLauncher });
  const intent = launching(join(sandbox.root, dir));
  const report = deliveryResult(intent, await new Caller(sandbox, "a").conversation.deliver(intent), SHOWN);
  expect(report).toMatchObject({
    text: expect.stringContaining(cause),
    details: { error: true, projectLaunch: { stage: "launch", outcome: "not-started" } },
  });
  expect(readdirSync(join(sandbox.root, "work"))).toEqual([]);
});

/** A command that stands in for a terminal: it writes `who` and its arguments to the file `seen`. */
function writeTerminal(sandbox: Sandbox, dir: string, who: string): void {
  const seen = JSON.stringify(join(sandbox.root, "seen"));
  const script = sandbox.write(
    `${who}.cjs`,
    `const fs = require("node:fs");
     fs.writeFileSync(${seen} + ".part", JSON.stringify(["${who}", ...process.argv.slice(2)]));
     fs.renameSync(${seen} + ".part", ${seen});`,
  );
  if (process.platform === "win32") sandbox.write(join(dir, "term.cmd"), `@"${process.execPath}" "${script}" %*\r\n`);
  else chmodSync(sandbox.write(join(dir, "term"), `#!/bin/sh\nexec "${process.execPath}" "${script}" "$@"\n`), 0o755);
}

async function launchIn(sandbox: Sandbox, root: string): Promise<string[]> {
  writeTerminal(sandbox, "bin", "installed");
  sandbox.config({ projectLauncher: "term -d {root} pi" });
  const PATH = [".", "", "tools", sandbox.dir("bin"), process.env.PATH].join(delimiter);
  const a = await Caller.join(sandbox, "a", { env: { PATH } });
  void a.conversation.deliver(launching(root));
  await until(() => existsSync(join(sandbox.root, "seen")));
  return JSON.parse(readFileSync(join(sandbox.root, "seen"), "utf8"));
}

test("the launcher on PATH runs, and never the project's file of that name", async () => {
  const sandbox = await useSandbox();
  const root = sandbox.dir("my prøject (1)");
  for (const dir of [root, join(root, "tools")]) writeTerminal(sandbox, dir, "project");
  expect(await launchIn(sandbox, root)).toEqual(["installed", "-d", root, "pi"]);
});

test("the root of a drive or file system arrives as one argument", async () => {
  const sandbox = await useSandbox();
  const { root } = parse(sandbox.root);
  const [, , directory, last] = await launchIn(sandbox, root);
  expect([join(directory), last]).toEqual([root, "pi"]);
});

test("on POSIX, a placeholder inside a single-quoted command is refused as well", () => {
  expect(() => launcherCommandLine("sh -c 'cd {root} && pi'", "linux")).toThrow("inside a quoted command");
});

test("on Windows, too, the shell gets the directory only through the variable", () => {
  expect(launcherCommandLine('wt -d {root} pi "{root}\\notes"', "win32")).toBe(
    'wt -d "%PI_PARLEY_PROJECT_ROOT%" pi "%PI_PARLEY_PROJECT_ROOT%\\notes"',
  );
  expect(() => launcherCommandLine('cmd /c "cd {root} && pi"', "win32")).toThrow("inside a quoted command");
});

test("the earliest provider is asked in place of the command, and a peer that is there needs no launch", async () => {
  const { root } = await useSandbox();
  const world = new World();
  const [a, first, second] = await world.joinAll(
    { name: "a", config: { projectLauncher: "touch ran", piCommand: "pi-nightly" } },
    provider("first"),
    provider("second"),
  );
  const sending = a.begin(launching(root, { to: { to: "any name", cwd: root }, launch: { focus: false } }));
  await world.pass(3000);
  const newcomer = await world.join({ name: "newcomer", cwd: root });
  expect(await world.finish(sending)).toMatchObject({
    launch: { outcome: "request-accepted", launcher: "first" },
    outcomes: [{ delivery: "delivered" }],
  });
  expect((await world.finish(a.begin(launching(root)))).launch).toBeUndefined();
  expect(first.texts.map((text) => JSON.parse(text))).toEqual([
    { type: "pi-parley/project-launch-request", root, command: "pi-nightly", focus: false },
  ]);
  expect([newcomer.mail.length, second.mail.length, existsSync(join(root, "ran"))]).toEqual([2, 0, false]);
});

test("a later stage that fails leaves the earlier ones in the result", async () => {
  const { root } = await useSandbox();
  const world = new World();
  const [a] = await world.joinAll("a", provider("launcher"));
  const result = async (sending: ReturnType<typeof a.begin>) =>
    deliveryResult(launching(root), await world.finish(sending), SHOWN);
  const stalled = { projectLaunch: { outcome: "request-accepted", stage: "registration" }, error: true };

  expect(await result(a.begin(launching(root)))).toMatchObject({
    details: stalled,
    text: expect.stringMatching(/accepted the request[\s\S]*within 20 s.*may still be starting/),
  });

  const crowded = a.begin(launching(root));
  await world.pass();
  a.freeze();
  const newcomers = await world.joinAll({ name: "one", cwd: root }, { name: "two", cwd: root });
  a.thaw();
  expect(await result(crowded)).toMatchObject({ details: stalled, text: expect.stringContaining("2 new sessions") });
  expect(newcomers.flatMap(({ mail }) => mail)).toEqual([]);
});

test("consent comes before a launch", async () => {
  const { root } = await useSandbox();
  const [a, launcher] = await new World().joinAll("a", provider("launcher"));
  const plans: unknown[] = [];
  expect(
    (await a.send({ cwd: root }, "hi", { launch: { focus: true }, consent: async (plan) => plans.push(plan) === 0 }))
      .code,
  ).toBe("E_CANCELLED");
  expect([plans, launcher.mail]).toEqual([[{ recipients: [], launchIn: root }], []]);
});
