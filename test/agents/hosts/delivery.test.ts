import { describe, expect, test } from "vitest";
import { ParleyTool } from "../../../conversation/tool/tool.ts";
import { after, Gate, parley, until, useSandbox } from "../../support/index.ts";
import { Agent } from "../agent.ts";
import { Peer } from "../peer.ts";

const occurrences = (text: string, part: string) => text.split(part).length - 1;

describe.each(["claude", "codex", "opencode"] as const)("%s", (name) => {
  test("is listed, woken, steered, reminded and stopped, and reads each message once", async () => {
    const sandbox = await useSandbox();
    const peer = await Peer.join(sandbox, "planner");
    const agent = await Agent.start(sandbox, name);
    const { model } = agent;
    const row = await peer.idle(name);
    expect(row).toMatchObject({ cwd: agent.cwd, name: expect.stringMatching(`^${name}-`) });
    await peer.finds((each) => each.id === row.id && /^(scripted|claude-)/.test(each.model));

    // Mail wakes it, and is released only when the model has answered.
    const slow = new Gate();
    model.when("WAKE-UP", after(slow, parley({ action: "list" })));
    const waking = await peer.tell(row, "WAKE-UP");
    await slow.reached();
    await peer.reaches(waking, "stored");
    await peer.finds((each) => each.id === row.id && each.status !== "idle");

    // More mail joins that turn.
    const steering = await peer.tell(row, "JOIN-IN");
    slow.open();
    await model.read("JOIN-IN");
    await peer.reaches(waking, "read");
    await peer.reaches(steering, "read");
    await peer.idle(name);

    // Quiet mail starts no turn, and is read with the next.
    const requests = model.requests.length;
    const quiet = await peer.tell(row, "BY-THE-WAY", "quiet");
    if (name !== "claude") await peer.reaches(quiet, "stored");
    expect(model.requests).toHaveLength(requests);

    // An ignored question gets one reminder, and then its asker is told.
    const tool = new ParleyTool(peer.conversation);
    const ignored = await tool.call({ action: "ask", to: row.id, message: "IGNORE-ME" });
    expect(ignored.details).toMatchObject({ waitEnd: "stalled", cause: "ignored" });
    expect(model.requests).toHaveLength(requests + 2);
    await peer.reaches(quiet, "read");
    await tool.call({ action: "cancel", messageId: ignored.details.messageId as string });
    await peer.idle(name);

    // A failed request reads nothing.
    model.otherwise = { error: "Scripted failure." };
    const failed = await tool.call({ action: "ask", to: row.id, message: "DOOMED" });
    expect(failed.details).toMatchObject({ waitEnd: "stalled", cause: "provider_error" });
    expect(await peer.progress(failed.details.messageId as string)).not.toBe("read");
    model.otherwise = "ok";
    await agent.call({ action: "reply", replyTo: failed.details.messageId, message: "LATE-ANSWER" }, "planner");
    await until(() => peer.mail.some(({ message }) => JSON.stringify(message).includes("LATE-ANSWER")));
    await peer.idle(name);

    // Mail that is on its way when the person presses Esc is read with a later turn.
    const never = new Gate();
    await agent.prompt(after(never));
    const stopped = model.requests.at(-1);
    const survivor = await peer.tell(row, "SURVIVE-ESC");
    await until(() => {
      agent.terminal.press("Escape");
      return until(() => stopped?.outcome === "abandoned", "", name === "opencode" ? 400 : 5000).catch(() => false);
    });
    await peer.idle(name);
    await agent.prompt();
    await peer.reaches(survivor, "read");
    await peer.idle(name);

    const context = model.requests.at(-1)?.text ?? "";
    for (const text of ["WAKE-UP", "JOIN-IN", "BY-THE-WAY", "SURVIVE-ESC"])
      expect([text, occurrences(context, text)]).toEqual([text, 1]);

    // Mail that meets a compaction is read by the model itself, not only by the summariser.
    const served = model.served;
    await agent.submit("/compact", () => model.served > served);
    await peer.reaches(await peer.tell(row, "AFTER-SUMMARY"), "read");
    expect(occurrences((await model.read("AFTER-SUMMARY")).text, "AFTER-SUMMARY")).toBe(1);

    expect(await agent.command("doctor")).toMatch(new RegExp(`^ok +${name}: `, "m"));
    expect(await agent.command("log")).toContain("WAKE-UP");
  });
});
