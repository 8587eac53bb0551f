import { LIMITS } from "../broker/protocol/limits.ts";
import { fallbackAlias, nameProblem } from "../broker/protocol/names.ts";
import type { Presence } from "../broker/protocol/types.ts";
import { oneLine } from "../lib/text.ts";
import { canonicalDirectory } from "../project-agent.ts";
import type { ExtensionCapability } from "../types.ts";
import { HOST_REPORTS_RENAMES } from "./compat/releases.ts";
import type { ParleySession } from "./session.ts";

const NAME_POLL_MS = 1000;

/** What other sessions see of this one. */
export class PresenceKeeper {
  readonly cwd: string;
  /** The extension channels that this session has joined. */
  extensions: ExtensionCapability[] = [];
  /** The Pi session's own name. Kept here, because Pi walks all its entries to find it. */
  piName: string | undefined;
  /** The broker forgets this with the connection. */
  advertisedName: string | undefined;
  private running = false;
  private compacting = false;
  /** The tools that are running, by call ID. */
  private readonly tools = new Map<string, string>();
  private naming: Pick<Presence, "name" | "runtimeFallbackAlias"> | undefined;
  private usage: Pick<Presence, "contextPct" | "contextTokens" | "contextWindow"> = {};
  private published = "";

  constructor(private readonly session: ParleySession) {
    this.cwd = canonicalDirectory(session.ctx.cwd, process.cwd());
    this.readName();
    if (!HOST_REPORTS_RENAMES) this.pollName();
  }

  /** The name that other sessions see. */
  get name(): string {
    return this.advertisedName ?? this.naming?.name ?? fallbackAlias(this.session.id);
  }

  /** For a registration. Throws when the name policy does. */
  fresh(): Presence {
    this.advertisedName = undefined;
    this.naming = this.namingFor(this.readName());
    this.readUsage();
    return this.snapshot();
  }

  /** Sends the presence if it has changed. Presence never wakes anyone. */
  publish(): void {
    const { client } = this.session.conversation;
    const before = this.published;
    const presence = this.naming && client.connected ? this.snapshot() : undefined;
    if (presence && this.published !== before) client.post({ type: "presence", presence });
  }

  /** Publishes, and says whether the broker has confirmed it. */
  async confirm(): Promise<boolean> {
    const { client } = this.session.conversation;
    this.publish();
    try {
      // The registration, which settles the name, has to come first.
      if (!client.connected) await client.request("ping", {});
      await client.request("presence", { presence: this.snapshot() });
      return true;
    } catch {
      return false;
    }
  }

  /** Throws when the name policy does, and then the last name stands. */
  nameChanged(): void {
    const name = this.readName();
    if (!this.naming) return;
    this.naming = this.namingFor(name);
    this.publish();
  }

  runChanged(running: boolean): void {
    this.running = running;
    this.tools.clear();
    this.publish();
  }

  /** With no `name`, the call has ended. */
  toolChanged(callId: string, name: string | undefined): void {
    if (name === undefined) this.tools.delete(callId);
    else this.tools.set(callId, name);
    this.publish();
  }

  compactionChanged(compacting: boolean): void {
    this.compacting = compacting;
    this.usageChanged();
  }

  /** Give `tokens` where they are known: Pi walks the whole branch to count them, which takes 170 ms at 50,000 entries. */
  usageChanged(tokens?: number): void {
    this.readUsage(tokens);
    this.publish();
  }

  /** Throws when the name policy does. */
  namingFor(candidate: string | undefined): Pick<Presence, "name" | "runtimeFallbackAlias"> {
    // Pi allows any name, so one that parley would refuse is cleaned, or failing that passed over.
    const cleaned = oneLine(this.session.names.resolve(candidate, "session") ?? "", LIMITS.nameLength);
    const usable = nameProblem(cleaned) === undefined;
    return {
      name: usable ? cleaned : fallbackAlias(this.session.id),
      runtimeFallbackAlias: !usable || candidate === undefined || undefined,
    };
  }

  private snapshot(): Presence {
    const { conversation, ctx } = this.session;
    const tool = [...this.tools.values()].at(-1);
    const activity = this.compacting ? "compacting" : tool ? `tool:${tool}` : this.running ? "thinking" : "idle";
    const suffix = conversation.config.status;
    const presence: Presence = {
      name: this.name,
      ...this.naming,
      cwd: this.cwd,
      model: oneLine(ctx.model?.id ?? "", LIMITS.labelLength) || "unknown",
      description: conversation.history.profile.description,
      status: oneLine(suffix ? `${activity} · ${suffix}` : activity, LIMITS.labelLength),
      ...this.usage,
      extensions: this.extensions.length > 0 ? this.extensions : undefined,
    };
    this.published = JSON.stringify(presence);
    return presence;
  }

  private readName(): string | undefined {
    this.piName = this.session.pi.getSessionName()?.trim() || undefined;
    return this.piName;
  }

  private readUsage(tokens?: number): void {
    const { contextWindow } = this.usage;
    const usage =
      tokens && contextWindow
        ? { tokens, contextWindow, percent: (100 * tokens) / contextWindow }
        : this.session.ctx.getContextUsage();
    const count = (value: number | null | undefined): number | undefined =>
      Number.isFinite(value) ? Math.max(0, Math.round(value as number)) : undefined;
    this.usage = {
      contextPct: count(usage?.percent),
      contextTokens: count(usage?.tokens),
      contextWindow: count(usage?.contextWindow),
    };
  }

  private pollName(): void {
    const { ctx, signal } = this.session;
    let leaf = ctx.sessionManager.getLeafId();
    const poll = (): void => {
      // A rename adds an entry, and looking the name up walks all of them.
      const before = leaf;
      leaf = ctx.sessionManager.getLeafId();
      if (leaf !== before) this.nameChanged();
    };
    const timer = setInterval(() => this.session.guard(poll), NAME_POLL_MS).unref();
    signal.addEventListener("abort", () => clearInterval(timer));
  }
}
