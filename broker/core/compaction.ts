import { putBounded } from "../../lib/bounded-map.ts";
import type { Disk } from "../store/disk.ts";
import { Journal } from "../store/journal.ts";

const FORMAT_VERSION = 1;
/** Losing an entry to these bounds costs a notice, and never makes a false one. */
const MAX_SESSIONS = 8192;
const MAX_CONTACTS = 32_768;
/** Enough to recognise every report that a session could still be retrying. */
const REMEMBERED_EVENTS = 32;

export interface Generation {
  generation: number;
  compactedAt: number;
  events: string[];
}

/** What an observer knows of a peer: `seen` is acknowledged, `staged` is a first contact on its way. */
export interface Watermark {
  seen?: number;
  staged?: number;
}

type CompactionRecord = ({ session: string } & Generation) | ({ contact: string } & Watermark);

/** A scope's compaction generations and contact watermarks. Every key is a digest, never an ID. */
export class CompactionState {
  readonly generations = new Map<string, Generation>();
  readonly watermarks = new Map<string, Watermark>();
  readonly journal: Journal<CompactionRecord>;

  constructor(disk: Disk, name: string) {
    this.journal = new Journal<CompactionRecord>(disk, name, FORMAT_VERSION, this);
    this.journal.load();
  }

  apply(record: CompactionRecord): void {
    if ("session" in record) putBounded(this.generations, record.session, record, MAX_SESSIONS);
    else putBounded(this.watermarks, record.contact, record, MAX_CONTACTS);
  }

  *snapshot(): Iterable<[CompactionRecord]> {
    for (const [session, generation] of this.generations) yield [{ session, ...generation }];
    for (const [contact, watermark] of this.watermarks) yield [{ contact, ...watermark }];
  }

  /** Counts an event once, however often it is reported. Returns only when it is on the disk. */
  advance(session: string, event: string, now: number): number {
    const { generation = 0, events = [] } = this.generations.get(session) ?? {};
    const isNew = !events.includes(event);
    if (isNew) {
      const recent = [...events, event].slice(-REMEMBERED_EVENTS);
      this.journal.commit({ session, generation: generation + 1, compactedAt: now, events: recent });
    }
    this.journal.flush();
    return isNew ? generation + 1 : generation;
  }
}
