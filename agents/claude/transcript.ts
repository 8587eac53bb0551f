/** Reads Claude Code's transcript. The format is private, so a row that is not understood proves nothing. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { JsonObject } from "../../lib/json.ts";
import { AgentHistory } from "../history.ts";
import { contentText, JsonLinesTail, numberAt, stringAt, valueAt } from "../json-lines.ts";

/** The transcript does not give the window, so the smallest of the current models is assumed until it is exceeded. */
const WINDOWS = [200_000, 1_000_000];
const USAGE = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
const SEARCH_EVERY_MS = 200;

export class Transcript {
  private readonly history = new AgentHistory();
  private tail: JsonLinesTail | undefined;
  private searchedAt = Number.NEGATIVE_INFINITY;
  /** The rows that have the unread mail behind them. A prompt that follows any other row has left it out. */
  private readonly rowsAfterUnread = new Set<unknown>();

  constructor(
    private readonly configDir: string,
    private readonly sessionId: string,
  ) {
    this.history.window = WINDOWS[0];
  }

  read(): AgentHistory {
    this.tail ??= this.find();
    for (const row of this.tail?.newRows() ?? []) if (typeof row.uuid === "string" && !row.isSidechain) this.apply(row);
    return this.history;
  }

  /** The file appears with the first turn, in a folder whose name Claude Code derives from a directory. */
  private find(): JsonLinesTail | undefined {
    const projects = join(this.configDir, "projects");
    if (performance.now() - this.searchedAt < SEARCH_EVERY_MS || !existsSync(projects)) return undefined;
    this.searchedAt = performance.now();
    const path = readdirSync(projects)
      .map((project) => join(projects, project, `${this.sessionId}.jsonl`))
      .find(existsSync);
    return path ? new JsonLinesTail(path) : undefined;
  }

  private apply(row: JsonObject): void {
    const { history, rowsAfterUnread } = this;
    const id = row.uuid as string;
    if (row.type === "user") this.applyUser(id, row);
    else if (row.type === "assistant") this.applyAssistant(id, row);
    else if (row.subtype === "compact_boundary") history.compacted(id);
    else if (row.subtype === "turn_duration" && history.isInTurn) history.ended(id, "finished");
    else if (stringAt(row, "attachment", "type") === "queued_command")
      this.applyPrompt(stringAt(row, "attachment", "origin", "kind"), valueAt(row, "attachment", "prompt"));
    if (history.hasUnread) rowsAfterUnread.add(id);
    else rowsAfterUnread.clear();
  }

  private applyUser(id: string, row: JsonObject): void {
    const { history } = this;
    const content = valueAt(row, "message", "content");
    const origin = stringAt(row, "origin", "kind");
    if (origin) {
      if (!this.rowsAfterUnread.has(row.parentUuid)) history.rewound();
      history.isInTurn = true;
      this.applyPrompt(origin, content);
    } else if (contentText(content).startsWith("[Request interrupted by user")) history.ended(id, "aborted");
    else for (const result of blocks(content, "tool_result")) history.entered(contentText(result.content));
  }

  private applyPrompt(origin: string | undefined, content: unknown): void {
    if (origin === "peer") this.history.entered(contentText(content));
    else if (origin === "human") this.history.counts.prompts++;
  }

  private applyAssistant(id: string, { message, isApiErrorMessage }: JsonObject): void {
    const { history } = this;
    const model = stringAt(message, "model");
    // Claude Code writes these itself, so no model has read anything.
    if (isApiErrorMessage || model === "<synthetic>") {
      history.ended(id, isApiErrorMessage ? "failed" : "aborted");
      return;
    }
    history.answered(id);
    history.model = model;
    const tokens = USAGE.reduce((sum, key) => sum + (numberAt(message, "usage", key) ?? 0), 0);
    history.tokens = tokens;
    history.window = WINDOWS.find((window) => window >= Math.max(tokens, history.window ?? 0)) ?? tokens;
    for (const call of blocks(valueAt(message, "content"), "tool_use")) history.called(String(call.name));
    if (stringAt(message, "stop_reason") === "end_turn") history.ended(id, "finished");
  }
}

function blocks(content: unknown, type: string): JsonObject[] {
  return Array.isArray(content) ? content.filter((block) => valueAt(block, "type") === type) : [];
}
