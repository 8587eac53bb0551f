import { describe, expect, test } from "vitest";
import { parseCommand } from "../../extension/terminal/command-line.ts";
import { meet } from "./meet.ts";
import { KEY } from "./screen.ts";

test("the picker shows branch and agent, and puts the same repository first", async () => {
  const { planner, press } = await meet(
    { name: "a", cwd: "/other", presence: { repo: "/other/.git" } },
    { name: "z", cwd: "/tree", presence: { repo: "/work/.git", branch: "fix/refunds", agent: "codex" } },
  );
  await planner.publish({ repo: "/work/.git" });
  expect(await press()).toMatch(/ z .*\/tree \(fix\/refunds\) · codex · scripted.* a /s);
});

test("marked sessions each get a copy, and one that failed is named", async () => {
  const { planner, peers, press } = await meet("a", "b", "c", "d");
  expect(await press(KEY.tab, KEY.down, KEY.tab, KEY.tab)).toMatch(/✓ a .*✓ c .*enter write to 3/s);
  expect(await press(KEY.enter)).toContain("Note to a, c, d");
  await peers[3].quit();
  const restarted = await peers[3].resume();
  expect(await press("Freeze main.", KEY.enter)).toMatch(/✗ Not sent to d.*✓ Delivered to a, c\./s);
  expect([...peers.slice(0, 3), restarted].map(({ texts }) => texts.join())).toEqual([
    "Freeze main.",
    "",
    "Freeze main.",
    "",
  ]);
  expect(planner.texts).toEqual([expect.stringMatching(/^your user wrote to "a", "c" directly/)]);
});

test("a broadcast reaches everyone, or only this project", async () => {
  const { peers, press } = await meet("near", { name: "far", cwd: "/elsewhere" });
  expect(await press(KEY.everyone, "all", KEY.enter)).toMatch(/Note to everyone ─.*Delivered to near, far/s);
  expect(await press(KEY.tab, "here", KEY.enter)).toContain("Note to everyone in this project");
  expect(peers.map(({ texts }) => texts)).toEqual([["all", "here"], ["all"]]);
});

test("urgency applies to one message", async () => {
  const { peers, press } = await meet("builder");
  expect(await press(KEY.enter, KEY.urgency)).toContain("Note to builder · quiet");
  expect(await press("FYI", KEY.enter)).toContain("It starts no turn.");
  expect(await press(KEY.urgency, KEY.urgency)).toContain("Note to builder · interrupt");
  await press("STOP", KEY.enter);
  await press("Carry on", KEY.enter);
  expect(peers[0].mail.map(({ message }) => message.urgency)).toEqual(["quiet", "interrupt", undefined]);
});

test("the last message can be withdrawn while its receipt shows", async () => {
  const { planner, peers, press } = await meet("builder");
  await peers[0].send("planner", "Why?", { kind: "ask" });
  await peers[0].quit();
  await press();
  await press("builder", KEY.down, KEY.enter, KEY.tab, KEY.withdraw, "Oops", KEY.enter);
  expect(await press(KEY.withdraw)).toContain("Withdrawn before builder saw it.");
  expect((await peers[0].resume()).texts).toEqual([]);
  expect(planner.texts.at(-1)).toMatch(/^your user withdrew message \w+ to "builder"/);
});

describe("the argument of /parley", () => {
  async function parser(...names: string[]) {
    const { world, planner } = await meet(...names);
    const resolve = (all: string[]) => planner.client.request("resolve", { targets: all.map((to) => ({ to })) });
    return (argument: string) =>
      world.finish(parseCommand(argument, resolve)).then(
        (command) => ("peer" in command ? [command.peer.name, command.text] : Object.values(command).join("|")),
        (error) => error.message,
      );
  }

  test("is a name, with spaces or without, and then any text", async () => {
    const parse = await parser("builder", "docs team");
    expect(await parse(" Builder ")).toEqual(["builder", ""]);
    expect(await parse('builder  say "hi"\n  twice')).toEqual(["builder", 'say "hi"\n  twice']);
    expect(await parse("docs team")).toEqual(["docs team", ""]);
    expect(await parse(`docs team ${"word ".repeat(500)}end`)).toEqual(["docs team", `${"word ".repeat(500)}end`]);
    expect(await parse("nobody hello")).toContain('No session matches "nobody"');
  });

  test("is refused when it could be for two sessions", async () => {
    const parse = await parser("api", "api docs");
    expect(await parse("api docs are wrong")).toContain('could be for "api" or "api docs"');
    expect(await parse('"api" docs are wrong')).toEqual(["api", "docs are wrong"]);
    expect(await parse("api docs")).toEqual(["api docs", ""]);
  });

  test("reaches a session that is named like a subcommand only in quotes", async () => {
    const parse = await parser("help", "log", "status page");
    expect(await parse("HELP")).toBe("help|");
    expect(await parse("log refund flow")).toBe("log|refund flow");
    expect(await parse("help me")).toContain('/parley "help"');
    expect(await parse("status page")).toEqual(["status page", ""]);
    expect(await parse("'log' hello")).toEqual(["log", "hello"]);
  });
});
