import { expect, test } from "vitest";
import { emit, PROBE, reported, reports } from "../api/probed.ts";
import { useSandbox } from "../support/index.ts";

test("channel traffic leaves no trace, a provider launches a project, and each outbox request has one result", async () => {
  const sandbox = await useSandbox();
  const probed = { extensions: [PROBE], env: { PROBE_NAMESPACE: "pi-parley/project-launch-v1" } };
  const [provider] = await sandbox.online({ name: "provider", ...probed });
  const [caller] = await sandbox.online({ name: "caller", ...probed });

  const entries = () => [provider, caller].map((pi) => pi.entries().length);
  const before = entries();
  await reported(caller, ({ owner }) => owner?.sessionId === provider.sessionId);
  await caller.begin('/publish "ping"');
  await provider.begin('/commit "kept"');
  for (const pi of [provider, caller]) {
    await reported(pi, ({ payload }) => payload === "ping");
    await reported(pi, ({ state }) => state?.payload === "kept");
  }
  await sandbox.killBroker();
  await expect.poll(() => reports(caller).filter(({ state }) => state?.payload === "kept")).toHaveLength(2);
  expect(entries()).toEqual(before);
  expect([...provider.model.requests, ...caller.model.requests]).toEqual([]);

  const root = sandbox.dir("new project");
  const launching = caller.call({ action: "send", cwd: root, openProjectPaneIfMissing: true, message: "Welcome." });
  const { message } = await reported(provider, ({ type }) => type === "mail");
  const request = JSON.parse(message.content.text);
  expect(request).toEqual({ type: "pi-parley/project-launch-request", root, command: "pi", focus: true });
  sandbox.config({ confirmSend: true });
  const launched = await sandbox.pi({ cwd: request.root });
  expect((await launching).details).toMatchObject({ openedProjectPane: true, projectLauncher: "provider" });
  await launched.model.saw("> Welcome.");

  // The reload turns confirmSend on, and on older hosts leaves the last load's listeners in place.
  await caller.reload();
  const outbox = async (requestId: string) => {
    const from = caller.events.length;
    const fields = { extensionId: "probe", extensionName: "Probe", to: "provider", message: requestId };
    await emit(caller, "parley:outbox-request", { version: 1, requestId, ...fields });
    return caller.event(({ method }) => method === "confirm", from);
  };
  caller.write({ type: "extension_ui_response", id: (await outbox("approved")).id, confirmed: true });
  expect((await provider.model.saw("> approved")).news).toContain('the extension "Probe" in "caller"');
  await reported(caller, ({ status }) => status === "sent");
  await outbox("abandoned");
  expect(await caller.quit()).toBe(0);
  expect(reports(caller).filter(({ requestId }) => requestId)).toMatchObject([
    { requestId: "approved", status: "sent" },
    { requestId: "abandoned", status: "failed", code: "session_ended" },
  ]);
  expect(caller.events.filter(({ type }) => type === "extension_error")).toEqual([]);
});
