import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ScriptedModel } from "./model.ts";
import type { Launch } from "./sandbox.ts";
import { isMail, type Json, readEntries } from "./session-file.ts";
import { includes, until } from "./wait.ts";

export interface Size {
  columns?: number;
  rows?: number;
}

// A dead pane stays, so that a crash can be read. Esc must not be held back as the start of a sequence.
const TMUX_CONFIG = `set -g remain-on-exit on
set -g status off
set -s escape-time 0
set -s extended-keys on
`;

/** A real interactive Pi, in a tmux server of its own. */
export class Terminal {
  readonly model: ScriptedModel;
  readonly #dir: string;
  readonly #env: NodeJS.ProcessEnv;

  constructor({ command, args, cwd, env, model }: Launch, dir: string, { columns = 100, rows = 40 }: Size) {
    this.model = model;
    this.#dir = dir;
    this.#env = { ...env, LANG: "C.UTF-8", COLORTERM: "truecolor" };
    const config = join(dir, "tmux.conf");
    writeFileSync(config, TMUX_CONFIG);
    const pi = [command, ...args, "--session-dir", dir];
    this.#tmux("-u", "-f", config, "new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, "-c", cwd, ...pi);
  }

  /** Presses keys by their tmux names: `Enter`, `Escape`, `M-m`, `Down`, `C-c`. */
  press(...keys: string[]): void {
    this.#tmux("send-keys", ...keys);
  }

  type(text: string): void {
    // tmux takes a final semicolon for the end of its command.
    this.#tmux("send-keys", "-l", "--", text.replace(/;$/, "\\;"));
  }

  /** Types a prompt or a slash command, and presses Enter. */
  submit(text: string): void {
    this.type(text);
    this.press("Enter");
  }

  screen({ colour = false, scrollback = false } = {}): string {
    return this.#tmux("capture-pane", "-p", ...(colour ? ["-e"] : []), ...(scrollback ? ["-S", "-"] : []));
  }

  /** Waits until the screen shows this text, and returns the screen. */
  shows(pattern: string | RegExp): Promise<string> {
    return this.#screenWhere((screen) => includes(screen, pattern), `show ${pattern}`);
  }

  hides(pattern: string | RegExp): Promise<string> {
    return this.#screenWhere((screen) => !includes(screen, pattern), `stop showing ${pattern}`);
  }

  resize(columns: number, rows = 40): void {
    this.#tmux("resize-window", "-x", `${columns}`, "-y", `${rows}`);
  }

  get running(): boolean {
    return this.#tmux("display-message", "-p", "#{pane_dead}").trim() === "0";
  }

  /** The entries of the newest session that this Pi has created. */
  entries(): Json[] {
    const files = readdirSync(this.#dir).filter((name) => name.endsWith(".jsonl"));
    const newest = files.sort().at(-1);
    return readEntries(newest && join(this.#dir, newest));
  }

  mail(): Json[] {
    return this.entries().filter(isMail);
  }

  #screenWhere(wanted: (screen: string) => boolean, what: string): Promise<string> {
    return until(
      () => {
        const screen = this.screen();
        if (wanted(screen)) return screen;
        if (!this.running) throw new Error(`Pi exited:\n${this.screen({ scrollback: true })}`);
        return undefined;
      },
      () => `the terminal to ${what}:\n${this.screen()}`,
    );
  }

  #tmux(...args: string[]): string {
    return execFileSync("tmux", ["-S", join(this.#dir, "tmux"), ...args], { env: this.#env, encoding: "utf8" });
  }
}
