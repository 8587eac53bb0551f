import { expect, test } from "vitest";
import { after, Gate, hold, needsProgram, parley, until, useSandbox } from "../support/index.ts";

needsProgram("tmux");

const pasted = (text: string) => `\x1b[200~${text}\x1b[201~`;

test("a person finds a session, writes to it, answers it, and watches the agents talk", async () => {
  const sandbox = await useSandbox();
  // Pi's full-screen mode would hide a line that is too wide.
  sandbox.settings({ tuiMode: "regular" });
  sandbox.config({ inboundTrigger: "never" });
  const planner = await sandbox.terminal({ columns: 80 });
  planner.submit("/alias");
  await planner.shows("Name this session (now session-");
  planner.submit("planner");
  await planner.shows('now named "planner"');

  planner.press("M-m");
  await planner.shows(/you are planner.*Start pi in another terminal/s);
  sandbox.config({});
  const [builder] = await sandbox.online("builder");
  await planner.shows(/→ builder .*idle/);
  planner.type("zzz");
  await planner.shows("No session matches");
  planner.press("C-u", "b", "Enter");
  await planner.shows("Note to builder");
  planner.type(pasted("スキーマ確定 👍\nsecond line"));
  await planner.shows("second line");
  planner.press("Enter");
  await planner.shows("✓ Delivered to builder.");
  const { content } = await builder.received("second line");
  expect(content).toMatch(/from your user, typed in the composer of "planner".*\n> スキーマ確定 👍\n> second line/);
  planner.press("Escape");
  await planner.hides("Note to builder");
  await planner.shows("you wrote to builder");

  await until(() => builder.model.requests.length > 0);
  await builder.idle();
  await builder.call({ action: "ask", to: "planner", message: "Which **port**?" });
  await planner.shows(/question from builder\s+Which port\?\s+The agent can reply.*parley: .*1 open question/s);
  planner.press("M-m");
  await planner.shows(/→ builder asked planner +stalled.*mail may not wake it.*1 question for you/s);
  planner.press("Enter");
  await planner.shows("Answer to builder");
  planner.submit("8443");
  expect((await builder.received("8443")).content).toMatch(
    /answer \S+ from your user, typed in the composer of "planner".*\n> 8443/,
  );
  await planner.shows("✓ Delivered");
  planner.press("Escape");
  await planner.hides(/✓ Delivered|open question|The agent can reply/);
  expect(planner.model.requests).toEqual([]);

  const gate = new Gate();
  await until(() => builder.model.requests.at(-1)?.text.includes("> 8443"));
  await builder.idle();
  builder.model.script(after(gate, parley({ action: "reply", message: "Yes." })));
  planner.model.script(parley({ action: "ask", to: "builder", message: "Ready?" }), "Merging.");
  planner.submit("Check with builder");
  await planner.shows("waiting for an answer: shown");
  expect(planner.model.requests[0].text).toMatch(/your user answered question \S+ from "builder".*\n> 8443/);
  gate.open();
  await planner.shows(/parley ask planner → builder\s+Ready\?\s+✓ answer from builder\s+Yes\..*Merging/s);

  const message = `\x1b[2J\t漢字 https://example.com/${"a".repeat(200)}\n${"filler\n".repeat(10)}the end`;
  await builder.idle();
  await builder.call({ action: "send", to: "planner", message });
  expect(await planner.shows("to expand")).toContain("\\u001b[2J");
  planner.resize(31);
  planner.press("C-o");
  await planner.shows("the end");
  planner.press("M-m");
  await planner.shows("→ builder");
});

test("/parley completes and opens by name, keeps a draft, and the footer marks what needs the person", async () => {
  const sandbox = await useSandbox();
  sandbox.config({ replyHint: false, confirmSend: true });
  const [planner, doctor] = await Promise.all([
    sandbox.terminal({ name: "planner" }),
    sandbox.online("doctor").then(([pi]) => pi),
  ]);
  planner.submit("/parley nobody");
  await planner.shows('No session matches "nobody"');
  planner.submit("/parley doctor");
  await planner.shows("The broker runs the installed code");
  planner.type("/parley d");
  await planner.shows(/doctor +\w+.* · .*work\n→ doctor/);
  planner.press("Up", "Tab");
  await planner.shows(/\/parley [0-9a-f]{8}/);
  await planner.hides("→ doctor");
  planner.press("Enter");
  await planner.shows("Note to doctor");

  await doctor.reload();
  await doctor.call({ action: "list" });
  planner.submit("Still there?");
  await planner.shows(/Still there\?.*✗ Not sent/s);
  planner.press("Escape");
  await planner.hides("Note to doctor");
  planner.submit('/parley "doctor"');
  await planner.shows(/Note to doctor.*Still there\?/s);
  planner.press("Enter");
  await doctor.received("Still there?");
  await planner.shows("✓ Delivered");
  planner.press("Escape");
  await planner.hides("Note to doctor");

  const gate = new Gate();
  planner.model.script(hold(gate), parley({ action: "send", to: "doctor", message: "Needs consent" }));
  planner.submit("Work");
  await gate.reached();
  await doctor.call({ action: "ask", to: "planner", message: "Busy?", blocking: false });
  await planner.shows("parley: 1 message held");
  planner.press("M-m");
  await planner.shows("type to filter");
  gate.open();
  await planner.shows(/parley send → doctor.*1 open question/s);
  planner.type("zzz");
  expect(await planner.shows("No session matches.")).not.toContain("Send this parley message?");
  planner.press("Escape");
  await planner.shows("Send this parley message?");
  planner.press("Escape");
  expect(await planner.shows("declined")).not.toContain("The agent can reply");
});

test("the picker steps aside for another extension's dialog, and closes at a reload", async () => {
  const sandbox = await useSandbox();
  const intruder = sandbox.write(
    "intruder.ts",
    `export default (pi) => pi.registerCommand("intrude", { handler: async (_args, ctx) => {
      const next = (key) => new Promise((resolve) => {
        const stop = ctx.ui.onTerminalInput((data) => data === key ? (stop(), resolve(), { consume: true }) : undefined);
      });
      next("1").then(() => ctx.ui.confirm("A dialog", "?")).then(() => ctx.ui.notify("dialog over"));
      next("2").then(() => ctx.reload());
      ctx.ui.notify("armed");
    } });`,
  );
  sandbox.config({ inboundTrigger: "sometimes" });
  const planner = await sandbox.terminal({ name: "planner", extensions: [intruder] });
  await planner.shows("parley: config problem (/parley doctor)");
  planner.submit("/intrude");
  await planner.shows("armed");
  planner.press("M-m");
  await planner.shows("No other session");
  planner.press("1");
  await planner.shows("A dialog");
  planner.press("Escape");
  await planner.hides("A dialog");
  planner.press("M-m");
  await planner.shows("No other session");
  sandbox.config({});
  planner.press("2");
  await planner.shows("Reloaded");
  await planner.hides(/No other session|config problem/);
  planner.press("M-m");
  await planner.shows("No other session");
});
