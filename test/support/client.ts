import { randomUUID } from "node:crypto";
import { onTestFinished, vi } from "vitest";
import { dialer } from "../../broker/client/dial.ts";
import type { Identity } from "../../broker/protocol/types.ts";
import { loadConfig } from "../../config.ts";
import { Conversation } from "../../conversation/conversation.ts";
import type { Intent, Outcome, Report } from "../../conversation/intent.ts";
import { ScriptHost } from "../../conversation/script-host.ts";
import { systemClock } from "../../lib/clock.ts";
import type { Incoming, SessionInfo } from "../../types.ts";
import type { Sandbox } from "./sandbox.ts";
import { includes, until } from "./wait.ts";

/** The other end of a conversation, in the test's own process: far cheaper than a second Pi. */
export class Caller {
  readonly id = randomUUID();
  readonly conversation: Conversation;
  readonly mail: Incoming[] = [];

  constructor(
    sandbox: Sandbox,
    name: string,
    {
      cwd = sandbox.root,
      env = {},
      role = "session",
    }: { cwd?: string; env?: NodeJS.ProcessEnv; role?: Identity["role"] } = {},
  ) {
    // A broker that this process starts has to carry the sandbox's mark, or nothing would end it.
    for (const [key, value] of Object.entries({ PARLEY_TEST_SANDBOX: sandbox.root, ...env })) vi.stubEnv(key, value);
    const config = loadConfig({ ...sandbox.env, ...env });
    const host = new ScriptHost(cwd, { name, model: "none" });
    this.conversation = new Conversation({
      config,
      clock: systemClock,
      dial: dialer(config.paths, config),
      host,
      identity: { id: this.id, endpointEpoch: randomUUID(), pid: process.pid, startedAt: Date.now(), role },
    });
    this.conversation.inbox.onArrival.listen((incoming) => {
      this.mail.push(incoming);
      host.markRead([incoming]);
      this.conversation.inbox.reconcile();
    });
    onTestFinished(async () => {
      await this.conversation.close();
      vi.unstubAllEnvs();
    });
  }

  static async join(...args: ConstructorParameters<typeof Caller>): Promise<Caller> {
    const caller = new Caller(...args);
    await caller.list();
    return caller;
  }

  get client() {
    return this.conversation.client;
  }

  list(): Promise<SessionInfo[]> {
    return this.client.request("list", {});
  }

  /** Waits until a session of this name is listed, and has these fields. */
  sees(name: string, fields: Partial<SessionInfo> = {}): Promise<SessionInfo> {
    let rows: SessionInfo[] = [];
    const matches = (row: SessionInfo) =>
      Object.entries({ name, ...fields }).every(([key, value]) => row[key as keyof SessionInfo] === value);
    return until(
      async () => {
        rows = await this.list();
        return rows.find(matches);
      },
      () => `${name} ${JSON.stringify(fields)} in ${JSON.stringify(rows)}`,
    );
  }

  async send(to: string, text: string, more: Partial<Intent> = {}): Promise<Outcome> {
    return (await this.conversation.deliver({ kind: "note", to: { to }, text, ...more })).outcomes[0] as Outcome;
  }

  ask(to: string, text: string, more: Partial<Intent> = {}): Promise<Report> {
    return this.conversation.deliver({ kind: "ask", to: { to }, text, waitMs: 100_000, ...more });
  }

  received(pattern: string | RegExp): Promise<Incoming> {
    return until(() => this.mail.find(({ message }) => includes(message.content.text, pattern)), `mail: ${pattern}`);
  }

  /** Waits for a message with this text, and replies to it. */
  async reply(pattern: string | RegExp, text: string): Promise<void> {
    const { message } = await this.received(pattern);
    await this.conversation.deliver({ ...this.conversation.replyTo({ replyTo: message.id }), text });
  }

  /** How many messages the broker still holds for a session. */
  async heldFor(name: string): Promise<number> {
    return (await this.client.request("overview", {})).reduce(
      (sum, row) => sum + (row.name === name ? (row.mail?.count ?? 0) : 0),
      0,
    );
  }
}
