import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { LIFETIMES } from "../broker/protocol/limits.ts";
import type { Config } from "../config.ts";
import { MAX_LISTED, preview } from "../conversation/text/peer-text.ts";
import { digest } from "../lib/ids.ts";
import { parseObject } from "../lib/json.ts";
import { replaceFile } from "../lib/replace-file.ts";
import type { Incoming, MessageKind, Party } from "../types.ts";
import type { Mailbox } from "./participant.ts";

const FORMAT_VERSION = 1;

export interface Shown {
  version: typeof FORMAT_VERSION;
  id: string;
  kind: MessageKind;
  from: Party;
  shownAt: number;
  preview: string;
}

/**
 * What `inbox` leaves for a later `reply`: the questions that are still open, and whatever else it last showed.
 * Each has a file of its own, so calls that run together need no lock.
 */
export class ShownMail {
  readonly dir: string;
  private notesAdded = 0;

  constructor({ paths, scope }: Config, mailbox: Mailbox) {
    this.dir = join(paths.dir, "mailboxes", digest(JSON.stringify([scope, mailbox.id])));
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
  }

  /** Oldest first. */
  all(): Shown[] {
    const files = readdirSync(this.dir).filter((name) => name.endsWith(".json"));
    return files.flatMap((name) => this.read(join(this.dir, name)) ?? []).sort((a, b) => a.shownAt - b.shownAt);
  }

  get(id: string): Shown | undefined {
    return this.read(this.file(id));
  }

  add({ from, message: { id, kind, content, replyTo, supersedes } }: Incoming): void {
    const ended = kind === "withdrawal" ? replyTo : supersedes;
    if (ended !== undefined && this.get(ended)?.kind === "ask") this.remove(ended);
    if (kind !== "ask" && kind !== "note" && kind !== "answer") return;
    // A few are enough to show that a reply with no ID is ambiguous.
    if (kind !== "ask" && ++this.notesAdded > MAX_LISTED) return;
    const shown: Shown = {
      version: FORMAT_VERSION,
      id,
      kind,
      from,
      shownAt: Date.now(),
      preview: preview(content.text),
    };
    replaceFile(this.file(id), [Buffer.from(JSON.stringify(shown))]);
  }

  remove(id: string): void {
    rmSync(this.file(id), { force: true });
  }

  private read(file: string): Shown | undefined {
    try {
      const shown = parseObject(readFileSync(file, "utf8")) as Shown | undefined;
      if (shown && Date.now() - shown.shownAt > LIFETIMES.mailMs) rmSync(file, { force: true });
      else if (shown?.version === FORMAT_VERSION) return shown;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
    return undefined;
  }

  /** An ID is its sender's word, and may not suit a file name. */
  private file(id: string): string {
    return join(this.dir, `${digest(id)}.json`);
  }
}
