import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { after, Gate, hold, needsProgram, parley, until, useSandbox } from "../support/index.ts";
import { timesShown } from "../support/pair.ts";

needsProgram("tmux");

test("Esc during a tool, a compaction or a question loses no mail and stalls nobody", async () => {
  const sandbox = await useSandbox();
  const peer = await Caller.join(sandbox, "peer");
  const [tool, compaction] = [new Gate(), new Gate()];
  const terminal = await sandbox.terminal({ name: "pi", script: [hold(tool), "Carried on."] });
  const { model } = terminal;
  await peer.sees("pi");

  terminal.submit("Work.");
  await tool.reached();
  await peer.send("pi", "during the tool");
  terminal.press("Escape");
  await until(() => terminal.mail().length === 1);
  expect(model.requests).toHaveLength(1);
  terminal.submit("Go on.");
  await terminal.shows("Carried on.");
  expect(timesShown(model.requests[1], "during the tool")).toBe(1);
  await peer.sees("pi", { status: "idle" });

  model.compaction = after(compaction, "A summary.");
  model.script("Got it.");
  terminal.submit("/compact");
  await compaction.reached();
  await peer.send("pi", "during the compaction");
  terminal.press("Escape");
  await terminal.shows("Got it.");
  expect(timesShown(model.requests.at(-1), "during the compaction")).toBe(1);
  await peer.sees("pi", { status: "idle" });

  model.script(parley({ action: "ask", to: "peer", message: "Shall I?" }));
  terminal.submit("Ask.");
  await peer.received("Shall I?");
  terminal.press("Escape");
  await until(() => peer.mail.at(-1)?.message.kind === "withdrawal");
  expect(terminal.mail()).toHaveLength(2);
});
