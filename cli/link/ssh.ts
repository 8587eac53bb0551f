import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import type { BrokerHostAccess } from "../../federation/api.d.ts";
import { unlessAborted, within } from "../../lib/async.ts";
import { systemClock } from "../../lib/clock.ts";
import { findOnPath } from "../../lib/command.ts";
import { parseObject } from "../../lib/json.ts";
import { duplexOf } from "../../lib/streams.ts";
import { BRIDGE_PROTOCOL, GREETING_MARK, type Greeting, ROUTES } from "./bridge-protocol.ts";
import { LinkFailure, type SshEnding, sshFailure, versionMismatch } from "./failures.ts";
import type { LinkPlan } from "./plan.ts";
import { sshArguments } from "./ssh-command.ts";

/** Long enough to type a passphrase. */
const GREETING_WITHIN_MS = 120_000;
/** A master whose connection has died, as after a laptop's sleep, accepts a session and never answers. */
const MASTER_WITHIN_MS = 5000;
const EXIT_WITHIN_MS = 1000;
const MAX_OUTPUT_KEPT = 8192;
const GREETING = new RegExp(`${GREETING_MARK}(.*)\n`);

type Destination = Pick<LinkPlan, "host" | "sshConfig" | "remote">;

/**
 * Starts the bridge through the person's shared master if that answers, since a new login may need a
 * second factor. Otherwise it logs in afresh. `show` gets what ssh prints until the bridge has greeted.
 */
export async function startBridge(
  destination: Destination,
  show: (text: string) => void,
  signal: AbortSignal,
): Promise<SshBridge> {
  // By its full path, because Windows would look in the working directory first.
  const program = findOnPath("ssh", process.env);
  if (!program) throw sshFailure(destination.host, { code: "unstarted", said: "It is not on PATH." });
  const { shared, own } = await sshArguments(program, destination.host, destination.sshConfig, signal);
  if (shared) {
    const bridge = new SshBridge(destination, program, shared, show);
    if (await unlessAborted(signal, within(systemClock, MASTER_WITHIN_MS, bridge.isAlive))) return bridge;
    await bridge.close();
  }
  return new SshBridge(destination, program, own, show);
}

/** One SSH session on the other machine, with `pi-parley bridge` running in it. */
export class SshBridge {
  /** The version of parley on the other machine, once its bridge has greeted. */
  version: string | undefined;
  /** True at the first output from the other machine, or false if ssh exits without any. */
  readonly isAlive: Promise<boolean>;
  private readonly host: string;
  private readonly ssh: ChildProcessWithoutNullStreams;
  private readonly greeted: Promise<Greeting>;
  private readonly exited: Promise<SshEnding>;
  private session: ClientHttp2Session | undefined;

  constructor({ host, remote }: Destination, program: string, args: string[], show: (text: string) => void) {
    const ssh = spawn(program, args);
    this.host = host;
    this.ssh = ssh;
    this.greeted = this.greeting();
    let said = "";
    ssh.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      said = (said + chunk).slice(-MAX_OUTPUT_KEPT);
      if (!this.session) show(chunk);
    });
    const heard = once(ssh.stderr, "close");
    this.exited = once(ssh, "exit").then(
      // A proxy that outlives ssh may keep its standard error open.
      ([code]) => within(systemClock, EXIT_WITHIN_MS / 2, heard).then(() => ({ code, said })),
      (error: Error) => ({ code: "unstarted", said: error.message }),
    );
    this.isAlive = new Promise((resolve) => {
      ssh.stdout.once("data", () => resolve(true));
      void this.exited.then(() => resolve(false));
    });
    ssh.stdin.on("error", () => {});
    ssh.stdin.write(`${remote.command}\n${remote.path}\n${remote.agentDir}\n`);
  }

  /** Resolves when the other machine's broker is running. Rejects with a LinkFailure. */
  async open(signal: AbortSignal): Promise<BrokerHostAccess> {
    const { host } = this;
    const first = Promise.race([this.greeted, this.exited]);
    const greeting = await unlessAborted(signal, within(systemClock, GREETING_WITHIN_MS, first));
    if (!greeting) throw new LinkFailure("E_SSH_FAILED", `${host} did not answer in time.`);
    if ("said" in greeting) throw sshFailure(host, greeting);
    this.version = greeting.version;
    if (greeting.protocol !== BRIDGE_PROTOCOL) throw versionMismatch(host, greeting.version);

    const connection = duplexOf({ readable: this.ssh.stdout, writable: this.ssh.stdin });
    const session = connect("http://bridge", { createConnection: () => connection });
    this.session = session;
    // Each stream reports the error too.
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

  /** Ends ssh. Resolves with the end of its standard error. */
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
