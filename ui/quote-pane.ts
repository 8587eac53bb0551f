import type { Theme } from "@mariozechner/pi-coding-agent";
import { cut } from "../lib/text.ts";
import type { Message } from "../types.ts";
import { counted, label, MAX_SHOWN, plain } from "./lines.ts";

/** A message and its attachments in a few lines, a page at a time. */
export class QuotePane {
  private laidOut: { width: number; lines: string[] } | undefined;
  private top = 0;
  private pageSize = 1;

  constructor(readonly message: Message) {}

  scroll(pages: number): void {
    this.top += pages * this.pageSize;
  }

  render(theme: Theme, width: number, rows: number): string[] {
    if (this.laidOut?.width !== width) this.laidOut = { width, lines: this.layOut(width - 2) };
    const { lines } = this.laidOut;
    this.pageSize = lines.length <= rows ? rows : Math.max(1, rows - 1);
    this.top = Math.max(0, Math.min(this.top, lines.length - this.pageSize));
    const page = lines.slice(this.top, this.top + this.pageSize);
    const position = `lines ${this.top + 1}-${this.top + page.length} of ${lines.length}, PageUp and PageDown scroll`;
    const shown = page.length < lines.length ? [...page, theme.fg("muted", position)] : page;
    return shown.map((line) => `${theme.fg("mdQuoteBorder", "│")} ${line}`);
  }

  private layOut(width: number): string[] {
    const { text, attachments = [] } = this.message.content;
    const parts = [text.trimEnd(), ...attachments.map(({ name, content }) => `+ ${label(name)}\n${content.trimEnd()}`)];
    const whole = parts.join("\n\n");
    const start = cut(whole, MAX_SHOWN);
    const rest = start === whole ? "" : `\n… ${counted(whole.length - start.length, "more character")}`;
    return plain(start + rest, width);
  }
}
