import { createInterface } from "node:readline";
import { Alarm, systemClock } from "../lib/clock.ts";

/** Lines that follow each other within this time were pasted. */
const PASTE_MS = 50;

/** Reads what the person types at the terminal. */
export class Prompt {
  private readonly input = createInterface({
    input: process.stdin,
    output: process.stdout,
    historySize: 0,
    prompt: "",
  });
  private readonly settled = new Alarm(systemClock, () => this.submit());
  private reading: { lines: string[]; resolve(text: string | undefined): void } | undefined;
  private isClosed = false;

  constructor() {
    this.input.on("line", (line) => this.takeLine(line));
    this.input.on("SIGINT", () => this.close());
    this.input.on("close", () => {
      this.isClosed = true;
      this.settled.clear();
      this.reading?.resolve(undefined);
    });
  }

  /**
   * One text. A paste is kept whole, and a backslash at the end of a line continues it. Undefined after Ctrl+C or
   * Ctrl+D. What was typed before the prompt appeared is dropped, because it was not meant for this message.
   */
  read(label: string): Promise<string | undefined> {
    if (this.isClosed) return Promise.resolve(undefined);
    this.input.write(null, { ctrl: true, name: "e" });
    this.input.write(null, { ctrl: true, name: "u" });
    this.input.setPrompt(label);
    this.input.prompt();
    return new Promise((resolve) => {
      this.reading = { lines: [], resolve };
    });
  }

  close(): void {
    if (!this.isClosed) this.input.close();
  }

  private takeLine(line: string): void {
    if (!this.reading) return;
    this.input.setPrompt("");
    this.reading.lines.push(line);
    this.settled.clear();
    this.settled.set(PASTE_MS);
  }

  private submit(): void {
    const { reading } = this;
    // A paste that ends inside a line waits for Enter.
    if (!reading || this.input.line !== "") return;
    const last = reading.lines.at(-1) ?? "";
    if (last.endsWith("\\")) {
      reading.lines.splice(-1, 1, last.slice(0, -1));
      this.input.setPrompt("... ");
      this.input.prompt();
    } else {
      this.reading = undefined;
      reading.resolve(reading.lines.join("\n").trim());
    }
  }
}
