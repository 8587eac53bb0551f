import { parseObject } from "../../lib/json.ts";
import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import type { Disk } from "./disk.ts";
import { bodyLength, checksum, couldBeTorn, encodeJson, lineText, splitLines, wholeLength } from "./journal-lines.ts";

const FORMAT = "pi-parley-journal";
const DAMAGED = ".damaged-";
/** The file is rewritten once it is larger than this, plus GROWTH times what is live in it. */
const SLACK_BYTES = 16 * 1024 * 1024;
const GROWTH = 3;
export const TYPICAL_RECORD_BYTES = 200;
const CHUNK_BYTES = 256 * 1024;

interface Header {
  format: string;
  version: number;
}

/** The offsets of the lines whose bodies are about to be overwritten. */
interface Erasure {
  erasing: number[];
}

/** Where the file has a line with a body. A rewrite updates the places that the snapshot gives it. */
export interface Place {
  offset: number;
  /** The line's record, as it was written. */
  json: string;
  bodyBytes: number;
}

export type SnapshotLine<R> = [record: R, body?: string, place?: Place];

/** The state that a journal stores. Live changes and replay both go through `apply`. */
export interface JournalModel<R> {
  apply(record: R, body?: string, place?: Place): void;
  /** Records that rebuild the present state. */
  snapshot(): Iterable<SnapshotLine<R>>;
  /** About how large the snapshot is now. Without it, the size of the last one stands in. */
  readonly liveBytes?: number;
  /** The file now holds only the snapshot. */
  rewritten?(): void;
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
  /** The lines of records that are in the model, and go to the file with the next append. */
  private postponed = "";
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
    const json = JSON.stringify(record);
    const line = encodeJson(json, body);
    this.append(line);
    const offset = this.size - line.length;
    this.model.apply(record, body, body === undefined ? undefined : { offset, json, bodyBytes: bodyLength(line) });
    if (this.size > this.rewriteAt && this.size > SLACK_BYTES + GROWTH * (this.model.liveBytes ?? 0)) this.tidy();
  }

  /** Applies even when the append fails. The next commit then has to catch the file up first. */
  commitOrDefer(record: R): void {
    try {
      this.commit(record);
    } catch (error) {
      if (!(error instanceof ParleyError)) throw error;
      this.model.apply(record);
      this.behind = true;
    }
  }

  /** Applies now, and saves a write: the record goes with the next one, or with `writePostponed`. */
  postpone(record: R): void {
    this.model.apply(record);
    this.postponed += lineText(JSON.stringify(record));
  }

  writePostponed(): void {
    try {
      if (this.postponed !== "") this.append(Buffer.alloc(0));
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
      const lines = [...this.model.snapshot()];
      const moved: [place: Place, offset: number, json: string][] = [];
      let size = 0;
      // Few large chunks, because each one costs a system call.
      function* chunks(header: string): Iterable<Buffer> {
        let parts: Buffer[] = [];
        let text = header;
        let chunkStart = 0;
        const encode = (): void => {
          const part = Buffer.from(text);
          parts.push(part);
          size += part.length;
          text = "";
        };
        for (const [record, body, place] of lines) {
          const json = JSON.stringify(record);
          // Only a line with a place needs its offset, and most lines have none.
          if (place) {
            encode();
            moved.push([place, size, json]);
          }
          text += lineText(json, body);
          if (size - chunkStart + text.length < CHUNK_BYTES) continue;
          encode();
          yield Buffer.concat(parts);
          parts = [];
          chunkStart = size;
        }
        encode();
        yield Buffer.concat(parts);
      }
      if (lines.length === 0) this.disk.remove(this.name);
      else this.disk.replace(this.name, chunks(this.header));
      for (const [place, offset, json] of moved) Object.assign(place, { offset, json });
      this.size = size;
      this.rewriteAt = SLACK_BYTES + GROWTH * size;
      this.behind = this.raggedEnd = false;
      this.postponed = "";
      this.model.rewritten?.();
    });
  }

  /**
   * Overwrites these bodies with spaces, in place. An erased body is read back as "". The erasure is announced in the
   * file first, so that a line which a kill leaves half overwritten is not taken for damage.
   */
  erase(places: Place[]): void {
    // Catching up is a rewrite, which leaves the dead bodies out and makes their places meaningless.
    if (this.behind) {
      this.rewrite();
      return;
    }
    this.append(encodeJson(JSON.stringify({ erasing: places.map(({ offset }) => offset) } satisfies Erasure)));
    this.flush();
    function* blanks(): Iterable<[number, Buffer]> {
      for (const { offset, json, bodyBytes } of places) yield [offset, encodeJson(json, " ".repeat(bodyBytes))];
    }
    this.writing(() => this.disk.overwrite(this.name, blanks()));
  }

  /** Deletes the file. The journal must not be used again. */
  remove(): void {
    this.writing(() => this.disk.remove(this.name));
  }

  close(): void {
    try {
      this.flush();
    } catch {
      // All that was promised has been appended already, and nobody is left to tell.
    }
    this.disk.close(this.name);
  }

  private get header(): string {
    return lineText(JSON.stringify({ format: FORMAT, version: this.version } satisfies Header));
  }

  /** Applies every sound record. Returns whether all were. */
  private replay(data: Buffer): boolean {
    this.size = wholeLength(data);
    this.raggedEnd = this.tornTail = this.size < data.length;
    const tailIsSound = couldBeTorn(data.subarray(this.size));
    const [first, ...lines] = splitLines(data);
    if (!first) return tailIsSound;
    const header = first.isSound ? (JSON.parse(first.json) as Header) : undefined;
    if (header && (header.format !== FORMAT || header.version !== this.version)) {
      throw new Error(`it has format version ${header.version}, and this release of parley reads ${this.version}`);
    }
    const erasures = new Set(lines.filter(({ isSound, json }) => isSound && json.startsWith('{"erasing":')));
    const erased = new Set([...erasures].flatMap(({ json }) => (JSON.parse(json) as Erasure).erasing));
    let sound = header !== undefined && tailIsSound;
    for (const line of lines) {
      if (erasures.has(line)) continue;
      const { offset, json, body, isSound } = line;
      const place = body && { offset, json, bodyBytes: body.length };
      const wasErased = body !== undefined && erased.has(offset);
      const record = isSound ? JSON.parse(json) : wasErased ? parseObject(json) : undefined;
      if (record === undefined) sound = false;
      else if (body === undefined) this.model.apply(record);
      else if (!wasErased) this.model.apply(record, body.toString(), place);
      // An erasure that was cut short still has a place, so that the model can have it finished.
      else this.model.apply(record, "", isSound && body.toString().trim() === "" ? undefined : place);
    }
    for (const [, body = ""] of this.model.snapshot()) this.rewriteAt += GROWTH * (TYPICAL_RECORD_BYTES + body.length);
    return sound;
  }

  private append(line: Buffer): void {
    try {
      this.writing(() => {
        if (this.behind) this.rewrite();
        if (this.raggedEnd) this.disk.truncate(this.name, this.size);
        const before = this.size === 0 ? this.header + this.postponed : this.postponed;
        const data = before === "" ? line : Buffer.concat([Buffer.from(before), line]);
        this.raggedEnd = true;
        this.disk.append(this.name, data);
        this.raggedEnd = false;
        this.size += data.length;
      });
    } catch (error) {
      this.behind ||= this.postponed !== "";
      throw error;
    } finally {
      this.postponed = "";
    }
  }

  private tidy(): void {
    try {
      this.rewrite();
    } catch {
      // The long file is still correct.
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
