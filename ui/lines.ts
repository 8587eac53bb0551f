/** Turns any text into lines that fit. Pi exits if a line is wider than the terminal, or if drawing throws. */
import { getMarkdownTheme, keyHint, type Theme } from "@mariozechner/pi-coding-agent";
import { type Component, Markdown, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { hasCompacted } from "../conversation/text/peer-text.ts";
import { cut, errorText, inert, oneLine } from "../lib/text.ts";
import type { PeerCompaction } from "../types.ts";

/** The most text that one entry of the transcript shows when expanded. */
export const MAX_SHOWN = 100_000;
const MAX_MARKDOWN = 12_000;
const MIN_MARKDOWN_WIDTH = 24;
/**
 * A text with more of these marks than their limit is shown as plain text. Markdown's cost grows with the square of
 * their number or worse, and Pi is frozen meanwhile: 3,000 unclosed links take a minute.
 */
const COSTLY_MARKS: [marks: RegExp, atMost: number][] = [
  [/[*~]|\b_/g, 600],
  [/\]\(/g, 40],
  [/(?:\([^\s(]*){40}/g, 0],
  // Deep quotations, and deep lists.
  [/^(?:[ \t\d.)*+-]*>){5}|^[ \t\d.)*+-]{12,}>/gm, 0],
  [/^(?: {24,}|\t{8,}|(?:[ \t>]*(?:[*+-]|\d+[.)])[ \t]){8})(?:[*+-]|\d+[.)])[ \t]/gm, 0],
];
/** Long lines are wrapped in pieces, because measuring one takes time in the square of its length. */
const LINE_PIECES = /[^\n]{1,2000}/gu;
const RESET = "\x1b[0m";
/** Ends every style but the background. */
const PLAIN = "\x1b[22;23;24;27;29;39m";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a style starts with an escape
const STYLE = /\x1b\[[\d;]*m/g;
const ONE_COLUMN_EACH = /^[ -~À-ſ·…↑→↓↳✓✗○─│╭╮╰╯]*$/;

/** Skips Pi's `visibleWidth` for simple text. It splits a line into graphemes, which costs more than drawing it. */
export function widthOf(line: string): number {
  const bare = line.replace(STYLE, "");
  return ONE_COLUMN_EACH.test(bare) ? bare.length : visibleWidth(line);
}

export function clip(line: string, width: number): string {
  let clipped = line;
  // Pi's two measures can disagree about a character that a change of style splits.
  for (let room = width - 1; clipped !== "" && widthOf(clipped) > width; room--)
    clipped = room < 0 ? "" : `${startOf(line, room)}…${PLAIN}`;
  return clipped;
}

/** Drops the reset that Pi adds to a cut line, because it would end the background too. */
function startOf(line: string, width: number): string {
  const start = truncateToWidth(line, width, "");
  return start.endsWith(RESET) ? start.slice(0, -RESET.length) : start;
}

/** Exactly `width` columns. */
export function fill(line: string, width: number): string {
  const clipped = clip(line, width);
  return clipped + " ".repeat(Math.max(0, width - widthOf(clipped)));
}

/** Untrusted text, made safe for part of one line. */
export function label(text: string, maxLength = 200): string {
  return cut(oneLine(text.slice(0, 4 * maxLength)), maxLength);
}

export function dotted(parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function compactionText(notice: PeerCompaction): string {
  return hasCompacted(label(notice.peerName ?? notice.peerSessionId), notice);
}

/** Untrusted text, made safe and wrapped. */
export function plain(text: string, width: number): string[] {
  return inert(text)
    .replaceAll("\t", "   ")
    .split("\n")
    .flatMap((line) => line.match(LINE_PIECES) ?? "")
    .flatMap((piece) => (widthOf(piece) <= width ? piece : wrapTextWithAnsi(piece, Math.max(1, width))));
}

export function markdown(text: string, width: number): string[] {
  if (text.length > MAX_MARKDOWN || width < MIN_MARKDOWN_WIDTH) return plain(text, width);
  const source = inert(text);
  if (COSTLY_MARKS.some(([marks, atMost]) => (source.match(marks)?.length ?? 0) > atMost)) return plain(text, width);
  try {
    return new Markdown(source, 0, 0, getMarkdownTheme()).render(width);
  } catch {
    return plain(text, width);
  }
}

export interface Fold {
  theme: Theme;
  width: number;
  expanded: boolean;
  /** How much of the text to show when expanded. */
  characters?: number;
}

/** The first lines of a text, or when expanded all of it. Only what can be seen is laid out. */
export function folded(text: string, layOut: typeof plain, lines: number, fold: Fold): string[] {
  const { theme, width, expanded, characters = MAX_SHOWN } = fold;
  const whole = text.trimEnd();
  const start = cut(whole, expanded ? characters : 2 * (lines + 1) * Math.max(width, 40));
  const laidOut = start === "" ? [] : layOut(start, width);
  const left = whole.length - start.length;
  if (expanded) {
    const rest = theme.fg("muted", `… ${counted(left, "more character")} in the session file`);
    return left === 0 ? laidOut : [...laidOut, rest];
  }
  if (left === 0 && laidOut.length <= lines + 1) return laidOut;
  const more =
    left === 0 ? counted(laidOut.length - lines, "more line") : `${counted(whole.length, "character")} in all`;
  return [...laidOut.slice(0, lines), expandHint(theme, more)];
}

export function expandHint(theme: Theme, what: string): string {
  return `${theme.fg("muted", `… ${what},`)} ${keyHint("app.tools.expand", "to expand")}`;
}

/** Caches the lines until the width or `state` changes, because Pi renders every entry at every redraw. */
export function view(draw: (width: number) => string[], state?: () => number): Component {
  let kept: { width: number; state?: number; lines: string[] } | undefined;
  return {
    render(width) {
      const now = state?.();
      if (kept?.width !== width || kept.state !== now) kept = { width, state: now, lines: fitted(width, draw) };
      return kept.lines;
    },
    invalidate() {
      kept = undefined;
    },
  };
}

/** Cuts every line to the width, and shows an error in place of throwing it. */
export function fitted(width: number, draw: (width: number) => string[]): string[] {
  try {
    return draw(width).map((line) => clip(line, width));
  } catch (error) {
    return [clip(`parley cannot show this: ${label(errorText(error))}`, width)];
  }
}
