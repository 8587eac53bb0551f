/** Who said what to whom, read from the participants' own histories. It needs no broker, and stores nothing. */
import { closeSync, openSync, type Stats, statSync } from "node:fs";
import type { RuntimePaths } from "../broker/process/paths.ts";
import { historyFiles } from "../conversation/file-history.ts";
import { putBounded } from "../lib/bounded-map.ts";
import { type JsonObject, parseObject } from "../lib/json.ts";
import { errorText } from "../lib/text.ts";
import type { Party } from "../types.ts";
import type { LogEntry, LoggedMessage } from "./entry.ts";
import { type HistoryParser, type RecordSource, textOf } from "./facts.ts";
import { SegmentParser } from "./history-segment.ts";
import { type LinePosition, LineReader, linesWith, readLineAt } from "./json-lines.ts";
import { MessageIndex } from "./message-index.ts";
import { PiSessionParser, type RecordedScope, timeOf, UNKNOWN_SCOPE } from "./pi-session.ts";
import { sessionFiles } from "./session-dirs.ts";
import { TimeSlice } from "./time-slice.ts";

/** A batch of mail is one line, and its messages are read one after another. */
const CACHED_LINES = 8;
/** A call is stored before the message that it sends, by as long as its consent dialog is open. */
const CALL_MARGIN_MS = 10 * 60_000;

export interface LogOptions {
  paths: Pick<RuntimePaths, "agentDir" | "dir">;
  scope?: string;
  /** The time of the oldest message wanted. */
  since?: number;
  /** Also read what version 0.1 stored, which may belong to any scope. */
  unknownScope?: boolean;
}

interface FileState {
  inode: number;
  /** The end of the last whole line that was read. */
  offset: number;
  /** Undefined for a file that is not a history. */
  parser: HistoryParser | undefined;
}

export class Log {
  /** Why each file that could not be read was left out, by path. */
  readonly problems = new Map<string, string>();
  /** Whether any entry was left out because it records no scope. */
  skippedUnknownScope = false;
  private readonly index = new MessageIndex();
  private readonly files = new Map<string, FileState>();
  private readonly recentLines = new Map<string, JsonObject | undefined>();
  private readonly reader = new LineReader();

  constructor(private readonly options: LogOptions) {}

  /** Reads what has been appended since the last call, which must have ended. Says whether anything was new. */
  async refresh(signal?: AbortSignal): Promise<boolean> {
    let isChanged = false;
    const slice = new TimeSlice();
    const { paths } = this.options;
    const segments = new Set(historyFiles(paths));
    for (const path of [...sessionFiles(paths), ...segments]) {
      try {
        this.problems.delete(path);
        for (const facts of this.readFile(path, segments.has(path))) {
          isChanged ||= facts > 0;
          if (slice.isOver) await slice.next();
          if (signal?.aborted) return isChanged;
        }
      } catch (error) {
        this.problems.set(path, errorText(error));
      }
    }
    return isChanged;
  }

  /** Adds the entries of an open Pi session, which may have no file. */
  addSession(session: Pick<Party, "id" | "cwd">, entries: readonly object[]): void {
    const parser = new PiSessionParser(session, this.wantsScope);
    for (const entry of entries as JsonObject[])
      for (const fact of parser.parse(entry, () => entry)) this.index.add(fact);
  }

  /** Oldest first, each message once. */
  entries(): LogEntry[] {
    const { since = 0 } = this.options;
    return this.index.entries().filter(({ message }) => message.timestamp >= since);
  }

  /** Reads an entry's body. Undefined if every history that had it has been deleted since. */
  read({ message, ...entry }: LogEntry): LoggedMessage | undefined {
    const body = this.index.body(message.id);
    return body && { ...entry, message: { ...message, content: body.content }, partial: body.partial };
  }

  /** The text of a message that has been read into the log. */
  textOf(messageId: string): string | undefined {
    return this.index.body(messageId)?.content.text;
  }

  private readonly wantsScope = (scope: RecordedScope): boolean => {
    if (scope !== UNKNOWN_SCOPE) return scope === this.options.scope;
    this.skippedUnknownScope ||= !this.options.unknownScope;
    return this.options.unknownScope === true;
  };

  /** Yields the number of facts in each chunk. */
  private *readFile(path: string, isSegment: boolean): Iterable<number> {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.mtimeMs < (this.options.since ?? 0)) return;
    let state = this.files.get(path);
    // A file that was replaced or cut short is read again.
    if (state && (state.inode !== stats.ino || state.offset > stats.size)) state = undefined;
    if (state && (!state.parser || state.offset === stats.size)) return;
    const descriptor = openSync(path, "r");
    try {
      state ??= isSegment
        ? { inode: stats.ino, offset: 0, parser: new SegmentParser(this.options.scope) }
        : this.startSession(descriptor, stats);
      if (!state) return;
      this.files.set(path, state);
      while (state.parser && state.offset < stats.size) {
        const lines = this.reader.linesAt(descriptor, state.offset);
        if (lines.length === 0) return;
        const facts = this.readLines(lines, path, state.offset, state.parser);
        state.offset += lines.length;
        yield facts;
      }
    } finally {
      closeSync(descriptor);
    }
  }

  /** Reads a Pi session's header, and skips its old entries. Undefined while the file has no whole line. */
  private startSession(descriptor: number, { ino, size }: Stats): FileState | undefined {
    const { record: header, next } = this.reader.recordAt(descriptor, 0);
    if (next === 0) return undefined;
    const id = textOf(header?.id);
    if (header?.type !== "session" || id === undefined) return { inode: ino, offset: 0, parser: undefined };
    const parser = new PiSessionParser({ id, cwd: textOf(header.cwd) ?? "" }, this.wantsScope);
    const { since } = this.options;
    const offset = since ? this.reader.skipOld(descriptor, size, (line) => timeOf(line) < since - CALL_MARGIN_MS) : 0;
    return { inode: ino, offset, parser };
  }

  private readLines(lines: Buffer, path: string, offset: number, parser: HistoryParser): number {
    let count = 0;
    for (const [start, end] of linesWith(lines, parser.marker)) {
      const record = parseObject(lines.toString("utf8", start, end));
      if (!record) continue;
      for (const fact of parser.parse(record, this.sourceOf({ path, offset: offset + start, length: end - start }))) {
        this.index.add(fact);
        count++;
      }
    }
    return count;
  }

  private sourceOf(position: LinePosition): RecordSource {
    return () => {
      const key = `${position.offset} ${position.path}`;
      if (!this.recentLines.has(key)) putBounded(this.recentLines, key, readLineAt(position), CACHED_LINES);
      return this.recentLines.get(key);
    };
  }
}
