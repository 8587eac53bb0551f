import { cpSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { ParleyTool } from "../../../conversation/tool/tool.ts";
import manifest from "../../../package.json" with { type: "json" };
import { CHECKOUT } from "../../support/cache.ts";
import { parley, useSandbox } from "../../support/index.ts";
import { Agent } from "../agent.ts";
import { Peer } from "../peer.ts";

test("oh-my-pi loads the Pi extension, is woken, answers with the tool, and follows /new", async () => {
  const sandbox = await useSandbox();
  const peer = await Peer.join(sandbox, "planner");
  const omp = await Agent.install(sandbox, "omp");
  // A copy of the package that has only its own dependencies, as an installed one does.
  const copy = sandbox.dir("package");
  const isSource = (path: string) => !/^(node_modules|test|\.)/.test(relative(CHECKOUT, path));
  cpSync(CHECKOUT, copy, { recursive: true, filter: isSource });
  for (const name of Object.keys(manifest.dependencies))
    symlinkSync(join(CHECKOUT, "node_modules", name), join(sandbox.dir("package/node_modules"), name));
  await omp.open("-e", join(copy, "extension.ts"));
  const row = await peer
    .finds(({ id }) => id !== peer.id)
    .catch((error) => {
      throw new Error(`${error}\n${omp.terminal.screen()}`);
    });

  omp.model.when("Which port?", parley({ action: "reply", message: "It is 8080." }));
  const answer = await new ParleyTool(peer.conversation).call({ action: "ask", to: row.id, message: "Which port?" });
  expect(answer.text).toContain("It is 8080.");
  await peer.reaches(answer.details.messageId as string, "read");

  await peer.finds(({ id, status }) => id === row.id && status === "idle");
  const next = async () => (await peer.list()).find(({ id }) => id !== peer.id && id !== row.id);
  await omp.submit("/new", next);
  await peer.reaches(await peer.tell(await next(), "Hello again."), "read");
  await omp.model.read("Hello again.");
});
