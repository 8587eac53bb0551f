/** The packed package, as a Windows user has it: its command, and two real Pi processes that load it. */
import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Running, Shell } from "../cli/shell.ts";
import { parley, until, useSandbox } from "../support/index.ts";

const PACKED = process.env.PARLEY_TEST_PACKED as string;
const TRANSPORTS = ["pipe", "tcp"];

async function useShell(env: NodeJS.ProcessEnv = {}): Promise<Shell> {
  return new Shell(await useSandbox(), join(PACKED, "dist/cli.js"), env);
}

/** Opens a file as a virus scanner or an editor might, until the test ends. */
function holdOpen(path: string): number {
  const descriptor = openSync(path, "r");
  onTestFinished(() => closeSync(descriptor));
  return descriptor;
}

async function sessionsOf(shell: Shell): Promise<number | undefined> {
  return (await shell.run("broker status --json")).json.sessions;
}

test("this is Windows Node", () => {
  expect(process.platform).toBe("win32");
});

test("two Pi sessions and the command converse, and mail outlives its recipient and the broker", async () => {
  const shell = await useShell();
  const { sandbox } = shell;
  sandbox.settings({ packages: [PACKED] });
  const builderOptions = { name: "builder", cwd: "sërvice (1)", parley: false } as const;
  const [planner, builder] = await sandbox.online({ name: "planner", parley: false }, builderOptions);

  builder.model.script(parley({ action: "reply", message: "8443 ✓" }));
  expect((await planner.call({ action: "ask", to: "builder", message: "Which port? 日本" })).text).toContain("8443 ✓");
  await builder.idle();
  builder.model.script(parley({ action: "reply", message: "still 8443" }));
  expect(await shell.run(["ask", "builder", "And now?"])).toMatchObject({ code: 0, stdout: "still 8443\n" });
  await builder.idle();

  const cwd = sandbox.dir(builderOptions.cwd);
  for (const spelling of [cwd.toUpperCase(), cwd.replaceAll("\\", "/"), "..\\SëRVICE (1)\\"])
    expect((await planner.call({ action: "list-cwd", cwd: spelling })).text, spelling).toContain("builder");

  const { sessionFile } = await builder.state();
  await builder.quit();
  await planner.call({ action: "send", to: "builder", message: "while you were out" });
  await sandbox.killBroker();
  const resumed = await sandbox.pi({ ...builderOptions, session: sessionFile });
  await resumed.model.saw("while you were out");
  expect((await shell.run("doctor")).code).toBe(0);
});

describe.each(TRANSPORTS)("over %s", (transport) => {
  const env = { PI_PARLEY_TRANSPORT: transport };

  test("racing starts reach one broker, and so does the race after it is killed", async () => {
    const shell = await useShell(env);
    const names = ["a", "b", "c", "d", "e", "f"];
    const readers = names.map((name) => shell.start(`inbox --as ${name} --wait`));
    await until(async () => (await sessionsOf(shell)) === names.length);
    await shell.sandbox.killBroker();
    await until(async () => (await sessionsOf(shell)) === names.length);
    for (const name of names) await shell.json(["send", name, `for ${name}`]);
    expect(await Promise.all(readers.map(({ ended }) => ended))).toMatchObject(
      names.map((name) => ({ code: 0, stdout: expect.stringContaining(`for ${name}`), stderr: "" })),
    );
  });

  test("a frozen broker is reported, however many clients are already waiting for it", async () => {
    const { sandbox, bin } = await useShell();
    const [freeze, frozen] = ["freeze", "frozen"].map((name) => JSON.stringify(join(sandbox.root, name)));
    const freezer = sandbox.write(
      "freezer.cjs",
      `const fs = require("node:fs");
       if (process.argv[1].endsWith("launch.cjs")) setInterval(() => {
         if (!fs.existsSync(${freeze})) return;
         fs.writeFileSync(${frozen}, "");
         Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
       }, 20);`,
    );
    const shell = new Shell(sandbox, bin, {
      ...env,
      NODE_OPTIONS: `${sandbox.env.NODE_OPTIONS} -r ${JSON.stringify(freezer)}`,
    });
    shell.start("inbox --as ci --wait");
    await until(async () => (await sessionsOf(shell)) === 1);
    sandbox.write("freeze", "");
    await until(() => existsSync(JSON.parse(frozen)));
    // A pipe has four free instances. Windows makes the fifth client wait for 30 s, unless the client gives up first.
    const calls = await Promise.all(Array.from({ length: 6 }, () => shell.run("broker status")));
    for (const call of calls)
      expect(call).toMatchObject({ code: 7, stderr: expect.stringContaining("does not answer") });
  });
});

test("one agent directory by two spellings has one broker", async () => {
  const shell = await useShell();
  shell.start("inbox --as ci --wait");
  await until(async () => (await sessionsOf(shell)) === 1);
  const { agentDir } = shell.sandbox;
  for (const spelling of [agentDir.toUpperCase().replaceAll("\\", "/"), `\\\\?\\${agentDir}`]) {
    const env = { PI_CODING_AGENT_DIR: spelling };
    expect(await shell.lines("list", { env }), spelling).not.toEqual([]);
    expect((await shell.json("broker status", { env })).pid).toBe(shell.sandbox.brokerPid());
  }
});

test("a broker starts while a reader holds the last one's files", async () => {
  const shell = await useShell();
  const reader = shell.start("inbox --as ci --wait");
  await until(async () => (await sessionsOf(shell)) === 1);
  for (const name of ["broker.pid", "broker.port.json"]) holdOpen(join(shell.sandbox.runtimeDir, name));
  await shell.sandbox.killBroker();
  await shell.json("send ci hello");
  await reader.prints("hello");
  expect(await shell.json("broker restart")).toMatchObject({ pid: shell.sandbox.brokerPid() });
});

test("a released body leaves the disk while a reader holds the journal, and other mail stays", async () => {
  const shell = await useShell();
  const state = join(shell.sandbox.runtimeDir, "state");
  await shell.open("ci", "other");
  await shell.json("send other kept");
  await shell.json("send ci confidential");
  const holding = readdirSync(state).filter((name) => readFileSync(join(state, name), "utf8").includes("confidential"));
  const held = holding.map((name) => holdOpen(join(state, name)));
  expect(held).not.toEqual([]);
  await shell.lines("inbox --as ci");
  await shell.json("broker stop");
  for (const file of [...held, ...readdirSync(state).map((name) => join(state, name))])
    expect(readFileSync(file, "utf8")).not.toContain("confidential");
  expect(await shell.lines("inbox --as other")).toMatchObject([{ text: "kept" }]);
});

test("brokerCommand can be a batch file, such as npx", async () => {
  const shell = await useShell();
  const launch = sandboxLauncher(shell);
  shell.sandbox.config({ brokerCommand: "launch", brokerArgs: ["two words", "a&b", "trailing\\"] });
  const env = { PATH: `${launch.dir};${shell.sandbox.env.PATH}` };
  await shell.lines("list", { env });
  expect(JSON.parse(readFileSync(launch.record, "utf8"))).toEqual([
    "two words",
    "a&b",
    "trailing\\",
    join(PACKED, "broker", "broker.ts"),
  ]);
});

/** A `launch.cmd` that records its arguments and runs the broker. */
function sandboxLauncher({ sandbox }: Shell): { dir: string; record: string } {
  const record = join(sandbox.root, "arguments");
  sandbox.write(
    "bin/launch.cjs",
    `require("node:fs").writeFileSync(${JSON.stringify(record)}, JSON.stringify(process.argv.slice(2)));
     require(${JSON.stringify(join(PACKED, "broker", "launch.cjs"))});`,
  );
  sandbox.write("bin/launch.cmd", '@node "%~dp0launch.cjs" %*\r\n');
  return { dir: sandbox.dir("bin"), record };
}

test("the reply hint for a name with a space works in cmd.exe", async () => {
  const shell = await useShell();
  await shell.open("my bot");
  const asking = shell.start(["ask", "my bot", "Ready?"]);
  const { stdout } = await shell.run(["inbox", "--as", "my bot", "--wait"]);
  const [, words] = /pi-parley (reply .*) MESSAGE/.exec(stdout);
  const line = `"${process.execPath}" "${shell.bin}" ${words} yes`;
  const replying = new Running(spawn(line, { shell: true, env: shell.sandbox.env }));
  expect(await replying.ended).toMatchObject({ code: 0 });
  expect(await asking.ended).toMatchObject({ code: 0, stdout: "yes\n" });
});
