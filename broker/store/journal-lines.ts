/** A journal line is the CRC-32 of the rest in hex, a space, a JSON record, and optionally a tab and a body. */
import { crc32 } from "node:zlib";

const NEWLINE = 0x0a;
const TAB = 0x09;
const PREFIX_LENGTH = 9;
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

export type Line<R> = [record: R, body?: string];

/** A line as it is in a file. */
export interface RawLine {
  offset: number;
  json: string;
  body: Buffer | undefined;
  /** Its checksum is right. */
  isSound: boolean;
}

/** `body` must hold no line break. */
export function encodeLine(record: unknown, body?: string): Buffer {
  return encodeJson(JSON.stringify(record), body);
}

export function encodeJson(json: string, body?: string): Buffer {
  const line = Buffer.from(body === undefined ? `00000000 ${json}\n` : `00000000 ${json}\t${body}\n`);
  line.write(checksum(line.subarray(PREFIX_LENGTH, -1)), "latin1");
  return line;
}

/** The length of the body in a line from `encodeJson`. */
export function bodyLength(line: Buffer): number {
  return line.length - line.indexOf(TAB) - 2;
}

/** The same line as text, for joining many into one write. */
export function lineText(json: string, body?: string): string {
  const text = body === undefined ? json : `${json}\t${body}`;
  return `${checksum(text)} ${text}\n`;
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

/** Each complete line in turn. */
export function* splitLines(data: Buffer): Generator<RawLine, undefined> {
  for (let offset = 0, end = data.indexOf(NEWLINE); end >= 0; offset = end + 1, end = data.indexOf(NEWLINE, offset)) {
    const rest = data.subarray(offset + PREFIX_LENGTH, end);
    const isSound = rest.length > 0 && data.toString("latin1", offset, offset + PREFIX_LENGTH) === `${checksum(rest)} `;
    const tab = rest.indexOf(TAB);
    const json = rest.toString("utf8", 0, tab < 0 ? rest.length : tab);
    yield { offset, isSound, json, body: tab < 0 ? undefined : rest.subarray(tab + 1) };
  }
}

export function checksum(data: Buffer | string): string {
  const sum = crc32(data);
  // Convert byte by byte, because V8 takes a microsecond to print a number of this size in hex.
  return `${HEX[sum >>> 24]}${HEX[(sum >>> 16) & 255]}${HEX[(sum >>> 8) & 255]}${HEX[sum & 255]}`;
}
