import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import { run } from "../support/processes.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { readHistory } from "./history-file.ts";

/** Write to these until this many messages have been accepted in all. */
export interface Order {
  peers: string[];
  quota: number;
}

export interface Progress {
  accepted: number;
  connected: boolean;
}

/** A client process, and those that resume its history after a kill. */
export class Member {
  process!: ChildProcess;
  progress: Progress = { accepted: 0, connected: false };
  readonly #file: string;
  #order: Order | undefined;

  constructor(
    private readonly sandbox: Sandbox,
    readonly name: string,
  ) {
    this.#file = join(sandbox.dir("histories"), name);
    this.#start();
  }

  get history() {
    return readHistory(this.#file);
  }

  get shown(): string[] {
    return readHistory(`${this.#file}.output`).flatMap((event) =>
      event.type === "received" ? event.mail.flatMap(({ message, local }) => (local ? [] : message.id)) : [],
    );
  }

  get hasExited(): boolean {
    return this.process.exitCode !== null || this.process.signalCode !== null;
  }

  order(order: Order): void {
    this.#order = order;
    this.process.send(order, () => {});
  }

  async killAndResume(): Promise<void> {
    if (this.hasExited) throw new Error(`${this.name} exited by itself`);
    this.process.kill("SIGKILL");
    await once(this.process, "exit");
    this.#start();
  }

  #start(): void {
    this.progress.connected = false;
    const child = fork(join(PACKAGE_DIR, "test/soak/client.ts"), [this.name, this.#file, `${this.#file}.output`], {
      cwd: PACKAGE_DIR,
      env: this.sandbox.env,
      execArgv: ["--import", "tsx"],
    });
    child.on("message", (progress: Progress) => {
      if (this.process === child) this.progress = progress;
    });
    this.process = child;
    if (this.#order) child.send(this.#order, () => {});
  }
}

export async function residentMb(pid: number): Promise<number> {
  return Number(await run("ps", ["-o", "rss=", "-p", String(pid)])) / 1024;
}
