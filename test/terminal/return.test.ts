import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Caller } from "../support/client.ts";
import { needsProgram, parley, until, useSandbox } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";

needsProgram("tmux");

/** An extension that copies each desktop notification to a file, because tmux shows none. */
function notifications(sandbox: Sandbox, name: string) {
  const file = `${sandbox.root}/${name}.rung`;
  const extension = sandbox.write(
    `${name}-spy.ts`,
    `import { appendFileSync } from "node:fs";
    export default () => {
      const write = process.stdout.write.bind(process.stdout);
      process.stdout.write = (text, ...rest) => {
        if (/^\\x1b\\]9;(?!4;)/.test(text)) appendFileSync(${JSON.stringify(file)}, text);
        return write(text, ...rest);
      };
    };`,
  );
  return { extension, read: () => (existsSync(file) ? readFileSync(file, "utf8") : "") };
}

test("a person comes back, sees the count, reads the log, and answers from another terminal", async () => {
  const sandbox = await useSandbox();
  sandbox.settings({ tuiMode: "regular" });
  const [loud, silent] = [notifications(sandbox, "loud"), notifications(sandbox, "silent")];
  const planner = await sandbox.terminal({ name: "planner", columns: 60, extensions: [loud.extension] });
  const observer = await Caller.join(sandbox, "observer");
  await observer.sees("planner");
  sandbox.config({ notify: false });
  const [builder, [reviewer]] = await Promise.all([
    sandbox.terminal({ name: "builder", columns: 160, extensions: [silent.extension] }),
    sandbox.online("reviewer"),
  ]);
  await observer.sees("builder");

  reviewer.model.script(parley({ action: "reply", message: "Refunds sort by ID." }), "Replied.");
  builder.model.script(
    parley({ action: "ask", to: "reviewer", message: "Does anything rely on integer IDs?" }),
    parley({ action: "ask", to: "user", message: "Switch to UUIDs?\x07\x1b]0;owned\x07" }),
    "Keeping the integers.",
  );
  builder.submit("Migrate the orders.");
  await planner.shows("parley: 1 needs you (alt+m)");
  await builder.shows(/waiting for your answer.*parley: 1 needs you/s);

  planner.submit("/parley log");
  await planner.shows(
    /builder → reviewer +question · answered.*reviewer → builder +answer.*↳ re: Does any.*builder → user.*no answer yet.*Switch to UUIDs/s,
  );
  planner.type("REFUNDS");
  await planner.shows(/Refunds sort by ID\..* 1 message /s);
  planner.press("Escape");
  await planner.hides("parley log");

  builder.press("M-m");
  await builder.shows(/Needs you \(1\)/);
  planner.press("M-m");
  await planner.shows(/Needs you \(1\).*→ builder asks you/s);
  planner.press("Enter");
  await planner.shows(/Answer to builder.*Its question to you.*Switch to UUIDs/s);
  planner.submit("No, keep integers.");
  await planner.shows("✓ Delivered to builder.");
  await builder.hides(/Needs you|needs you/);
  builder.press("Escape");
  await builder.shows(/✓ answer from you · typed at planner\s+No, keep integers\..*Keeping the integers\./s);
  expect(builder.model.requests.at(-1)?.text).toMatch(
    /from your user, typed in the composer of "planner".*\n> No, keep integers\./,
  );
  planner.press("Escape");
  await planner.hides(/needs you|Answer to|Note to/);

  expect(planner.model.requests).toEqual([]);
  expect(loud.read()).toBe("\x1b]9;parley: builder asks: Switch to UUIDs?]0;owned\x07\x07");
  expect(silent.read()).toBe("");
});

test("only keys typed into the composer carry the user's authority", async () => {
  const sandbox = await useSandbox();
  const ghost = sandbox.write(
    "ghost.ts",
    `export default (pi) => pi.registerCommand("ghost", { handler: async (_args, ctx) => {
      const stop = ctx.ui.onTerminalInput((data) => {
        if (data !== "1") return;
        stop();
        ctx.ui.setEditorText("/parley reader ");
        ctx.ui.pasteToEditor("put there by an extension");
        return { consume: true };
      });
      ctx.ui.notify("armed");
    } });`,
  );
  const reader = await Caller.join(sandbox, "reader");
  const [planner, rpc] = await Promise.all([
    sandbox.terminal({ name: "planner", extensions: [ghost] }),
    sandbox.pi("rpc"),
  ]);
  const provenanceOf = async (text: string) => (await reader.received(text)).message.provenance;

  await rpc.prompt("/parley reader from an RPC client");
  expect(await provenanceOf("from an RPC client")).toEqual({ type: "person" });
  await rpc.prompt("Hello.");
  expect(rpc.model.requests[0].text).toMatch(/a \/parley command in this session wrote to "reader"/);
  expect(rpc.model.requests[0].text).not.toContain("your user wrote");

  planner.submit("/parley reader an argument");
  expect(await provenanceOf("an argument")).toEqual({ type: "person" });
  await planner.shows("✓ Delivered to reader.");

  planner.submit("/ghost");
  await planner.shows("armed");
  planner.press("M-m");
  await planner.shows("type to filter");
  planner.press("r", "e", "a", "d", "Enter");
  await planner.shows(/Note to reader.*planner: an argument/s);
  planner.press("1");
  planner.submit("typed");
  expect((await reader.received("typed")).message).toMatchObject({
    content: { text: "typed" },
    provenance: { type: "person", typedIn: "composer" },
  });
  await planner.shows("ctrl+x withdraw");
  planner.press("C-x");
  await planner.shows("Withdrawn.");
  await until(() => reader.mail.some(({ message }) => message.kind === "withdrawal"));
  planner.press("BTab");
  await planner.shows("Note to reader · quiet");
  planner.press("Escape");
  await planner.hides("Note to reader");
  planner.press("Enter");
  expect(await provenanceOf("put there by an extension")).toEqual({ type: "person" });

  planner.submit("/parley help");
  await planner.shows("send a note at once");
  planner.submit("/parley status");
  await planner.shows(/This session is planner .*2 other sessions.*Nothing needs you/s);
});
