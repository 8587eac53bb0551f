import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { isObject } from "../../lib/json.ts";
import type { Party } from "../../types.ts";

/** The tools of pi-subagents that return only when a child has finished. */
const WAITING_TOOLS = new Set(["subagent", "subagent_wait", "bg_wait"]);

/** The runs that this session has delegated with pi-subagents. */
export class Children {
  /** The background runs, each with the process that carries it out. */
  private readonly running = new Map<unknown, number | undefined>();
  private readonly subscriptions: (() => void)[];

  constructor(
    events: ExtensionAPI["events"],
    /** The IDs by which a child may know this session. */
    private readonly parentIds: string[],
    changed: () => void,
  ) {
    const follow = (event: string, isRunning: boolean): (() => void) =>
      events.on(event, (run) => {
        if (!isObject(run)) return;
        if (isRunning) this.running.set(run.id, typeof run.pid === "number" ? run.pid : undefined);
        else for (const id of [run.id, run.runId]) this.running.delete(id);
        changed();
      });
    this.subscriptions = [follow("subagent:async-started", true), follow("subagent:async-complete", false)];
  }

  /** Whether a background run will report back. One whose process has died will not. */
  get areWorking(): boolean {
    return [...this.running.values()].some((pid) => pid === undefined || isAlive(pid));
  }

  /** Whether `party` is a child, and one of `tools` is waiting for a child. */
  isAwaited({ supervisorSessionId = "" }: Party, tools: Iterable<string>): boolean {
    return this.parentIds.includes(supervisorSessionId) && [...tools].some((tool) => WAITING_TOOLS.has(tool));
  }

  close(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
