/**
 * A history in files, for a participant whose host has no place for one. Each participant has a directory of
 * append-only segments, named `<UTC day>.<number>.jsonl`. Several processes may share it, with no lock.
 */
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, rmdirSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { RuntimePaths } from "../broker/process/paths.ts";
import { ConversationHistory, type HistoryEvent, type HistoryStore } from "../conversation-history.ts";
import { putBounded } from "../lib/bounded-map.ts";
import { digest } from "../lib/ids.ts";
import { isObject, type JsonObject, parseObject } from "../lib/json.ts";
import { removeFile } from "../lib/replace-file.ts";
import { cut } from "../lib/text.ts";
import type { Incoming } from "../types.ts";

export const FILE_HISTORY_VERSION = 1;
export const FILE_HISTORY_LIMITS = { segmentBytes: 2 * 1024 * 1024, segments: 32, keptMs: 30 * 86_400_000 };

const SEGMENT_NAME = /^(\d{4}-\d\d-\d\d)\.(\d{6})\.jsonl$/;
/** More than a mailbox can hold, so that all mail that awaits its release is covered. */
const REMEMBERED_IDS = 8192;
/** How much of an open question's text outlives its segment. */
const CARRIED_LENGTH = 2000;

/** One line of a segment. It has either an `event` or a `mark`. */
export interface HistoryRecord {
  version: typeof FILE_HISTORY_VERSION;
  /** When it was appended. */
  at: number;
  /** The participant's ID. */
  self: string;
  name?: string;
  cwd?: string;
  /** Absent for an unscoped participant. */
  scope?: string;
  event?: HistoryEvent;
  /** A fact that only the host reads. */
  mark?: JsonObject;
}

export interface FileHistoryOptions {
  paths: Pick<RuntimePaths, "dir">;
  scope?: string;
  id: string;
  /** Asked at each append, because a name can change. */
  author(): { name?: string; cwd?: string };
  /** Segments that were last written before this time are not read. */
  since?: number;
  now?(): number;
  limits?: typeof FILE_HISTORY_LIMITS;
}

export class FileHistory implements HistoryStore {
  readonly dir: string;
  private readonly now: () => number;
  private readonly limits: typeof FILE_HISTORY_LIMITS;
  private readonly kept = new Map<string, true>();
  /** Received mail whose append failed. `keeps` tries it again. */
  private readonly unwritten = new Map<string, Incoming>();

  constructor(private readonly options: FileHistoryOptions) {
    this.dir = join(historyRoot(options.paths), digest(JSON.stringify([options.scope, options.id])));
    this.now = options.now ?? Date.now;
    this.limits = options.limits ?? FILE_HISTORY_LIMITS;
  }

  /** Oldest first. A torn line, or one of another version, is skipped. */
  *records(): Iterable<HistoryRecord> {
    for (const name of segmentsIn(this.dir)) {
      const path = join(this.dir, name);
      if (modifiedAt(path) < (this.options.since ?? 0)) continue;
      for (const line of unlessMissing(() => readFileSync(path, "utf8"))?.split("\n") ?? []) {
        const record = line === "" ? undefined : parseObject(line);
        if (!record || !isRecord(record)) continue;
        this.remember(record.event);
        yield record;
      }
    }
  }

  *past(): Iterable<{ event: HistoryEvent; self?: string }> {
    for (const { event, self } of this.records()) if (event) yield { event, self };
  }

  append(event: HistoryEvent): void {
    const mail = event.type === "received" ? event.mail : [];
    for (const incoming of mail) this.unwritten.set(incoming.message.id, incoming);
    this.write({ event });
    for (const { message } of mail) this.unwritten.delete(message.id);
    this.remember(event);
  }

  /** May throw. */
  mark(mark: JsonObject): void {
    this.write({ mark });
  }

  keeps(messageId: string): boolean {
    try {
      if (this.unwritten.has(messageId)) this.append({ type: "received", mail: [...this.unwritten.values()] });
    } catch {
      // The disk still refuses, so the broker keeps its copy.
    }
    return this.kept.has(messageId);
  }

  /** Deletes the whole history. */
  remove(): void {
    removeSegments(this.dir, segmentsIn(this.dir));
  }

  private remember(event: HistoryEvent | undefined): void {
    if (event?.type !== "received" && event?.type !== "inherited") return;
    for (const { message } of event.mail) putBounded(this.kept, message.id, true, REMEMBERED_IDS);
  }

  private write(content: Pick<HistoryRecord, "event" | "mark">): void {
    const segments = segmentsIn(this.dir);
    const name = this.segmentAfter(segments.at(-1));
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    this.writeTo(name, content);
    if (name === segments.at(-1)) return;
    try {
      this.prune(segments, name);
    } catch {
      // The record is stored, and the next new segment prunes again.
    }
  }

  /** One write, so that processes never interleave. The first line break ends any line that a kill has torn. */
  private writeTo(segment: string, content: Pick<HistoryRecord, "event" | "mark">): void {
    const { id: self, scope, author } = this.options;
    const record: HistoryRecord = {
      version: FILE_HISTORY_VERSION,
      at: this.now(),
      self,
      ...author(),
      scope,
      ...content,
    };
    const line = Buffer.from(`\n${JSON.stringify(record)}\n`);
    const path = join(this.dir, segment);
    const descriptor = openSync(path, "a", 0o600);
    try {
      if (writeSync(descriptor, line) < line.length) throw new Error(`${path} cannot be written: the disk is full.`);
    } finally {
      closeSync(descriptor);
    }
  }

  /** The segment to append to. Processes that race here choose the same name. */
  private segmentAfter(latest = ""): string {
    const today = new Date(this.now()).toISOString().slice(0, "YYYY-MM-DD".length);
    const [, day = "", number] = SEGMENT_NAME.exec(latest) ?? [];
    if (day < today) return `${today}.000000.jsonl`;
    const size = statSync(join(this.dir, latest), { throwIfNoEntry: false })?.size ?? 0;
    return size < this.limits.segmentBytes ? latest : `${day}.${`${Number(number) + 1}`.padStart(6, "0")}.jsonl`;
  }

  /** Drops this history's surplus segments, and the expired ones of every history, since some owners never return. */
  private prune(earlier: string[], current: string): void {
    const isExpired = (path: string): boolean => modifiedAt(path) < this.now() - this.limits.keptMs;
    const surplus = earlier.length + 1 - this.limits.segments;
    const dropped = earlier.filter((name, index) => index < surplus || isExpired(join(this.dir, name)));
    if (dropped.length > 0) for (const event of this.stillNeeded()) this.writeTo(current, { event });
    for (const name of dropped) removeFile(join(this.dir, name));
    for (const dir of historyDirs(this.options.paths)) {
      const expired = segmentsIn(dir).filter((name) => isExpired(join(dir, name)));
      if (expired.length > 0) removeSegments(dir, expired);
    }
  }

  /** The events that restate what is still open. */
  private stillNeeded(): HistoryEvent[] {
    const { tracker, openAsks, watches, profile } = new ConversationHistory(this, this.options.id, this.now());
    return [
      { type: "profile", ...profile },
      { type: "inherited", mail: tracker.pending(this.now()).map(shortened) },
      { type: "sent", messages: [...openAsks.values()] },
      ...[...watches.values()].map((watch) => ({ ...watch, type: "watch" as const })),
    ];
  }
}

/** Every segment of every history. */
export function historyFiles(paths: Pick<RuntimePaths, "dir">): string[] {
  return historyDirs(paths).flatMap((dir) => segmentsIn(dir).map((name) => join(dir, name)));
}

function historyRoot({ dir }: Pick<RuntimePaths, "dir">): string {
  return join(dir, "history");
}

function historyDirs(paths: Pick<RuntimePaths, "dir">): string[] {
  const root = historyRoot(paths);
  const entries = unlessMissing(() => readdirSync(root, { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(root, name));
}

function segmentsIn(dir: string): string[] {
  return (unlessMissing(() => readdirSync(dir)) ?? []).filter((name) => SEGMENT_NAME.test(name)).sort();
}

function removeSegments(dir: string, names: string[]): void {
  for (const name of names) removeFile(join(dir, name));
  if (unlessMissing(() => readdirSync(dir))?.length === 0) unlessMissing(() => rmdirSync(dir));
}

function modifiedAt(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** Another process may remove a segment or a directory at any time. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

function isRecord(record: JsonObject): record is JsonObject & HistoryRecord {
  return record.version === FILE_HISTORY_VERSION && (isObject(record.event) || isObject(record.mark));
}

function shortened(incoming: Incoming): Incoming {
  const { text, attachments } = incoming.message.content;
  if (text.length <= CARRIED_LENGTH && !attachments) return incoming;
  const content = { text: `${cut(text, CARRIED_LENGTH)}… (the rest is no longer stored)` };
  return { ...incoming, message: { ...incoming.message, content } };
}
