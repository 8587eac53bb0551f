export const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const LINE_BREAK = /\r\n?|[\v\f\x85\u2028\u2029]/g;
/** Controls other than tab and line feed, and the marks that reorder text on a screen. */
const ACTIVE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that is safe in a one-line label, on a terminal or in a prompt. */
export function oneLine(text: string, maxLength = text.length): string {
  return text
    .replace(/[^\S ]\s*| \s+/g, " ")
    .replace(INVISIBLE, "")
    .trim()
    .slice(0, maxLength)
    .trimEnd();
}

/** Text that does nothing on a terminal, with one kind of line break. A control shows as its escape. */
export function inert(text: string): string {
  return text.replace(LINE_BREAK, "\n").replace(ACTIVE, escaped);
}

export function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** The start of `text`, never ending in half a character: providers refuse a request that holds one. */
export function cut(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function errorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The start of `text` that takes at most this many bytes in UTF-8, in whole characters. */
export function cutBytes(text: string, bytes: number): string {
  const room = new Uint8Array(Math.max(0, Math.min(bytes, 3 * text.length)));
  return text.slice(0, new TextEncoder().encodeInto(text, room).read);
}
