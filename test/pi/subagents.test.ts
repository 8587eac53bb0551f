import { expect, test } from "vitest";
import { emit, PROBE, reported, reports } from "../api/probed.ts";
import { parley, useSandbox } from "../support/index.ts";

const TOOL = "contact_supervisor";

test("of two sessions named lead, only the real parent hears its child, however the call is padded", async () => {
  const sandbox = await useSandbox();
  const stable = { PI_PARLEY_STABLE_ID: "main" };
  const [namesake, parent] = await sandbox.online("lead", { name: "lead", env: stable, extensions: [PROBE] });
  const env = {
    ...stable,
    PI_SUBAGENT_ORCHESTRATOR_TARGET: "lead",
    PI_SUBAGENT_ORCHESTRATOR_SESSION_ID: parent.sessionId,
    PI_SUBAGENT_RUN_ID: "run-7",
    PI_SUBAGENT_CHILD_AGENT: "worker",
    PI_SUBAGENT_CHILD_INDEX: "0",
  };
  const child = await sandbox.pi({ name: "child", env, args: ["--tools", `parley,${TOOL}`] });

  const template = { id: "", type: "text", question: "", options: [], context: "" };
  const paddings = ["", [], {}, null, { title: "", description: null, questions: [template] }];
  const updates = await child.callTools(
    paddings.map((interview) => ({ tool: TOOL, args: { reason: "progress_update", message: "Busy.", interview } })),
  );
  expect(updates.map(({ details }) => details.recipient?.id)).toEqual(paddings.map(() => "main"));
  await child.idle();
  const schema = child.model.requests[0]?.body.tools?.find((tool) => tool.function.name === TOOL)?.function.parameters;
  JSON.stringify(schema, (key, value) => {
    expect(["const", "nullable", "uniqueItems"]).not.toContain(key);
    if (value.enum) expect(value.type).toBe("string");
    if (key === "type") expect(Array.isArray(value)).toBe(false);
    return value;
  });
  expect(schema).toMatchObject({ required: ["reason"] });

  const responses = [{ id: "db", value: "Postgres" }];
  parent.model.when('"cost":2', parley({ action: "reply", message: JSON.stringify({ responses }) }));
  const questions = [
    {
      id: "db",
      type: "single",
      question: "Which?",
      options: ["SQLite", { label: "Postgres", cost: 2 }],
      context: null,
    },
    { ...template, id: "why", question: "Why?" },
  ];
  const asked = await child.call({ reason: "interview_request", message: null, interview: { questions } }, TOOL);
  expect(asked).toMatchObject({ isError: false, details: { structuredReply: { responses } } });

  // The answer is in the child's history as the tool's result, so it is not offered again.
  await child.reload();
  expect((await child.call({ reason: "progress_update", message: "Reloaded." }, TOOL)).isError).toBe(false);
  expect(child.mail()).toEqual([]);
  expect((await namesake.call({ action: "list" })).text).not.toContain("child");
  expect(namesake.mail()).toEqual([]);

  await parent.received("Reloaded.");
  await parent.idle();
  await parent.reload();
  await emit(parent, "subagent:result-intercom", { to: "lead", message: "All done.", requestId: "r1" });
  await parent.model.saw("> All done.");
  await reported(parent, ({ requestId }) => requestId);
  expect(await parent.quit()).toBe(0);
  expect(reports(parent).filter(({ requestId }) => requestId)).toEqual([{ requestId: "r1", delivered: true }]);
  expect(parent.mail().filter(({ content }) => content.includes("All done."))).toHaveLength(1);
});
