import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { runtimePaths } from "../../broker/process/paths.ts";
import { OLDEST_NODE } from "../../broker/process/platform.ts";
import { tryProcessLock } from "../../lib/process-lock.ts";
import { CHECKOUT } from "../support/cache.ts";
import { needsProgram, until, useSandbox } from "../support/index.ts";
import { useCommand } from "./setup.ts";
import { buildCommand, Shell } from "./shell.ts";

const useShell = useCommand();

async function useOwnInstall() {
  const { dir, bin, remove } = await buildCommand();
  onTestFinished(remove);
  return { dir, shell: new Shell(await useSandbox(), bin) };
}

async function troubles(shell: Shell) {
  const { code, json } = await shell.run("doctor --json");
  const found = json.filter(({ level }) => level !== "ok");
  for (const { cure } of found) expect(cure).toMatch(/\w/);
  expect(code).toBe(found.some(({ level }) => level === "problem") ? 1 : 0);
  return Object.fromEntries(found.map(({ check, text, cure }) => [check, `${text} ${cure}`]));
}

describe("doctor", () => {
  test("finds nothing wrong with a new install, and starts and makes nothing", async () => {
    const shell = await useShell();
    expect(await troubles(shell)).toEqual({});
    expect(existsSync(shell.sandbox.runtimeDir)).toBe(false);
  });

  test("names a bad setting, an open directory, and a file in the directory's place", async () => {
    const shell = await useShell();
    const { runtimeDir } = shell.sandbox;
    shell.sandbox.config({ confirmSend: "yes" });
    chmodSync(runtimeDir, 0o755);
    expect(await troubles(shell)).toEqual({
      config: expect.stringContaining('"confirmSend" must be'),
      directory: expect.stringContaining("mode 755"),
    });
    expect(readdirSync(runtimeDir)).toEqual(["config.json"]);
    rmSync(runtimeDir, { recursive: true });
    writeFileSync(runtimeDir, "");
    expect((await troubles(shell)).directory).toContain("not a directory");
  });

  test("names missing dependencies", async () => {
    const { sandbox, bin } = await useShell();
    const dir = sandbox.dir("no dependencies");
    cpSync(join(bin, "../.."), dir, { recursive: true });
    const shell = new Shell(sandbox, join(dir, "dist/cli.js"));
    const cure = expect.stringContaining(`"npm install" in ${dir}`);
    expect(await troubles(shell)).toEqual({ install: cure, lock: cure });
    for (const args of ["list", "inbox --as ci", "broker restart"])
      expect(await shell.run(args), args).toMatchObject({ code: 7, stderr: cure });
  });

  test("names a setting that it does not know, as a warning", async () => {
    const shell = await useShell();
    shell.sandbox.config({ colour: "blue" });
    expect(await shell.run("doctor")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/warning +config.*colour/),
    });
  });

  test("names a missing build, with the command that makes it", async () => {
    const { dir, shell } = await useOwnInstall();
    renameSync(join(dir, "dist"), join(dir, "elsewhere"));
    const found = await troubles(new Shell(shell.sandbox, join(dir, "elsewhere/cli.js")));
    expect(found).toEqual({ build: expect.stringContaining("npm run build --prefix") });
  });

  test("names a brokerCommand that cannot run, for which restart leaves the running broker alone", async () => {
    const shell = await useShell();
    shell.start("inbox --as ci --wait");
    await shell.sees(({ online }) => online);
    const pid = shell.sandbox.brokerPid();
    shell.sandbox.config({ brokerCommand: "no-such-program" });
    const cause = expect.stringMatching(/no-such-program.*brokerCommand/);
    expect(await troubles(shell)).toEqual({ install: cause });
    expect(await shell.run("broker restart")).toMatchObject({ code: 7, stderr: cause });
    expect(await shell.json("broker status")).toMatchObject({ pid });
  });

  test("names a broker that is frozen, which stop leaves alone", async () => {
    const shell = await useShell();
    shell.start("inbox --as ci --wait");
    await shell.sees(({ online }) => online);
    const pid = shell.sandbox.brokerPid() as number;
    process.kill(pid, "SIGSTOP");
    const [found, stop] = await Promise.all([troubles(shell), shell.run("broker stop")]);
    expect(found).toEqual({ broker: expect.stringContaining(`(process ${pid}) does not answer`) });
    expect(stop.code).toBe(7);
    process.kill(pid, "SIGCONT");
    expect(await shell.json("broker status")).toMatchObject({ pid });
  });

  test("names a process that holds the broker's lock and does not listen", async () => {
    const shell = await useShell();
    onTestFinished(tryProcessLock(runtimePaths(shell.sandbox.agentDir).ownershipLock));
    expect(await troubles(shell)).toEqual({ broker: expect.stringContaining("is not listening") });
  });
});

describe("a platform that cannot work", () => {
  const OLD_NODE = 'Object.defineProperty(process.versions, "node", { value: "18.20.4" });';
  const ALPINE = `const fs = require("node:fs"), { existsSync } = fs;
    fs.existsSync = (path) => path === "/etc/alpine-release" || existsSync(path);
    require("node:module").syncBuiltinESMExports();`;
  const OTHER_CPU = 'Object.defineProperty(process, "arch", { value: "s390x" });';

  test.for([
    ["an old Node", OLD_NODE, /needs Node 26 or newer.*is Node 18\.20\.4/],
    ["musl", ALPINE, /no build for Linux with musl/],
    ["another processor", OTHER_CPU, /no build for \w+-s390x/],
  ] as const)("%s is named by each command, and no broker starts", async ([, pretence, cause], { skip }) => {
    skip(pretence === ALPINE && process.platform !== "linux", "needs Linux");
    const { sandbox, bin } = await useShell();
    const preload = sandbox.write("pretend.cjs", pretence);
    const shell = new Shell(sandbox, bin, {
      NODE_OPTIONS: `${sandbox.env.NODE_OPTIONS ?? ""} -r ${JSON.stringify(preload)}`,
    });
    for (const args of ["list", "broker restart", "doctor"]) {
      const { code, stdout, stderr } = await shell.run(args);
      expect(stdout + stderr, args).toMatch(cause);
      expect(stdout + stderr, args).not.toContain("npm install");
      expect(code, args).toBeGreaterThan(0);
    }
    expect([sandbox.processes(), existsSync(sandbox.runtimeDir)]).toEqual([[], false]);
  });

  test("a broker whose own command has an old Node exits before anybody can join it", async () => {
    const shell = await useShell();
    const loader = pathToFileURL(join(CHECKOUT, "node_modules/tsx/dist/loader.mjs")).href;
    const pretend = pathToFileURL(shell.sandbox.write("pretend.cjs", OLD_NODE)).href;
    shell.sandbox.config({ brokerCommand: process.execPath, brokerArgs: ["--import", loader, "--import", pretend] });
    const cause = expect.stringContaining("is Node 18.20.4");
    expect(await shell.run("list")).toMatchObject({ code: 7, stderr: cause });
    expect(await troubles(shell)).toEqual({ install: cause });
    expect(shell.sandbox.brokerPid()).toBeUndefined();
  });

  test("the oldest Node that is accepted is the one in package.json", () => {
    expect(JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8")).engines.node).toBe(`>=${OLDEST_NODE}`);
  });
});

describe("broker", () => {
  test.each([{}, { PI_PARLEY_TRANSPORT: "tcp" }])(
    "status and stop start none, and stop keeps mail: %o",
    async (env) => {
      const shell = await useShell(env);
      expect((await shell.run("broker status")).code).toBe(7);
      expect(await shell.json("broker stop")).toEqual({ stopped: false });
      await shell.open("ci");
      const holder = await shell.session("keeps the broker from idling");
      onTestFinished(() => holder.close());
      await shell.json("send ci kept");
      const pid = shell.sandbox.brokerPid();
      // A stale PID file must not matter.
      writeFileSync(join(shell.sandbox.runtimeDir, "broker.pid"), `${process.pid}\n`);
      expect(await shell.json("broker status")).toMatchObject({ running: true, pid, upToDate: true });
      expect(await shell.json("broker stop")).toMatchObject({ stopped: true, pid });
      expect((await shell.run("broker status")).code).toBe(7);
      expect(await shell.lines("inbox --as ci")).toMatchObject([{ text: "kept" }]);
    },
  );

  test("restart replaces a broker that is out of date, and a waiting ask still gets its answer", async () => {
    const { dir, shell } = await useOwnInstall();
    await shell.open("ci");
    // This call belongs to another install, and redials the moment that the broker stops.
    const asking = new Shell(shell.sandbox, (await useShell()).bin).start("ask ci hello");
    await shell.lines("inbox --as ci --wait");

    appendFileSync(join(dir, "broker/protocol/limits.ts"), "\n");
    expect((await troubles(shell)).version).toMatch(/other code.*broker restart/);
    const manifest = join(dir, "package.json");
    writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, "utf8")), version: "99.0.0" }));
    expect((await troubles(shell)).version).toMatch(/is older than.*99\.0\.0.*broker restart/);

    const replacedPid = shell.sandbox.brokerPid();
    expect(await shell.json("broker restart")).toMatchObject({ version: "99.0.0", upToDate: true, replacedPid });
    expect(await troubles(shell)).toEqual({});
    await shell.json("reply --as ci yes");
    expect(await asking.ended).toMatchObject({ code: 0, stdout: "yes\n" });
  });
});

describe("watch", () => {
  test("prints each change once, and never a body", async () => {
    const shell = await useShell();
    await shell.open("ci");
    const [text, json] = [shell.start("watch"), shell.start("watch --json")];
    await text.prints("Nobody is waiting.");
    const asking = shell.start("ask ci confidential --as bot");
    await text.prints(/WAITING.*\nbot +ci +\d+ s[\s\S]*MAIL FOR.*\nci +1 /);
    await json.prints("waitingOn");
    await asking.kill();
    for (const { code, stdout } of [await text.kill(), await json.kill()]) {
      expect(code).toBe(0);
      expect(stdout).not.toContain("confidential");
    }
    expect(new Set(json.stdout.split("\n")).size).toBe(json.lines.length + 1);
  });

  describe("on a terminal", () => {
    needsProgram("tmux");

    test("fits a small window, follows changes, and gives the screen back", async () => {
      const shell = await useShell();
      const { root, env } = shell.sandbox;
      const tmux = (...args: string[]) =>
        execFileSync("tmux", ["-u", "-S", join(root, "tmux"), "-f", "/dev/null", ...args], { env, encoding: "utf8" });
      const shows = (pattern: RegExp) =>
        until(
          () => pattern.test(tmux("capture-pane", "-p")),
          () => tmux("capture-pane", "-p"),
        );
      await shell.open("ci");
      const script = 'trap : INT; echo before; "$0" "$1" watch; echo "exit $?"; cat';
      tmux("new-session", "-d", "-x", "40", "-y", "9", "sh", "-c", script, process.execPath, shell.bin);
      await shows(/Nobody is waiting/);
      shell.start("ask ci hello --as bot");
      await shows(/^pi-parley watch.*\n\nWAITING.*\nbot +ci[\s\S]*… \d+ more lines/);
      tmux("send-keys", "C-c");
      await shows(/^before\nexit 0/);
    });
  });
});
