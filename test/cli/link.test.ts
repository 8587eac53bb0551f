import { spawn } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { planLink } from "../../cli/link/plan.ts";
import { needsProgram, until } from "../support/index.ts";
import { useCommand } from "./setup.ts";
import { buildCommand, type Running, Shell } from "./shell.ts";
import { startSshd } from "./sshd.ts";

const useShell = useCommand();
const states = (link: Running) => link.lines.map(({ state }) => state);
const linked = (link: Running, times = 1) =>
  until(
    () => states(link).filter((state) => state === "linked").length >= times,
    () => `the link:\n${link.stdout}${link.stderr}`,
  );

describe("options", () => {
  test.each(["-oProxyCommand=x", "a;b", "$(id)", "`id`", "a b", "me@-x", "a\nb", ""])("%j is no host", (host) => {
    expect(() => planLink(host, {})).toThrow("is not an SSH host");
  });

  test.each(["box", "me@box.example", "ssh://me@[::1]:2222", "fe80::1%eth0"])("%j is a host", (host) => {
    expect(planLink(host, {})).toMatchObject({ host, scopes: [{ here: null, there: null }] });
  });

  test("scopes pair up, and a blank or repeated one is refused", () => {
    expect(planLink("box", { scope: ["web", " api = backend ", "=ops"] }).scopes).toEqual([
      { here: "web", there: "web" },
      { here: "api", there: "backend" },
      { here: null, there: "ops" },
    ]);
    for (const scope of [[""], ["a=b=c"], ["a", "a=b"], ["a=c", "b=c"]])
      expect(() => planLink("box", { scope }), `${scope}`).toThrow(/--scope/);
  });

  test("a remote ~ is the directory where an SSH command starts", () => {
    const options = { "remote-path": "~/bin:/opt/~:~", "remote-command": "-x", "remote-agent-dir": "~/.pi" };
    expect(planLink("box", options).remote).toEqual({ path: "./bin:/opt/~:.", command: "./-x", agentDir: "./.pi" });
  });
});

describe("over a real sshd", () => {
  const program = needsProgram("sshd");

  /** Two sandboxes. The far one has the command where `pi install` puts it, and not on its PATH. */
  async function machines(farEnv = {}) {
    const [near, far] = [await useShell(), await useShell(farEnv)];
    symlinkSync(far.bin, join(far.sandbox.dir("agent/npm/node_modules/.bin"), "pi-parley"));
    const sshd = await startSshd(program, far.sandbox, farEnv);
    const link = (host = "far", ...args: string[]) =>
      near.start(["link", host, "--json", "--ssh-config", sshd.config, ...args]);
    return { near, far, sshd, link };
  }

  async function exchange(near: Shell, far: Shell, question = "ping") {
    const reader = far.start("inbox --as ci --wait --json");
    // Keeps the mailbox listed across the link between the inbox and the reply.
    const keeper = far.start("ask sink hold --as ci");
    await near.sees(({ name, federation }) => name === "ci" && federation);
    const asking = near.start("ask ci", { input: question });
    expect((await reader.ended).lines).toMatchObject([{ text: question, from: { federation: {} } }]);
    await far.json("reply --as ci pong");
    expect(await asking.ended).toMatchObject({ code: 0, stdout: "pong\n" });
    await keeper.kill();
  }

  test.each([{}, { PI_PARLEY_TRANSPORT: "tcp" }])(
    "one login starts both brokers, and Ctrl+C ends it: %o",
    async (env) => {
      const { near, far, sshd, link } = await machines(env);
      far.sandbox.write("home/.bashrc", "printf 'Welcome, with no line break'\n");
      // What a person's config asks of their own logins must not apply.
      appendFileSync(
        sshd.config,
        `RequestTTY force
         RemoteCommand false
         LocalForward ${near.sandbox.root}/fwd /none
         PermitLocalCommand yes
         LocalCommand touch ${near.sandbox.root}/fwd
         ControlMaster auto
         ControlPersist yes
         ControlPath ${near.sandbox.root}/fwd
         SessionType none
         StdinNull yes
         ForkAfterAuthentication yes
         LogLevel DEBUG3
         IgnoreUnknown UseKeychain
         UseKeychain yes\n`,
      );
      const running = link("far", "--label", "laptop");
      await linked(running);
      await far.open("sink");
      await exchange(near, far, "é".repeat(16_000));
      expect(sshd.logins()).toBe(1);
      expect(existsSync(join(near.sandbox.root, "fwd"))).toBe(false);

      near.start("inbox --as local --wait");
      await far.sees(({ federation }) => federation?.originLabel === "laptop");
      expect(await running.kill()).toMatchObject({ code: 0, stderr: "" });
      expect(states(running)).toEqual(["connecting", "linked", "closed"]);
      await until(async () => !(await far.json("list")).some(({ federation }) => federation), "the roster to go");
      const left = () => [...near.sandbox.processes(), ...far.sandbox.processes()];
      await until(() => !left().some(({ command }) => /bridge/.test(command)), "ssh and the bridge to exit");
    },
  );

  test("a banner is shown as plain text, once, even if the config silences ssh", async () => {
    const { far, sshd, link } = await machines();
    writeFileSync(sshd.banner, "Approve this login at the desk.\x1b]0;title\x07\n");
    appendFileSync(sshd.config, "LogLevel QUIET\n");
    const running = link();
    await linked(running);
    await far.sandbox.killBroker();
    await linked(running, 2);
    const { stderr } = await running.kill();
    expect(stderr.match(/Approve this login/g)).toHaveLength(1);
    expect(stderr).not.toContain("\x1b");
  });

  test("uses a shared master while it answers, and logs in by itself once it is silent", async () => {
    const { near, far, sshd, link } = await machines();
    const socket = join(near.sandbox.root, "master");
    appendFileSync(sshd.config, `ControlPath ${socket}\n`);
    spawn("ssh", ["-F", sshd.config, "-MN", "far"], { env: near.sandbox.env, stdio: "ignore" });
    await until(() => existsSync(socket), "the master");
    const shared = link();
    await linked(shared);
    await far.open("sink");
    await exchange(near, far);
    expect(sshd.logins()).toBe(1);
    expect((await shared.kill()).code).toBe(0);
    await until(() => !far.sandbox.processes().some(({ command }) => /bridge/.test(command)), "the bridge to exit");

    sshd.freeze();
    await linked(link());
    expect(sshd.logins()).toBe(2);
  });

  test("comes back, with growing pauses, after sshd or either broker is killed", async () => {
    const { near, far, sshd, link } = await machines();
    const running = link();
    await linked(running);
    sshd.kill();
    await until(() => states(running).filter((state) => state === "retrying").length >= 2, "two tries");
    const [first, second] = running.lines.filter(({ state }) => state === "retrying");
    expect(second.retryInMs).toBeGreaterThan(first.retryInMs);
    sshd.resume();
    await linked(running, 2);
    await far.sandbox.killBroker();
    await linked(running, 3);
    await near.sandbox.killBroker();
    await linked(running, 4);
    await far.open("sink");
    await exchange(near, far);
  });

  test("a mailbox answers a remote question from a later call", async () => {
    const { near, far, link } = await machines();
    await linked(link());
    const reader = far.start("inbox --as ci --wait");
    await near.sees(({ name }) => name === "ci");
    await near.json("ask ci ping --as bot --no-wait");
    await reader.ended;
    // Otherwise the row that is awaited below could be the asker's, about to go.
    await until(
      async () => (await far.json("watch --once")).some(({ name, online }) => name === "bot" && !online),
      "the asker to leave",
    );
    const answer = near.start("inbox --as bot --wait --json");
    await far.sees(({ name, federation, online }) => name === "bot" && federation && online);
    await far.json("reply --as ci pong");
    expect((await answer.ended).lines).toMatchObject([{ kind: "answer", text: "pong" }]);
  });

  test("joins only the scopes that it is given, and paths stay text", async () => {
    const { near, far, link } = await machines();
    const agentDir = far.sandbox.dir("it's $(touch marker) `x` \\ é;");
    const command = join(agentDir, 'the "command"');
    symlinkSync(far.bin, command);
    await linked(link("far", "--scope", "web=site", "--remote-agent-dir", agentDir, "--remote-command", command));
    const there = new Shell(far.sandbox, far.bin, { PI_CODING_AGENT_DIR: agentDir });
    there.start("inbox --as hidden --wait");
    await there.sees(({ online }) => online);
    there.start("inbox --as shown --wait", { env: { PI_PARLEY_SCOPE_ID: "site" } });
    const web = new Shell(near.sandbox, near.bin, { PI_PARLEY_SCOPE_ID: "web" });
    await web.sees(({ name }) => name === "shown");
    expect(await web.json("list")).toHaveLength(1);
    expect(await near.json("list")).toEqual([]);
  });

  test("each thing that a person has to fix has its own message, and is not tried again", async () => {
    const { near, far, sshd, link } = await machines();
    const failure = async (running: Running) => {
      expect((await running.ended).code, running.stdout).toBe(8);
      expect(running.lines).toHaveLength(2);
      return `${running.lines[1].code} ${running.stderr.trim().split("\n").at(-1)}`;
    };
    expect(await failure(link("far-wrong-key"))).toMatch(/^E_SSH_REFUSED .*refused your SSH key/);
    expect(await failure(link("far-unknown"))).toMatch(/^E_SSH_HOST_KEY /);
    expect(await failure(link("far", "--remote-command", "no-such-parley"))).toMatch(/^E_REMOTE_MISSING .*pi install/);
    expect(
      await failure(link("far", "--remote-agent-dir", near.sandbox.agentDir, "--remote-command", far.bin)),
    ).toMatch(/^E_SAME_BROKER /);
    expect(await failure(near.start("link far --json", { env: { PATH: near.sandbox.dir("empty") } }))).toMatch(
      /^E_SSH_MISSING /,
    );
    far.sandbox.config({ enabled: false });
    expect(await failure(link())).toMatch(/^E_REMOTE_FAILED .*turned off/);
    sshd.kill();
    expect(await failure(link())).toMatch(/^E_SSH_FAILED .*could not reach far/);
  });

  test("a remote with no Node on its PATH says so, and --remote-path fixes it", async () => {
    const [near, far] = [await useShell(), await useShell()];
    const PATH = far.sandbox.dir("only-sh");
    symlinkSync("/bin/sh", join(PATH, "sh"));
    const { config } = await startSshd(program, far.sandbox, { PATH });
    const args = ["link", "far", "--json", "--ssh-config", config, "--remote-command", far.bin];
    expect((await near.run(args)).stderr).toContain("Node is not on the PATH");
    await linked(near.start([...args, "--remote-path", join(process.execPath, "..")]));
  });

  test.each([
    ["cli/link/bridge-protocol.ts", "BRIDGE_PROTOCOL = "],
    ["broker/links/protocol.ts", "PEER_PROTOCOL_VERSION = "],
  ])("another version of %s is a version mismatch", async (file, constant) => {
    const { link } = await machines();
    const future = await buildCommand((dir) => {
      const edit = (name, from, to) =>
        writeFileSync(join(dir, name), readFileSync(join(dir, name), "utf8").replace(from, to));
      edit(file, constant, `${constant}100 + `);
      edit("package.json", /"version": ".*"/, '"version": "99.0.0"');
    });
    onTestFinished(future.remove);
    const { code, lines } = await link("far", "--remote-command", future.bin).ended;
    expect([code, lines[1]]).toMatchObject([
      8,
      { code: "E_VERSION_MISMATCH", reason: expect.stringContaining("99.0.0 there") },
    ]);
  });
});
