import { type FSWatcher, watch } from "node:fs";
import type { ParleyClient } from "../broker/client.ts";
import { LIMITS } from "../broker/protocol/limits.ts";
import { fallbackAlias, nameProblem } from "../broker/protocol/names.ts";
import type { Presence } from "../broker/protocol/types.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import { oneLine } from "../lib/text.ts";
import type { Party } from "../types.ts";
import type { Host } from "./host.ts";
import { branchOf, findRepository, type Repository } from "./repository.ts";

const MAX_PAUSED_NAMES = 8;

type Naming = Pick<Presence, "name" | "runtimeFallbackAlias">;

export interface PresenceParts {
  client: Pick<ParleyClient, "id" | "connected" | "post" | "request">;
  host: Pick<Host, "cwd" | "state" | "details" | "present" | "publicName" | "setName">;
  history: Pick<ConversationHistory, "profile">;
  /** The configured text that follows the activity. */
  suffix?: string;
  isActive(): boolean;
  paused(): Party[];
}

/** What other sessions see of this participant. It is read from the host each time, so it cannot get stuck. */
export class PresencePublisher {
  readonly repository: Repository | undefined;
  /** The broker forgets this with the connection. */
  advertisedName: string | undefined;
  private naming: Naming | undefined;
  /** The own name that `naming` was made from. */
  private namedAfter: string | undefined;
  private branch: string | undefined;
  private branchWatcher: FSWatcher | undefined;
  private published = "";

  constructor(private readonly parts: PresenceParts) {
    this.repository = findRepository(parts.host.cwd);
  }

  /** The name that others see. */
  get name(): string {
    return this.advertisedName ?? this.naming?.name ?? fallbackAlias(this.parts.client.id);
  }

  /** The session's own name, before the host's policy is applied. */
  get ownName(): string | undefined {
    const { host, history } = this.parts;
    const { chosenName, managedName } = history.profile;
    return (host.setName ? undefined : (managedName ?? chosenName)) ?? host.details().name;
  }

  /** Throws when the host's name policy does. */
  forRegistration(): Presence {
    this.advertisedName = undefined;
    this.namedAfter = this.ownName;
    this.naming = this.namingFor(this.namedAfter);
    this.followBranch();
    const presence = this.snapshot();
    this.published = JSON.stringify(presence);
    return presence;
  }

  /** Sends the presence if it has changed. When the name policy throws, so does this, and the last name stands. */
  publish(): void {
    const { client } = this.parts;
    if (!this.naming || !client.connected) return;
    if (this.ownName !== this.namedAfter) {
      this.namedAfter = this.ownName;
      this.naming = this.namingFor(this.namedAfter);
    }
    const presence = this.snapshot();
    const text = JSON.stringify(presence);
    if (text !== this.published) client.post({ type: "presence", presence });
    this.published = text;
  }

  /** Publishes, and says whether the broker has confirmed it. */
  async confirm(): Promise<boolean> {
    const { client } = this.parts;
    try {
      // The registration settles the name, so it has to come first.
      if (!client.connected) await client.request("ping", {});
      this.publish();
      await client.request("presence", { presence: this.snapshot() });
      return true;
    } catch {
      return false;
    }
  }

  /** Throws when the host's name policy does. */
  namingFor(ownName: string | undefined): Naming {
    const { host, client } = this.parts;
    // A host may allow any name, so one that parley would refuse is cleaned, or failing that passed over.
    const cleaned = oneLine((host.publicName ? host.publicName(ownName, "session") : ownName) ?? "", LIMITS.nameLength);
    const usable = nameProblem(cleaned) === undefined;
    return {
      name: usable ? cleaned : fallbackAlias(client.id),
      runtimeFallbackAlias: !usable || ownName === undefined || undefined,
    };
  }

  snapshot(): Presence {
    const { host, history, suffix, isActive, paused } = this.parts;
    const { activity = isActive() ? "thinking" : "idle", waitingFor, cannotWake } = host.state();
    const { model = "", agent, context, extensions } = host.details();
    const pausedFor = paused().map(({ id, name }) => label(name ?? id));
    const tokens = context?.tokens === undefined ? undefined : Math.round(context.tokens);
    return {
      name: this.name,
      ...this.naming,
      cwd: host.cwd,
      model: label(model) || "unknown",
      agent,
      repo: this.repository?.commonDir,
      branch: this.branch,
      description: history.profile.description,
      status: label(suffix ? `${activity} · ${suffix}` : activity),
      waitingFor,
      wakeable: cannotWake === "no_wake" ? false : undefined,
      pausedFor: pausedFor.length > 0 ? pausedFor.slice(0, MAX_PAUSED_NAMES) : undefined,
      contextPct: context && tokens !== undefined ? Math.round((100 * tokens) / context.window) : undefined,
      contextTokens: tokens,
      contextWindow: context?.window,
      extensions: extensions?.length ? extensions : undefined,
    };
  }

  close(): void {
    this.branchWatcher?.close();
  }

  private followBranch(): void {
    const { repository } = this;
    if (!repository) return;
    const read = (): void => {
      this.branch = label(branchOf(repository) ?? "") || undefined;
    };
    read();
    try {
      // Git replaces HEAD rather than writing to it, so the directory is watched.
      this.branchWatcher ??= watch(repository.gitDir, { persistent: false }, (_event, file) => {
        if (file !== "HEAD") return;
        read();
        void this.confirm();
      }).on("error", () => {});
    } catch {
      // The system has no watches left. The branch is read again at the next registration.
    }
  }
}

function label(text: string): string {
  return oneLine(text, LIMITS.labelLength);
}
