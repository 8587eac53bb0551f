import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import type { Disk } from "./disk.ts";
import {
  checksum,
  couldBeTorn,
  decodeLines,
  encodeLine,
  encodeLines,
  type Line,
  wholeLength,
} from "./journal-lines.ts";

const FORMAT = "pi-parley-journal";
const DAMAGED = ".damaged-";
/** The file is rewritten once it is larger than this, plus GROWTH times what is live in it. */
const SLACK_BYTES = 4 * 1024 * 1024;
const GROWTH = 3;
const TYPICAL_RECORD_BYTES = 200;

interface Header {
  format: string;
  version: number;
}

/** The state that a journal stores. Live changes and replay both go through `apply`. */
export interface JournalModel<R> {
  apply(record: R, body?: string): void;
  /** Records that rebuild the present state. */
  snapshot(): Iterable<Line<R>>;
}

/** One versioned, checksummed, append-only file. The file is made by the first commit. */
export class Journal<R> {
  /** The file ended in a record that was cut short, and that record has been ignored. */
  tornTail = false;
  private size = 0;
  private rewriteAt = SLACK_BYTES;
  /** There may be bytes after `size`, which must go before the next append. */
  private raggedEnd = false;
  /** The model has changes that the file lacks. */
  private behind = false;
  /** Records that are in the model, and go to the file with the next append. */
  private postponed: Line<R>[] = [];
  /** Why the file must be left as it is. */
  private untouchable: string | undefined;
  private hasDamagedCopy = false;

  constructor(
    private readonly disk: Disk,
    private readonly name: string,
    private readonly version: number,
    private readonly model: JournalModel<R>,
  ) {}

  /** What a person should know about this file. Damage is reported for as long as its copy is kept. */
  get problem(): string | undefined {
    const copy = this.hasDamagedCopy ? this.damagedCopy() : undefined;
    if (this.untouchable || !copy) return this.untouchable;
    return `Part of ${this.disk.pathOf(this.name)} was damaged, and the records there are lost. The rest is in use. Delete the copy ${this.disk.pathOf(copy)} to clear this notice.`;
  }

  /** Never throws: a file that cannot be used becomes a `problem`, and refuses commits. */
  load(): void {
    try {
      const data = this.disk.read(this.name);
      if (data && !this.replay(data)) {
        this.disk.replace(this.name + DAMAGED + checksum(data), [data]);
        this.behind = true;
      }
      this.hasDamagedCopy = this.damagedCopy() !== undefined;
    } catch (error) {
      this.untouchable = `${this.disk.pathOf(this.name)} cannot be used: ${errorText(error)}. Mend that, then restart the broker.`;
    }
  }

  /** Appends, then applies. Throws when the append fails, and then nothing has changed. */
  commit(record: R, body?: string): void {
    this.append(encodeLine(record, body));
    this.model.apply(record, body);
    if (this.size > this.rewriteAt) this.tidy();
  }

  /** Applies even when the append fails. The next commit then has to catch the file up first. */
  commitOrDefer(record: R): void {
    try {
      this.commit(record);
    } catch {
      this.model.apply(record);
      this.behind = true;
    }
  }

  /** Applies now, and saves a write: the record goes with the next one, or with `writePostponed`. */
  postpone(record: R): void {
    this.model.apply(record);
    this.postponed.push([record]);
  }

  writePostponed(): void {
    try {
      if (this.postponed.length > 0) this.append(Buffer.alloc(0));
    } catch {
      // The journal is now behind, and the next commit catches it up.
    }
  }

  /** Returns when everything is on the disk itself. */
  flush(): void {
    this.writePostponed();
    this.writing(() => {
      if (this.behind) this.rewrite();
      else if (this.size > 0) this.disk.flush(this.name);
    });
  }

  syncInBackground(): void {
    this.disk.syncInBackground(this.name);
  }

  /** Replaces the file with the live records alone, or removes it when there are none. */
  rewrite(): void {
    this.writing(() => {
      const lines: Line<unknown>[] = [[this.header], ...this.model.snapshot()];
      let size = 0;
      function* measured(): Iterable<Buffer> {
        for (const chunk of encodeLines(lines)) {
          size += chunk.length;
          yield chunk;
        }
      }
      if (lines.length === 1) this.disk.remove(this.name);
      else this.disk.replace(this.name, measured());
      this.size = size;
      this.rewriteAt = SLACK_BYTES + GROWTH * size;
      this.behind = this.raggedEnd = false;
      this.postponed = [];
    });
  }

  close(): void {
    try {
      this.flush();
    } catch {
      // Whatever was promised has been written already, and nobody is left to tell.
    }
    this.disk.close(this.name);
  }

  private get header(): Header {
    return { format: FORMAT, version: this.version };
  }

  /** Applies every sound record. Returns whether all were. */
  private replay(data: Buffer): boolean {
    this.size = wholeLength(data);
    this.raggedEnd = this.tornTail = this.size < data.length;
    const tailIsSound = couldBeTorn(data.subarray(this.size));
    if (this.size === 0) return tailIsSound;
    const lines = decodeLines<R>(data);
    const header = lines.next().value?.[0] as Header | undefined;
    if (header && (header.format !== FORMAT || header.version !== this.version)) {
      throw new Error(`it has format version ${header.version}, and this release of parley reads ${this.version}`);
    }
    let sound = header !== undefined && tailIsSound;
    for (const line of lines) {
      if (line) this.model.apply(...line);
      else sound = false;
    }
    for (const [, body = ""] of this.model.snapshot()) this.rewriteAt += GROWTH * (TYPICAL_RECORD_BYTES + body.length);
    return sound;
  }

  private append(line: Buffer): void {
    try {
      this.writing(() => {
        if (this.behind) this.rewrite();
        if (this.raggedEnd) this.disk.truncate(this.name, this.size);
        const before: Line<unknown>[] = this.size === 0 ? [[this.header], ...this.postponed] : this.postponed;
        const data = before.length === 0 ? line : Buffer.concat([...encodeLines(before), line]);
        this.raggedEnd = true;
        this.disk.append(this.name, data);
        this.raggedEnd = false;
        this.size += data.length;
      });
    } catch (error) {
      this.behind ||= this.postponed.length > 0;
      throw error;
    } finally {
      this.postponed = [];
    }
  }

  private tidy(): void {
    try {
      this.rewrite();
    } catch {
      // The long file is still a true one.
      this.rewriteAt = this.size + SLACK_BYTES;
    }
  }

  private writing(write: () => void): void {
    if (this.untouchable) throw new ParleyError("E_STORAGE", this.untouchable);
    try {
      write();
    } catch (error) {
      if (error instanceof ParleyError) throw error;
      throw new ParleyError("E_STORAGE", `${this.disk.pathOf(this.name)} cannot be written: ${errorText(error)}`);
    }
  }

  private damagedCopy(): string | undefined {
    return this.disk.list().find((name) => name.startsWith(this.name + DAMAGED));
  }
}
