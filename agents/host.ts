import { setTimeout as sleep } from "node:timers/promises";
import type { Batch, Host, HostDetails, HostState, Presentation } from "../conversation/host.ts";
import type { HistoryStore } from "../conversation-history.ts";
import { within } from "../lib/async.ts";
import { systemClock } from "../lib/clock.ts";
import { errorText } from "../lib/text.ts";
import { AgentHistory, stamped } from "./history.ts";
import type { AgentSession, SessionView } from "./session.ts";

const PROOF_POLL_MS = 25;
/** Mail that an idle agent has not recorded by then was lost. */
const PROOF_WITHIN_MS = 5000;
/** An agent writes its history this much later, at most, than it acts. */
const HISTORY_LAG_MS = 1000;
/** After this many deliveries in a row without proof, mail is held. More would only pile up copies. */
const MAX_UNPROVEN = 2;
const UNPROVEN =
  "Mail that it was given has not appeared in its history, so further mail is held. Either a setting of the agent " +
  "keeps it out, or this release stores its history in a form that parley does not know.";

/** The Host of any other coding agent. */
export class AgentHost implements Host {
  readonly cwd: string;
  readonly maxWaitMs: number;
  readonly maxTextBytes: number;
  readonly present: Host["present"];
  /** The calls of the parley tool that are under way. */
  calls = 0;
  private latest: SessionView = { status: "idle", history: new AgentHistory(), accepts: [] };
  private lastBusyAt = Number.NEGATIVE_INFINITY;
  /** One message of each delivery that left no proof. */
  private unproven: string[] = [];
  private readonly deliveries = new Set<Promise<void>>();
  private isClosed = false;

  constructor(
    private readonly session: AgentSession,
    readonly store: HistoryStore,
  ) {
    this.cwd = session.cwd;
    this.maxWaitMs = session.maxWaitMs;
    this.maxTextBytes = session.maxTextBytes;
    this.present =
      session.post &&
      ((batch, how) => {
        const delivery = this.deliver(batch, how).finally(() => this.deliveries.delete(delivery));
        this.deliveries.add(delivery);
        return delivery;
      });
    this.view();
  }

  /** Asks the session again. Never throws. */
  view(): SessionView {
    const closed = { accepts: [], mailInResults: false };
    try {
      this.latest = this.session.view(this.calls > 0);
    } catch (error) {
      this.latest = { ...this.latest, ...closed, problem: `Its state cannot be read: ${errorText(error)}` };
    }
    if (this.latest.status !== "idle") this.lastBusyAt = performance.now();
    if (this.unproven.some((id) => this.hasProof(id))) this.unproven = [];
    return this.unproven.length < MAX_UNPROVEN ? this.latest : { ...this.latest, ...closed, problem: UNPROVEN };
  }

  state(): HostState {
    const { status, history, accepts } = this.view();
    const { lastResponse, isInTurn, tool } = history;
    const limits: Partial<HostState> = {
      cannotWake: accepts.includes("wake") ? undefined : "no_wake",
      cannotStore: !accepts.includes("quiet"),
    };
    if (status !== "idle") {
      return {
        ...limits,
        phase: accepts.includes("steer") ? "steerable" : "running",
        activity: tool && `tool:${tool}`,
        waitingFor: status === "dialog" ? "person" : undefined,
        lastResponse,
      };
    }
    if (!isInTurn) return { ...limits, phase: "idle", lastResponse };
    if (performance.now() - this.lastBusyAt < HISTORY_LAG_MS) return { ...limits, phase: "busy", lastResponse };
    // A turn that was stopped early, or killed, may leave no record of its end.
    return { ...limits, phase: "idle", lastResponse: { id: `after ${lastResponse?.id}`, end: "aborted" } };
  }

  details(): HostDetails {
    const { name, model, history } = this.latest;
    const { window, tokens } = history;
    return {
      agent: this.session.agent,
      name,
      model: model ?? history.model,
      context: window ? { window, tokens } : undefined,
    };
  }

  publicName(name: string | undefined): string {
    return name ?? `${this.session.agent}-${this.session.id.slice(-6).toLowerCase()}`;
  }

  inContext(messageId: string): boolean {
    return this.latest.history.inContext(messageId);
  }

  hasRead(messageId: string): boolean {
    return this.latest.history.hasRead(messageId);
  }

  /** Parley runs outside the agent's sandbox and permission rules, so it reads no file on the model's word. */
  canReadFiles(): boolean {
    return false;
  }

  /** A quick model may reply to mail before the agent has recorded it, so a call first gives the history time. */
  async catchUp(): Promise<void> {
    if (this.deliveries.size > 0) await within(systemClock, HISTORY_LAG_MS, Promise.all(this.deliveries));
  }

  close(): void {
    this.isClosed = true;
  }

  private hasProof(messageId: string): boolean {
    return this.inContext(messageId) || this.hasRead(messageId);
  }

  /** Stays pending while the agent may still have the batch in a queue, so that the engine does not send it twice. */
  private async deliver({ text, mail }: Batch, how: Presentation): Promise<void> {
    const id = mail[0]?.message.id as string;
    const responseBefore = this.latest.history.lastResponse?.id;
    let idleSince = performance.now();
    // A refusal is handled as a loss, which spaces the tries out.
    await this.session.post?.(stamped(text, mail), how).catch(() => {});
    while (!this.isClosed) {
      const { status, history } = this.view();
      if (this.hasProof(id)) {
        this.unproven = [];
        return;
      }
      if (status !== "idle") idleSince = performance.now();
      else if (performance.now() - idleSince > PROOF_WITHIN_MS) {
        const { lastResponse } = history;
        const wasDroppedByEsc = lastResponse?.end === "aborted" && lastResponse.id !== responseBefore;
        if (!wasDroppedByEsc) this.unproven.push(id);
        return;
      }
      await sleep(PROOF_POLL_MS, undefined, { ref: false });
    }
  }
}
