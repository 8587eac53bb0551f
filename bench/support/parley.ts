import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { dialer } from "../../broker/client/dial.ts";
import { loadConfig } from "../../config.ts";
import { Conversation } from "../../conversation/conversation.ts";
import type { Intent, Report } from "../../conversation/intent.ts";
import { ScriptHost } from "../../conversation/script-host.ts";
import { systemClock } from "../../lib/clock.ts";
import type { Incoming } from "../../types.ts";
import { Network, type Participant } from "./network.ts";

export interface ParleyParticipant extends Participant {
  conversation: Conversation;
  /** Set to false to leave questions open. */
  answers: boolean;
}

/** Participants on the conversation code that Pi sessions use, with the default settings and a real broker. */
export class Parley extends Network<ParleyParticipant> {
  readonly config = loadConfig(this.sandbox.env);

  get pid(): number {
    return this.sandbox.brokerPid() as number;
  }

  protected async connect(name: string): Promise<ParleyParticipant> {
    const { config } = this;
    // The broker inherits this process's environment, and the sandbox ends what carries its mark.
    process.env.PARLEY_TEST_SANDBOX = this.sandbox.root;
    const host = new ScriptHost(this.sandbox.root, { name });
    const conversation = new Conversation({
      host,
      config,
      clock: systemClock,
      dial: dialer(config.paths, config),
      identity: { id: randomUUID(), endpointEpoch: name, pid: process.pid, startedAt: Date.now(), role: "session" },
    });
    const read = (incoming: Incoming): void => {
      host.markRead([incoming]);
      conversation.inbox.reconcile();
    };
    // A figure for messages that went nowhere would be worthless.
    const checked = (report: Report): Report => {
      const refused = report.outcomes.find(({ delivery }) => delivery === "failed" || delivery === "unknown");
      if (refused && !conversation.isClosed) throw new Error(refused.reason);
      if (report.wait?.end === "answered") read(report.wait.answer);
      return report;
    };
    const deliver = (intent: Intent): Promise<Report> => conversation.deliver(intent).then(checked);
    const participant: ParleyParticipant = {
      conversation,
      answers: true,
      send: (to, text) => deliver({ kind: "note", to: { to }, text }),
      ask: (to, text) => deliver({ kind: "ask", to: { to }, text, waitMs: config.askTimeoutMs }),
      onNote: () => {},
      close: () => conversation.close(),
    };
    conversation.inbox.onArrival.listen((incoming) => {
      const { id, kind, content } = incoming.message;
      if (kind === "note") participant.onNote();
      read(incoming);
      if (kind === "ask" && participant.answers)
        void deliver({ ...conversation.replyTo({ replyTo: id }), text: content.text });
    });
    conversation.start();
    await conversation.client.request("ping", {});
    return participant;
  }

  /** Also forgets what the broker stored. */
  async stop(): Promise<void> {
    await this.leave();
    if (this.sandbox.brokerPid()) await this.sandbox.killBroker();
    rmSync(this.config.paths.state, { recursive: true, force: true });
  }
}
