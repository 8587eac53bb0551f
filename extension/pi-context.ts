import type { ExtensionContext, SessionEntry } from "@mariozechner/pi-coding-agent";
import type { HostState } from "../conversation/host.ts";
import { mailOf, trimIn } from "./entries.ts";

type Sessions = Pick<ExtensionContext["sessionManager"], "getLeafId" | "getEntry" | "getEntries" | "getBranch">;
type Response = NonNullable<HostState["lastResponse"]>;

const RESPONSE_ENDS: Record<string, Response["end"]> = { aborted: "aborted", error: "failed", toolUse: "unfinished" };

/** Which mail the model has in its context, and which it has read. It is worked out from Pi's entries alone. */
export class PiContext {
  private leaf: string | null | undefined;
  private present = new Set<string>();
  private trimmedKeys = new Set<string>();
  private readonly read = new Set<string>();
  /** For each entry, the entries at or above it that hold mail and that no answered request has followed. */
  private readonly unreadAt = new Map<string | null, SessionEntry[]>();
  private response: Response | undefined;

  constructor(private readonly sessions: Sessions) {}

  get lastResponse(): Response | undefined {
    this.catchUp();
    return this.response;
  }

  /** The batches and results that are left out of requests. */
  get trimmed(): ReadonlySet<string> {
    this.catchUp();
    return this.trimmedKeys;
  }

  has(messageId: string): boolean {
    this.catchUp();
    return this.present.has(messageId);
  }

  hasRead(messageId: string): boolean {
    this.catchUp();
    return this.read.has(messageId);
  }

  /** A branch that has only grown costs its new entries. Anything else is worked out afresh. */
  private catchUp(): void {
    const leaf = this.sessions.getLeafId();
    if (leaf === this.leaf) return;
    const added: SessionEntry[] = [];
    let id: string | null | undefined = this.leaf === undefined ? null : leaf;
    while (id && id !== this.leaf) {
      const entry = this.sessions.getEntry(id);
      if (entry) added.push(entry);
      id = entry?.parentId;
    }
    const hasOnlyGrown = id === this.leaf && !added.some((entry) => entry.type === "compaction" || editedBy(entry));
    this.leaf = leaf;
    for (const entry of hasOnlyGrown ? added.reverse() : this.sessions.getEntries()) this.followReading(entry);
    if (!hasOnlyGrown) {
      this.present = new Set();
      this.trimmedKeys = new Set();
      this.response = undefined;
    }
    for (const entry of hasOnlyGrown ? added : contextEntries(this.sessions.getBranch())) {
      for (const { message } of mailOf(entry)) this.present.add(message.id);
      const trim = trimIn(entry);
      for (const key of trim?.keys ?? []) this.trimmedKeys.add(key);
      for (const messageId of trim?.messageIds ?? []) this.present.delete(messageId);
      this.response = responseIn(entry) ?? this.response;
    }
  }

  private followReading(entry: SessionEntry): void {
    let unread = this.unreadAt.get(entry.parentId) ?? [];
    if (mailOf(entry).length > 0) unread = [...unread, entry];
    else if (unread.length === 0) return;
    else if (entry.type === "compaction" || editedBy(entry)) {
      const kept = new Set(contextEntries(this.sessions.getBranch(entry.id)));
      unread = unread.filter((holder) => kept.has(holder));
    } else if (isAnswered(entry)) {
      for (const { message } of unread.flatMap(mailOf)) this.read.add(message.id);
      return;
    }
    this.unreadAt.set(entry.id, unread);
  }
}

/** The entries of a branch that make up the model's context: what the last compaction kept, and all that follows. */
export function contextEntries(branch: SessionEntry[]): SessionEntry[] {
  const at = branch.findLastIndex(({ type }) => type === "compaction");
  const compaction = branch[at];
  const firstKept =
    compaction?.type === "compaction" ? branch.findIndex(({ id }) => id === compaction.firstKeptEntryId) : 0;
  const entries = branch.slice(firstKept < 0 ? at : firstKept);
  const edited = new Set(entries.map(editedBy));
  return entries.filter(({ id }) => !edited.has(id));
}

export function isAnswered(entry: SessionEntry): boolean {
  const end = responseIn(entry)?.end;
  return end === "finished" || end === "unfinished";
}

function responseIn(entry: SessionEntry): Response | undefined {
  if (entry.type !== "message" || entry.message.role !== "assistant") return undefined;
  return { id: entry.id, end: RESPONSE_ENDS[entry.message.stopReason] ?? "finished" };
}

/** Newer hosts can take an entry out of the context, or replace its text. Returns that entry's ID. */
function editedBy(entry: { type: string; targetId?: string }): string | undefined {
  return entry.type === "context_edit" ? entry.targetId : undefined;
}
