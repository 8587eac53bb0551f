import { expect } from "vitest";
import { parley } from "./model.ts";
import type { Pi } from "./rpc.ts";
import type { PiOptions, Sandbox } from "./sandbox.ts";

/** Starts two sessions, and checks that they find each other, send, ask and reply through one broker. */
export async function holdConversation(sandbox: Sandbox, options: PiOptions): Promise<[Pi, Pi]> {
  const [planner, builder] = await sandbox.online({ ...options, name: "planner" }, { ...options, name: "builder" });
  expect((await planner.call({ action: "list" })).text).toContain("builder");

  const sent = await planner.call({ action: "send", to: "builder", message: "The schema is final." });
  expect(sent.details).toMatchObject({ delivery: "delivered" });
  const { news } = await builder.model.saw("> The schema is final.");
  expect(news).toContain(sent.details.messageId);
  expect(news).toContain("planner");

  builder.model.when("> Which port?", parley({ action: "reply", message: "Port 8443." }));
  const asked = await planner.call({ action: "ask", to: "builder", message: "Which port?" });
  expect(asked).toMatchObject({ isError: false, text: expect.stringContaining("Port 8443.") });
  await builder.idle();
  expect(builder.results().map(({ details }) => details.messageId)).toEqual([asked.details.replyMessageId]);
  expect(builder.mail()).toHaveLength(2);

  expect(sandbox.brokerPid()).toBeDefined();
  expect([...planner.events, ...builder.events].filter(({ type }) => type === "extension_error")).toEqual([]);
  return [planner, builder];
}
