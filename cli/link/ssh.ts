import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { Duplex } from "node:stream";
import type { BrokerHostAccess } from "../../federation/api.d.ts";
import { unlessAborted, within } from "../../lib/async.ts";
import { systemClock } from "../../lib/clock.ts";
import { parseObject } from "../../lib/json.ts";
import { BRIDGE_PROTOCOL, GREETING_MARK, type Greeting, ROUTES } from "./bridge-protocol.ts";
import { LinkFailure, type SshEnding, sshFailure, versionMismatch } from "./failures.ts";
import type { LinkPlan } from "./plan.ts";

/** Long enough to type a passphrase. */
const GREETING_WITHIN_MS = 120_000;
const EXIT_WITHIN_MS = 1000;
const MAX_OUTPUT_KEPT = 8192;
const GREETING = new RegExp(`${GREETING_MARK}(.*)\n`);

/** These undo what a person's config may set for their own logins: a terminal, forwardings, a shared master. */
const SSH_OPTIONS = [
  ...["-T", "-a", "-x", "-oClearAllForwardings=yes", "-oControlMaster=no"],
  ...["-oRemoteCommand=none", "-oLogLevel=ERROR"],
];

/** The same text on every call. Paths come on standard input, so no login shell ever parses them. */
const REMOTE_COMMAND = `sh -c '${[
  "IFS= read -r program; IFS= read -r first; IFS= read -r dir",
  '[ -z "$dir" ] || export PI_CODING_AGENT_DIR="$dir"',
  '[ -z "$first" ] || PATH="$first:$PATH"',
  'agent="$PI_CODING_AGENT_DIR"; [ -n "$agent" ] || agent="$HOME/.pi/agent"',
  'PATH="$PATH:$agent/npm/node_modules/.bin" exec "$program" bridge',
].join("; ")}'`;

/** One login to the other machine, with `pi-parley bridge` running there. */
export class SshBridge {
  /** What the other machine has installed, once it has said. */
  version: string | undefined;
  private readonly ssh: ChildProcessWithoutNullStreams;
  private readonly exited: Promise<SshEnding>;
  private session: ClientHttp2Session | undefined;

  constructor(private readonly plan: LinkPlan) {
    const { host, sshConfig, remote } = plan;
    const config = sshConfig === undefined ? [] : ["-F", sshConfig];
    const ssh = spawn("ssh", [...config, ...SSH_OPTIONS, "--", host, REMOTE_COMMAND]);
    this.ssh = ssh;
    let said = "";
    ssh.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      said = (said + chunk).slice(-MAX_OUTPUT_KEPT);
    });
    const heard = once(ssh.stderr, "close");
    this.exited = once(ssh, "exit").then(
      // A proxy that outlives ssh may keep its standard error open.
      ([code]) => within(systemClock, EXIT_WITHIN_MS / 2, heard).then(() => ({ code, said })),
      (error: Error) => ({ code: "unstarted", said: error.message }),
    );
    ssh.stdin.on("error", () => {});
    ssh.stdin.write(`${remote.command}\n${remote.path}\n${remote.agentDir}\n`);
  }

  /** Resolves when the other machine's broker is running. Rejects with a LinkFailure. */
  async open(signal: AbortSignal): Promise<BrokerHostAccess> {
    const { host } = this.plan;
    const first = Promise.race([this.greeting(), this.exited]);
    const greeting = await unlessAborted(signal, within(systemClock, GREETING_WITHIN_MS, first));
    if (!greeting) throw new LinkFailure("E_SSH_FAILED", `${host} did not answer in time.`);
    if ("said" in greeting) throw sshFailure(host, greeting);
    this.version = greeting.version;
    if (greeting.protocol !== BRIDGE_PROTOCOL) throw versionMismatch(host, greeting.version);

    const connection = Duplex.from({ readable: this.ssh.stdout, writable: this.ssh.stdin });
    const session = connect("http://bridge", { createConnection: () => connection });
    this.session = session;
    // Every stream fails with it.
    session.on("error", () => {});
    void this.exited.then(() => session.destroy());
    return {
      platform: greeting.platform,
      agentDir: greeting.agentDir,
      async openLocal({ transport }, { signal }) {
        const stream = await request(session, transport === "tcp" ? ROUTES.tcp : ROUTES.socket, signal);
        if (!stream) throw new Error("No broker listens there.");
        return stream;
      },
      // The port file is the only one that the facade reads.
      async readAgentFile(_path, { maxBytes, signal }) {
        const stream = await request(session, ROUTES.portFile, signal);
        if (!stream) return undefined;
        let data = Buffer.alloc(0);
        for await (const chunk of stream.end()) {
          data = Buffer.concat([data, chunk]);
          if (data.length > maxBytes) throw new RangeError("The port file is too long.");
        }
        return data;
      },
    };
  }

  /** Resolves, once ssh has gone, with the last thing that it said. */
  async close(): Promise<string> {
    this.session?.destroy();
    this.ssh.stdin.destroy();
    this.ssh.kill();
    if (!(await within(systemClock, EXIT_WITHIN_MS, this.exited))) this.ssh.kill("SIGKILL");
    const { said } = await this.exited;
    this.ssh.stdout.destroy();
    this.ssh.stderr.destroy();
    return said;
  }

  private greeting(): Promise<Greeting> {
    const { stdout } = this.ssh;
    let text = "";
    return new Promise((resolve) => {
      stdout.on("data", function read(chunk: Buffer) {
        text = text.slice(-MAX_OUTPUT_KEPT) + chunk.toString("latin1");
        const found = GREETING.exec(text);
        if (!found) return;
        stdout.off("data", read).pause();
        stdout.unshift(Buffer.from(text.slice(found.index + found[0].length), "latin1"));
        resolve((parseObject(Buffer.from(found[1] as string, "latin1").toString()) ?? {}) as unknown as Greeting);
      });
    });
  }
}

/** Undefined when the bridge has nothing at that route. */
async function request(
  session: ClientHttp2Session,
  route: string,
  signal: AbortSignal,
): Promise<ClientHttp2Stream | undefined> {
  const stream = session.request({ ":method": "POST", ":path": route }).on("error", () => {});
  const response = new Promise((resolve) =>
    stream.once("response", (head) => resolve(head[":status"])).once("close", resolve),
  );
  if ((await unlessAborted(signal, response)) === 200) return stream;
  stream.destroy();
  return undefined;
}
