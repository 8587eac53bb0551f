/** Reads a Codex thread's rollout file. The format is private, so a row that is not understood proves nothing. */
import { AgentHistory } from "../history.ts";
import { contentText, JsonLinesTail, numberAt, stringAt, valueAt } from "../json-lines.ts";

export class Rollout {
  private readonly history = new AgentHistory();
  private readonly tail: JsonLinesTail | undefined;
  private rows = 0;

  constructor(path: string | undefined) {
    this.tail = path ? new JsonLinesTail(path) : undefined;
  }

  read(): AgentHistory {
    for (const { type, payload, timestamp } of this.tail?.newRows() ?? []) {
      const id = `${timestamp}-${++this.rows}`;
      if (type === "response_item") this.applyItem(id, payload);
      else if (type === "event_msg") this.applyEvent(id, payload);
      else if (type === "turn_context") this.history.model = stringAt(payload, "model");
      else if (type === "compacted") this.history.compacted(id);
    }
    return this.history;
  }

  private applyItem(id: string, item: unknown): void {
    const { history } = this;
    const type = stringAt(item, "type") ?? "";
    if (type.endsWith("_call_output")) history.entered(contentText(valueAt(item, "output")));
    else if (type.endsWith("_call") || stringAt(item, "role") === "assistant") {
      history.answered(id);
      // In code mode every tool is called from a script.
      const isParley = stringAt(item, "input")?.includes("mcp__parley__");
      if (type !== "message") history.called(isParley ? "parley" : (stringAt(item, "name") ?? type));
    }
  }

  private applyEvent(id: string, event: unknown): void {
    const { history } = this;
    switch (stringAt(event, "type")) {
      case "task_started":
        history.isInTurn = true;
        break;
      case "task_complete":
        history.ended(id, valueAt(event, "error") ? "failed" : "finished");
        break;
      case "turn_aborted":
        history.ended(id, "aborted");
        break;
      case "thread_rolled_back":
        history.rewound();
        break;
      case "item_completed":
        if (stringAt(event, "item", "type") === "UserMessage") history.counts.prompts++;
        break;
      case "token_count":
        history.tokens = numberAt(event, "info", "last_token_usage", "total_tokens") ?? history.tokens;
        history.window = numberAt(event, "info", "model_context_window") ?? history.window;
    }
  }
}
