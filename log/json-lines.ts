/** Reads parts of an append-only file of JSON lines. Memory use is one chunk, or the longest line. */
import { closeSync, openSync, readSync } from "node:fs";
import { type JsonObject, parseObject } from "../lib/json.ts";

const NEWLINE = 0x0a;
const CHUNK_BYTES = 256 * 1024;
const PROBE_BYTES = 8 * 1024;

/** Where one line is, without its line break. */
export interface LinePosition {
  path: string;
  offset: number;
  length: number;
}

/** Undefined if the file has gone, or no longer has a record there. */
export function readLineAt({ path, offset, length }: LinePosition): JsonObject | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const bytes = Buffer.allocUnsafe(length);
    return parseObject(bytes.toString("utf8", 0, readSync(descriptor, bytes, 0, length, offset)));
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Reuses one buffer, so what a method returns is valid only until the next call. */
export class LineReader {
  private buffer = Buffer.alloc(0);

  /** The whole lines that start at `offset`, about `size` bytes of them. Empty if no line ends after `offset`. */
  linesAt(descriptor: number, offset: number, size = CHUNK_BYTES): Buffer {
    for (let wanted = size; ; wanted *= 4) {
      if (wanted > this.buffer.length) this.buffer = Buffer.allocUnsafe(wanted);
      const bytes = this.buffer.subarray(0, readSync(descriptor, this.buffer, 0, wanted, offset));
      const end = bytes.lastIndexOf(NEWLINE) + 1;
      if (end > 0 || bytes.length < wanted) return bytes.subarray(0, end);
    }
  }

  /** The record that starts at `offset`, and where the next line starts. */
  recordAt(descriptor: number, offset: number): { record: JsonObject | undefined; next: number } {
    const lines = this.linesAt(descriptor, offset, PROBE_BYTES);
    const length = lines.indexOf(NEWLINE) + 1;
    return { record: parseObject(lines.toString("utf8", 0, length)), next: offset + length };
  }

  /**
   * The start of a line before which every record is old. Records are in order of time, so it steps back from the
   * end of the file, twice as far each time, until it meets an old one.
   */
  skipOld(descriptor: number, size: number, isOld: (record: JsonObject) => boolean): number {
    for (let back = PROBE_BYTES; back < size; back *= 2) {
      const lineStart = size - back + this.linesAt(descriptor, size - back, PROBE_BYTES).indexOf(NEWLINE) + 1;
      const { record } = this.recordAt(descriptor, lineStart);
      if (record && isOld(record)) return lineStart;
    }
    return 0;
  }
}

/** The start and end of each line that holds `marker`. Searching the bytes costs far less than parsing every line. */
export function* linesWith(lines: Buffer, marker: string): Iterable<[start: number, end: number]> {
  for (let at = lines.indexOf(marker); at >= 0;) {
    const end = lines.indexOf(NEWLINE, at);
    yield [lines.lastIndexOf(NEWLINE, at) + 1, end];
    at = lines.indexOf(marker, end);
  }
}
