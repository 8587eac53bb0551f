import { fstatSync, readSync, statSync } from "node:fs";
import { constants, devNull } from "node:os";
import type { Config } from "../config.ts";
import { escaped, inert } from "../lib/text.ts";
import { EXIT, Failure } from "./exit.ts";
import type { Options } from "./options.ts";

/** What JSON leaves as it is, and a terminal would act on. */
const UNESCAPED_BY_JSON = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** One run of the command: its arguments, its output and its interruption. */
export class Call {
  /** The exit code that stands for the signal which interrupted it, if one has. */
  interruptedBy: number | undefined;
  private hasOutput: boolean | undefined;
  private interruption: AbortController | undefined;

  constructor(
    readonly config: Config,
    readonly options: Options,
    readonly operands: string[],
  ) {}

  /** Until this is first read, a signal ends the process as usual. So does a second one. */
  get signal(): AbortSignal {
    if (!this.interruption) {
      this.interruption = new AbortController();
      for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
        process.once(name, () => {
          this.interruptedBy = 128 + constants.signals[name];
          this.interruption?.abort();
        });
      }
    }
    return this.interruption.signal;
  }

  /** Prints one result in the form that was asked for. Resolves only when it has been written. */
  print(json: unknown, text: string): Promise<void> {
    return write(`${this.options.json ? jsonLine(json) : inert(text).replace(/\n$/, "")}\n`);
  }

  /** Reports on each recipient, going on after a failure. Resolves with the exit code of the first failure. */
  async reportEach<T>(items: T[], report: (item: T, index: number) => Promise<void>): Promise<number> {
    let exit: number | undefined;
    for (const [index, item] of items.entries()) {
      try {
        await report(item, index);
      } catch (error) {
        const code = await reportFailure(error, this.options.json);
        exit ??= this.interruptedBy ?? code;
      }
    }
    return exit ?? EXIT.ok;
  }

  /** As `print`, for mail that is given up once it is printed. */
  async printMail(json: unknown, text: string): Promise<void> {
    this.hasOutput ??= !isOutputClosed();
    if (!this.hasOutput)
      throw new Failure(EXIT.failed, "E_OUTPUT", "Standard output is closed, so the mail was not taken.");
    await this.print(json, text);
  }

  /** Throws unless the configuration lets this process use parley. */
  checkEnabled(): void {
    const { enabled, problems, warnings, paths } = this.config;
    if (!enabled) {
      const reason = problems.length > 0 ? problems.join(" ") : `${paths.config} has "enabled": false.`;
      throw new Failure(EXIT.noBroker, "E_DISABLED", `Parley is turned off. ${reason}`);
    }
    for (const problem of [...problems, ...warnings]) remark(problem);
  }
}

/** Resolves with the exit code. */
export async function reportFailure(error: unknown, json: boolean | undefined): Promise<number> {
  const { exit, code, message, details } = Failure.of(error);
  if (exit !== EXIT.closedPipe) remark(message);
  if (json) await write(`${jsonLine({ ...details, error: true, code, reason: message })}\n`).catch(() => {});
  return exit;
}

/** Node replaces a closed descriptor with /dev/null, open for reading too. A shell's `>/dev/null` is only for writing. */
function isOutputClosed(): boolean {
  if (process.platform === "win32") return false;
  const output = fstatSync(1);
  if (!output.isCharacterDevice() || output.rdev !== statSync(devNull).rdev) return false;
  try {
    return readSync(1, Buffer.alloc(1)) === 0;
  } catch {
    return false;
  }
}

function jsonLine(value: unknown): string {
  return JSON.stringify(value).replace(UNESCAPED_BY_JSON, escaped);
}

export function write(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error) return resolve();
      const exit = error.code === "EPIPE" ? EXIT.closedPipe : EXIT.failed;
      reject(new Failure(exit, "E_OUTPUT", `Standard output cannot be written: ${error.message}`));
    });
  });
}

/** For the person, on standard error. */
export function remark(text: string): void {
  process.stderr.write(`pi-parley: ${inert(text)}\n`);
}
