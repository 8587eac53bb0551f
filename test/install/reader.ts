/** The machine of somebody who reads the manual: parley is installed, and the things that the examples name exist. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { startSshd } from "../cli/sshd.ts";
import { parley, useSandbox } from "../support/index.ts";
import { npmEnv } from "../support/package.ts";
import type { Pi } from "../support/rpc.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { serveRegistry } from "./servers.ts";

/** Each is a real Pi session in the project, and answers every question with ANSWER. */
export const SESSIONS = ["planner", "builder", "reviewer"];
export const MAILBOX = "ci";
export const ANSWER = "Port 8443.";
/** Besides these, only `pi` and `pi-parley` are on the PATH. So no example can start another coding agent. */
export const PROGRAMS = `bash sh env git jq make npm ln mkdir cat head tail grep sed sort wc tee tr cut xargs date
  uname rm ps sleep`.split(/\s+/);

const PROJECT_FILES = {
  "test.log": "212 tests passed\n",
  "build.log": "Built in 3 s\n",
  "notes.md": "# Notes\n",
  Makefile: "check test build:\n\t@echo All good.\n",
};

export interface Script {
  output(): string;
  /** The exit code. */
  ended: Promise<number | null>;
  isRunning(): boolean;
  /** Ends it and its children, as closing its terminal would. */
  stop(): Promise<unknown>;
}

export class Reader {
  /** The registry's tarballs by version. Add one to publish it. */
  readonly releases = new Map<string, string>();
  sessions: Pi[] = [];
  #env: NodeJS.ProcessEnv = {};

  static async create(sshd: string): Promise<Reader> {
    const reader = new Reader(await useSandbox());
    await reader.#install();
    await reader.#addRemoteMachine(sshd);
    await reader.#openProject();
    return reader;
  }

  private constructor(readonly sandbox: Sandbox) {}

  /** Starts bash in the project. The first command that fails ends it. */
  start(code: string): Script {
    const options = { cwd: this.sandbox.dir("work"), env: this.#env, detached: true };
    const child = spawn(locate("bash"), ["-euo", "pipefail", "-c", code], {
      ...options,
      stdio: ["ignore", "pipe", "pipe"],
    });
    let output = "";
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (chunk) => {
        output += chunk;
      });
    const ended = once(child, "close").then(([exitCode]) => exitCode);
    const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
    const stop = (): Promise<unknown> => {
      if (isRunning()) process.kill(-(child.pid as number), "SIGHUP");
      return ended;
    };
    return { output: () => output, ended, isRunning, stop };
  }

  /** Resolves with the output of a script that has to succeed. */
  async run(code: string): Promise<string> {
    const script = this.start(code);
    const timer = setTimeout(script.stop, 60_000);
    const exitCode = await script.ended.finally(() => clearTimeout(timer));
    if (exitCode === 0) return script.output();
    throw new Error(`${code}\n${exitCode === null ? "never ended" : `exited with ${exitCode}`}:\n${script.output()}`);
  }

  async #install(): Promise<void> {
    const { sandbox } = this;
    const bin = sandbox.dir("bin");
    for (const name of PROGRAMS) symlinkSync(locate(name), join(bin, name));
    symlinkSync(process.execPath, join(bin, "node"));
    this.#command("pi", sandbox.host.command);
    symlinkSync(sandbox.agentDir, join(sandbox.dir("home/.pi"), "agent"));
    this.#env = {
      ...npmEnv(sandbox),
      PATH: [sandbox.dir("home/.local/bin"), bin].join(delimiter),
      // Offline, `pi update` does nothing.
      PI_OFFLINE: undefined,
      npm_config_registry: await serveRegistry(this.releases),
    };
    await this.run("pi install npm:pi-parley");
    symlinkSync(join(sandbox.agentDir, "npm/node_modules/.bin/pi-parley"), join(bin, "pi-parley"));
  }

  /** Every SSH host name leads to one other sandbox, over loopback. */
  async #addRemoteMachine(sshd: string): Promise<void> {
    const far = await useSandbox();
    const { config } = await startSshd(sshd, far, { PATH: join(this.sandbox.root, "bin") });
    const identity = join(dirname(config), "user");
    this.#command("ssh", [locate("ssh"), "-F", config, "-oHostKeyAlias=far", "-i", identity]);
  }

  async #openProject(): Promise<void> {
    for (const [name, text] of Object.entries(PROJECT_FILES)) this.sandbox.write(`work/${name}`, text);
    const commit = "git -c user.name=reader -c user.email=reader@localhost commit -qm";
    await this.run(`git init -q; git add .; ${commit} Start; echo More >> notes.md; ${commit} More notes.md`);
    this.sandbox.write("work/notes.md", "# Notes, edited\n");
    this.sessions = await this.sandbox.online(...SESSIONS.map((name) => ({ name, parley: false as const })));
    for (const { model } of this.sessions) {
      model.otherwise = ({ body }) =>
        body.messages.at(-1)?.role === "tool" ? "ok" : parley({ action: "reply", message: ANSWER });
    }
    await this.run(`pi-parley inbox --as ${MAILBOX}`);
  }

  #command(name: string, words: string[]): void {
    const quoted = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
    chmodSync(this.sandbox.write(`bin/${name}`, `#!/bin/sh\nexec ${quoted} "$@"\n`), 0o755);
  }
}

function locate(program: string): string {
  const path = (process.env.PATH as string).split(delimiter).map((dir) => join(dir, program));
  return path.find((candidate) => existsSync(candidate)) ?? program;
}
