import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { isObject } from "../../lib/json.ts";
import type { Party } from "../../types.ts";

/** The tools of pi-subagents that return only when a child has finished. */
const WAITING_TOOLS = new Set(["subagent", "subagent_wait", "bg_wait"]);

export const SUPERVISOR_TOOL = "contact_supervisor";

export interface FamilyOptions {
  /** The IDs by which a child may know this session. */
  ownIds: string[];
  isChild: boolean;
  changed(): void;
  /** A child has put a request to this session, through pi-subagents' own channel. */
  childAsked(): void;
}

/** What this session is waiting for among its parent and its children. pi-subagents keeps those waits from the broker. */
export class Family {
  /** The background runs, each with the process that carries it out. */
  private readonly running = new Map<unknown, number | undefined>();
  private readonly subscriptions: (() => void)[];

  constructor(
    events: ExtensionAPI["events"],
    private readonly options: FamilyOptions,
  ) {
    const follow = (event: string, isRunning: boolean): (() => void) =>
      events.on(event, (run) => {
        if (!isObject(run)) return;
        if (isRunning) this.running.set(run.id, typeof run.pid === "number" ? run.pid : undefined);
        else for (const id of [run.id, run.runId]) this.running.delete(id);
        options.changed();
      });
    this.subscriptions = [
      follow("subagent:async-started", true),
      follow("subagent:async-complete", false),
      events.on("pi-intercom:detach-request", options.childAsked),
    ];
  }

  /** Whether a background run will report back. One whose process has died will not. */
  get hasWorkingChild(): boolean {
    return [...this.running.values()].some((pid) => pid === undefined || isAlive(pid));
  }

  /** Whether one of the running `tools` waits for `party`. Any party that is not its child counts as a child's parent. */
  isAwaited({ supervisorSessionId = "" }: Party, tools: string[]): boolean {
    const { ownIds, isChild } = this.options;
    if (ownIds.includes(supervisorSessionId)) return tools.some((tool) => WAITING_TOOLS.has(tool));
    return isChild && tools.includes(SUPERVISOR_TOOL);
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
