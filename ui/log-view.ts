import type { ThemeColor } from "@mariozechner/pi-coding-agent";
import { getKeybindings, Input, type Keybinding } from "@mariozechner/pi-tui";
import { putBounded } from "../lib/bounded-map.ts";
import type { LogEntry, LoggedMessage, LogOutcome } from "../log/entry.ts";
import { kindText, localTime, outcomeText, partyText, remarksOn, senderText } from "../log/text.ts";
import { filterLine, frame, hints, keyFor, type Screen } from "./frame.ts";
import { attachmentLines, KIND_COLOURS } from "./inline-message.ts";
import { clip, counted, dotted, folded, label, plain, widthOf } from "./lines.ts";

const BODY_LINES = 3;
const CACHED_ENTRIES = 200;
/** The frame, the filter, the space around the list, and Pi's footer. */
const OTHER_LINES = 8;
const INDENT = "  ";
const EXPAND = "app.tools.expand" as Keybinding;
const OUTCOME_COLOURS: Partial<Record<LogOutcome, ThemeColor>> = {
  failed: "error",
  expired: "error",
  unknown: "warning",
  queued: "warning",
  open: "warning",
};

/** The part of the log that is on show. */
export interface LogSource {
  /** Those that match the filter, oldest first. Undefined until the histories have been read. */
  readonly entries: LogEntry[] | undefined;
  /** How far back it goes, such as "last day". */
  readonly period: string;
  /** What was left out, and why. */
  readonly problem: string | undefined;
  read(entry: LogEntry): LoggedMessage | undefined;
  textOf(messageId: string): string | undefined;
  setFilter(text: string): void;
  nextPeriod(): void;
}

/** A line of the log: the index of its entry, and its own index in that entry. */
interface Position {
  entry: number;
  line: number;
}

/** `/parley log`. Only the entries on the screen are read and laid out. */
export class LogView {
  private readonly filter = new Input();
  private readonly laidOut = new Map<string, string[]>();
  private expanded = false;
  /** The top line on the screen. Undefined at the end of the log, where the view follows new messages. */
  private anchor: { messageId: string; line: number } | undefined;
  private width = 80;
  private height = 1;

  constructor(
    private readonly screen: Screen,
    private readonly source: LogSource,
    private readonly leave: () => void,
    filter = "",
  ) {
    this.filter.focused = true;
    // Pasted, so that the cursor ends up after it.
    if (filter) this.handleInput(`\x1b[200~${label(filter)}\x1b[201~`);
  }

  handleInput(data: string): void {
    const keys = getKeybindings();
    if (keys.matches(data, "tui.select.cancel")) this.leave();
    else if (keys.matches(data, "tui.select.up")) this.scroll(-1);
    else if (keys.matches(data, "tui.select.down")) this.scroll(1);
    else if (keys.matches(data, "tui.select.pageUp")) this.scroll(1 - this.height);
    else if (keys.matches(data, "tui.select.pageDown")) this.scroll(this.height - 1);
    else if (keys.matches(data, "tui.input.tab")) this.source.nextPeriod();
    else if (keys.matches(data, EXPAND)) this.expanded = !this.expanded;
    else {
      const before = this.filter.getValue();
      this.filter.handleInput(data);
      if (this.filter.getValue() === before) return;
      this.anchor = undefined;
      this.source.setFilter(this.filter.getValue());
    }
  }

  render(width: number): string[] {
    const { theme } = this.screen;
    const { entries, period, problem } = this.source;
    const title = dotted([theme.bold("parley log"), theme.fg("muted", period)]);
    return frame(theme, title, width, (inner) => {
      const say = (colour: ThemeColor, text: string): string[] =>
        plain(text, inner).map((line) => theme.fg(colour, line));
      const keys = hints(
        theme,
        [
          ["↑↓", "scroll"],
          [keyFor(EXPAND), this.expanded ? "fold" : "expand"],
          [keyFor("tui.input.tab"), "period"],
          [keyFor("tui.select.cancel"), "back"],
        ],
        inner,
        entries ? counted(entries.length, "message") : "",
      );
      const below = [...(problem ? say("warning", label(problem, 400)) : []), ...keys];
      this.width = inner;
      this.height = Math.max(2, this.screen.rows() - OTHER_LINES - below.length);
      const nothing = this.filter.getValue() === "" ? "No messages" : "No message matches";
      const list = entries?.length
        ? this.page()
        : ["", ...say("muted", entries ? `${nothing} (${period}).` : "Reading…")];
      return [filterLine(theme, this.filter, inner), ...list, "", ...below];
    });
  }

  private get entries(): LogEntry[] {
    return this.source.entries ?? [];
  }

  private page(): string[] {
    const top = this.top();
    const lines = this.linesOf(top.entry).slice(top.line);
    for (let entry = top.entry + 1; entry < this.entries.length && lines.length < this.height; entry++)
      lines.push(...this.linesOf(entry));
    return lines.slice(0, this.height);
  }

  private top(): Position {
    const end = this.lastTop();
    const entry = this.entries.findIndex(({ message }) => message.id === this.anchor?.messageId);
    if (!this.anchor || entry < 0) return end;
    const top = { entry, line: Math.min(this.anchor.line, this.linesOf(entry).length - 1) };
    return isBefore(top, end) ? top : end;
  }

  /** The top line of the last page. */
  private lastTop(): Position {
    return this.moved({ entry: this.entries.length, line: 0 }, -this.height);
  }

  private scroll(lines: number): void {
    const top = this.moved(this.top(), lines);
    const messageId = this.entries[top.entry]?.message.id;
    this.anchor = messageId && isBefore(top, this.lastTop()) ? { messageId, line: top.line } : undefined;
  }

  private moved(from: Position, lines: number): Position {
    let { entry } = from;
    let line = from.line + lines;
    while (line < 0 && entry > 0) line += this.linesOf(--entry).length;
    while (entry < this.entries.length && line >= this.linesOf(entry).length) line -= this.linesOf(entry++).length;
    return { entry, line: Math.max(0, line) };
  }

  private linesOf(index: number): string[] {
    const entry = this.entries[index];
    if (!entry) return [];
    const key = [entry.message.id, entry.outcome, entry.to.name, this.width, this.expanded].join();
    const lines = this.laidOut.get(key) ?? ["", ...this.headingLines(entry), ...this.bodyLines(entry)];
    putBounded(this.laidOut, key, lines, CACHED_ENTRIES);
    return lines;
  }

  private headingLines(entry: LogEntry): string[] {
    const { theme } = this.screen;
    const { to, message, outcome } = entry;
    const { day, time } = localTime(message.timestamp);
    const when = day === localTime(this.screen.now()).day ? time : `${day} ${time}`;
    const parties = `${theme.fg("dim", when)} ${theme.bold(senderText(entry))} → ${theme.bold(partyText(to))}`;
    const ending = outcomeText(outcome);
    const facts = dotted([
      theme.fg(KIND_COLOURS[message.kind] ?? "muted", kindText(message.kind)),
      ...remarksOn(entry).map((remark) => theme.fg("muted", remark)),
      ending && theme.fg(OUTCOME_COLOURS[outcome] ?? "muted", ending),
    ]);
    const oneLine = `${parties}  ${facts}`;
    return widthOf(oneLine) <= this.width ? [oneLine] : [parties, INDENT + facts];
  }

  /** Each line of a body has a bar before it, so that none can pass for a heading. */
  private bodyLines(entry: LogEntry): string[] {
    const { theme } = this.screen;
    const found = this.source.read(entry);
    if (!found) return [INDENT + theme.fg("muted", "Its session file has been deleted.")];
    const { content, replyTo, supersedes } = found.message;
    const fold = { theme, expanded: this.expanded, width: Math.max(1, this.width - INDENT.length - 2) };
    const thread = (relation: string, id: string | undefined): string[] =>
      id === undefined
        ? []
        : [theme.fg("muted", clip(`↳ ${relation} ${label(this.source.textOf(id) ?? id)}`, fold.width))];
    const body = [
      ...folded(content.text, plain, BODY_LINES, fold),
      ...attachmentLines(content.attachments ?? [], fold),
    ];
    return [
      ...thread("re:", replyTo),
      ...thread("replaces:", supersedes),
      ...body.map((line) => `${theme.fg("mdQuoteBorder", "│")} ${line}`),
    ].map((line) => INDENT + line);
  }
}

function isBefore(a: Position, b: Position): boolean {
  return a.entry < b.entry || (a.entry === b.entry && a.line < b.line);
}
