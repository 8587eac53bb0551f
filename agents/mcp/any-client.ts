/** Any MCP client. It cannot be woken and shows no history, so mail comes with tool results and is read once written. */
import { randomUUID } from "node:crypto";
import { nameKey } from "../../broker/protocol/names.ts";
import type { Config } from "../../config.ts";
import { digest } from "../../lib/ids.ts";
import { oneLine } from "../../lib/text.ts";
import { AgentHistory } from "../history.ts";
import { Participant } from "../participant.ts";
import type { McpAdapter } from "./server.ts";

/** The official SDK's clients give up on a call after 60 s. */
const MAX_WAIT_MS = 50_000;

/** With a `name`, the same participant returns whenever the server starts in this directory. */
export function anyClient(config: Config, name?: string): McpAdapter {
  const cwd = process.cwd();
  const id = name === undefined ? randomUUID() : `mcp-${digest(JSON.stringify([nameKey(name), cwd]), 16)}`;
  const history = new AgentHistory();
  let participant: Participant | undefined;
  let results = 0;

  const join = (clientName?: string): Participant => {
    participant ??= new Participant(config, {
      agent: "mcp",
      id,
      cwd,
      maxWaitMs: MAX_WAIT_MS,
      maxTextBytes: 40_000,
      view: (isCalling) => ({
        status: isCalling ? "busy" : "idle",
        history,
        name,
        model: clientName && oneLine(clientName, 60),
        accepts: [],
        mailInResults: true,
      }),
    });
    return participant;
  };

  return {
    start: join,
    call: async (call) => (call.name === "parley" ? join().call(call.args, call) : undefined),
    written({ text }) {
      const resultId = String(++results);
      history.entered(text);
      history.answered(resultId);
      history.ended(resultId, "finished");
      participant?.follow();
    },
    close: async () => participant?.close(),
  };
}
