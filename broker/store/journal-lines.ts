/** A journal line is the CRC-32 of the rest in hex, a space, a JSON record, and optionally a tab and a body. */
import { crc32 } from "node:zlib";

const NEWLINE = 0x0a;
const TAB = 0x09;
const PREFIX_LENGTH = 9;
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const CHUNK_CHARACTERS = 256 * 1024;

export type Line<R> = [record: R, body?: string];

/** `body` must hold no line break. */
export function encodeLine(record: unknown, body?: string): Buffer {
  const json = JSON.stringify(record);
  const line = Buffer.from(body === undefined ? `00000000 ${json}\n` : `00000000 ${json}\t${body}\n`);
  line.write(checksum(line.subarray(PREFIX_LENGTH, -1)), "latin1");
  return line;
}

/** Few large chunks, because each one costs a system call. */
export function* encodeLines(lines: Iterable<Line<unknown>>): Iterable<Buffer> {
  let chunk = "";
  for (const [record, body] of lines) {
    const text = body === undefined ? JSON.stringify(record) : `${JSON.stringify(record)}\t${body}`;
    chunk += `${checksum(text)} ${text}\n`;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield Buffer.from(chunk);
    chunk = "";
  }
  yield Buffer.from(chunk);
}

/** The length of `data` without a last line that was cut short. */
export function wholeLength(data: Buffer): number {
  return data.lastIndexOf(NEWLINE) + 1;
}

/** Whether a write that was cut short could have left these bytes after the last complete line. */
export function couldBeTorn(tail: Buffer): boolean {
  const prefix = tail.toString("latin1", 0, PREFIX_LENGTH);
  const lostItsNewline = tail.length > PREFIX_LENGTH + 1 && prefix === `${checksum(tail.subarray(PREFIX_LENGTH, -1))} `;
  return /^([0-9a-f]{0,8}|[0-9a-f]{8} )$/.test(prefix) && !lostItsNewline;
}

/** Each complete line in turn, with undefined in place of a damaged one. */
export function* decodeLines<R>(data: Buffer): Generator<Line<R> | undefined, undefined> {
  for (let start = 0, end = data.indexOf(NEWLINE); end >= 0; start = end + 1, end = data.indexOf(NEWLINE, start)) {
    const rest = data.subarray(start + PREFIX_LENGTH, end);
    if (rest.length === 0 || data.toString("latin1", start, start + PREFIX_LENGTH) !== `${checksum(rest)} `) {
      yield undefined;
      continue;
    }
    const tab = rest.indexOf(TAB);
    yield tab < 0
      ? [JSON.parse(rest.toString())]
      : [JSON.parse(rest.toString("utf8", 0, tab)), rest.toString("utf8", tab + 1)];
  }
}

export function checksum(data: Buffer | string): string {
  const sum = crc32(data);
  // Byte by byte, because V8 takes a microsecond to print a number of this size in hex.
  return `${HEX[sum >>> 24]}${HEX[(sum >>> 16) & 255]}${HEX[(sum >>> 8) & 255]}${HEX[sum & 255]}`;
}
